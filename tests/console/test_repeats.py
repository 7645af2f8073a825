"""Work that is repeated in part: by a hook, by an item's first step, or under another heading."""

import pytest

from console_state import APPEND, DAY, QUESTION, TABLE, asks, states
from support import etl, item

pytestmark = pytest.mark.extra

LATE = "CREATE OR REPLACE TABLE u AS FROM 'late.csv'"


@pytest.mark.parametrize(
    ("keys", "is_asked"),
    [
        ({"load_before_sql": APPEND, "load_sql": LATE}, True),
        ({"load_after_sql": APPEND, "load_sql": LATE}, True),
        ({"load_before_sql": APPEND, "load_sql": LATE, "load_condition": "SELECT false"}, True),
        ({"extract_sql": LATE, "load_before_sql": APPEND, "load_sql": "SELECT 1"}, False),
        (
            {
                "load_before_sql": TABLE + "DELETE FROM t WHERE day = '{YYYY-MM-DD}'",
                "load_sql": "INSERT INTO t FROM 'late.csv'",
            },
            False,
        ),
    ],
)
def test_a_hooks_append_counts_whatever_became_of_the_main_sql(site, project, keys, is_asked):
    site.add(project, etl(item("a", **keys)))
    site.run(1)
    assert asks(site) == is_asked


def test_resume_asks_before_it_repeats_a_hooks_append(site, project):
    site.add(project, etl(item("a", load_before_sql=APPEND, load_sql=LATE)), in_folder=True)
    site.run(1)
    assert "Next step: a" in site.read("/pipelines/1", date=DAY)
    assert "S.a appends to t, and run #1" in site.refusal("/runs/1/resume", 409)
    site.finish(site.create("/runs/1/resume", leave_out=2))
    assert project.query("FROM t") == [(DAY,)]
    assert states(site) == {"a": "failed"}


def test_after_other_runs_resume_goes_on_at_the_step_that_failed(site, project):
    text = etl(item("a", extract_sql=APPEND, load_sql=LATE), b="CREATE TABLE b AS SELECT 1 AS x")
    site.add(project, text, in_folder=True)
    site.run(1)
    site.run(1, "drop", "item:S.b", confirmed="yes")
    project.write("late.csv", "n\n7\n")
    assert site.statuses(site.finish(site.create("/runs/1/resume")).id) == {
        "S.a": "ok",
        "S.b": "ok",
    }
    assert project.query("FROM t, u") == [(DAY, 7)]


def test_resume_asks_if_another_date_has_replaced_what_the_first_step_left(site, project):
    extract = APPEND + "; CREATE OR REPLACE TABLE staged AS SELECT '{YYYY-MM-DD}' AS day"
    site.add(project, etl(item("a", extract_sql=extract, load_sql=LATE + ", staged")))
    site.run(1)
    site.run(1, date="2024-05-16")
    assert QUESTION in site.refusal("/runs/1/resume", 409)


def test_a_clean_undoes_only_the_tables_that_it_touches(site, project):
    keys = {
        "extract_sql": APPEND,
        "load_sql": "CREATE TABLE IF NOT EXISTS u (day TEXT); INSERT INTO u VALUES ('{YYYY}')",
        "clean_sql": "DELETE FROM u",
        "drop_sql": "DROP TABLE t; DROP TABLE u",
    }
    site.add(project, etl(item("a", **keys)))
    site.run(1)
    site.run(1, "clean", confirmed="yes")
    assert states(site) == {"a": "cleaned"}
    assert "Next step: a" in site.read("/pipelines/1", date=DAY)
    assert "S.a appends to t, and run #1" in site.refusal("/runs/1/repeat", 409)
    site.run(1, "drop", confirmed="yes")
    assert not asks(site)


def test_an_append_that_moves_to_another_item_is_still_done(site, project):
    other = "CREATE OR REPLACE TABLE other AS SELECT 1 AS x"
    site.add(project, etl(a=APPEND, b=other))
    site.run(1)
    site.post("/pipelines/1/edit", source=etl(b=f"{other}; {APPEND}"), base=1)
    assert (asks(site), asks(site, date="2024-05-16")) == (True, False)
