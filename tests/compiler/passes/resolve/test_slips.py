"""SQL that would not mean what it seems to is refused."""

import pytest

from support import etl, item

ROWS = "CREATE TABLE t AS FROM range(3) r(id)"


def deleting(value):
    return etl(rows=ROWS, a="X").replace('"X"', value)


@pytest.mark.parametrize(
    "value",
    [
        ">\n  DELETE FROM t -- old ones\n  WHERE id = 0",
        "DELETE FROM t -- old ones\n  WHERE id = 0",
        '"DELETE FROM t --\n  WHERE id = 0"',
        "\n  - SELECT 1\n  - >-\n    -- tidy up\n    DELETE FROM t WHERE id = 0",
    ],
)
def test_a_comment_that_yaml_extends_over_the_next_line_is_refused(project, value):
    assert project.codes(deleting(value)) == ["E101"]


def test_so_is_one_in_a_row_condition(project):
    model = item("m", materialize="table", query="SELECT 1 AS id", assertions="X")
    value = "\n  row_conditions:\n    - id > 0 -- positive\n      AND id < 1"
    assert project.codes(etl(model).replace('"X"', value)) == ["E101"]


@pytest.mark.parametrize(
    "value",
    [
        "|\n  DELETE FROM t -- old ones\n  WHERE id = 0",
        ">\n  DELETE FROM t\n  WHERE id = 0 -- it's old",
        ">\n  DELETE FROM t -- old ones\n\n  WHERE id = 0",
        ">\n  DELETE FROM t /* -- */ WHERE '--' <> ''\n  AND id = 0",
    ],
)
def test_a_comment_that_ends_with_its_line_is_fine(project, value):
    project.run(deleting(value))
    assert project.query("FROM t") == [(1,), (2,)]


@pytest.mark.parametrize(
    "text",
    ["{YYYY-mm-DD}", "{YYYYMMDD HH:MM}", "{yyyy-MM-dd}", "{YYYY-MM-DD-1}", "@env.REGION"],
)
def test_what_is_almost_a_placeholder_is_refused_unless_escaped(project, text):
    assert project.codes(etl(a=f"SELECT '{text}'")) == ["E204"]
    assert project.codes(etl(item("a", file=f"{text}.csv", load_sql="FROM '<file>'"))) == ["E204"]
    project.run(etl(a=f"CREATE TABLE t AS SELECT '{text[0]}!{text[1:]}'"))
    assert project.query("FROM t") == [(text,)]


def test_right_dates_and_other_text_are_left_alone(project):
    text = "{YYYY/MM/YYYYMMDD_HHmm} {mm:SS} ann@env.COM {dd}"
    project.run(etl(a=f"CREATE TABLE t AS SELECT '{text}'"), date="2025-03-01T06:07")
    assert project.query("FROM t") == [("2025/03/20250301_0607 07:00 ann@env.COM {dd}",)]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *((name, ["E204"]) for name in ("YYYYMMdd", "YYYY-mm-DD", "yyyyMMdd", "YYYYMMDD_HHMM")),
        *((name, []) for name in ("YYYYMM_ddl", "YYYYMMDD_HHmm", "YYYY_mmr", "summ_DD")),
    ],
)
def test_a_date_with_no_braces_is_checked_too(project, name, expected):
    assert project.codes(etl(a=f"FROM 'in/{name}.csv'")) == expected
