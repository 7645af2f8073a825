"""A document written for the Go ETLX means the same here, or gets a diagnostic."""

import tempfile

import pytest

from etlx_exec.errors import UsageError
from etlx_plan.delivery import SendMail
from etlx_plan.walk import find_all
from support import etl, item, section

EXTRACT = "COPY (SELECT 1 AS n) TO '<fname>'"
LOAD = "CREATE OR REPLACE TABLE t AS FROM '<fname>'"
GIVEN = "n\n42\n"


@pytest.mark.parametrize(
    ("keys", "codes"),
    [
        ({"file": "a.csv", "extract_sql": EXTRACT}, ["E125"]),
        ({"file": "a.csv", "extract_sql": "SELECT 1", "to_csv": True}, ["E125"]),
        ({"file": "a.csv", "transform_sql": "COPY (SELECT 1) TO './a.csv'"}, ["E125"]),
        ({"file": "a.csv", "extract_sql": "SELECT 1"}, ["W124"]),
        ({"path": "a.csv", "extract_sql": EXTRACT}, []),
        ({"file": "a.csv"}, []),
    ],
)
def test_file_beside_an_earlier_step(project, keys, codes):
    assert project.codes(etl(item("a", load_sql=LOAD, **keys))) == codes


@pytest.mark.parametrize(
    "keys",
    [
        {"extract_sql": EXTRACT, "transform_sql": "SELECT error('ran')", "load_sql": LOAD},
        {"extract_sql": "SELECT 1 AS n", "to_csv": True, "load_sql": LOAD},
        {"extract_sql": LOAD.replace(" t ", " raw "), "load_sql": "CREATE TABLE t AS FROM raw"},
    ],
)
def test_a_given_file_is_loaded_and_not_overwritten(project, keys):
    given = project.write("given.csv", GIVEN)
    assert project.run(etl(item("a", **keys)), file="given.csv").exit_status == 0
    assert (given.read_text(), project.query("FROM t")) == (GIVEN, [(42,)])


@pytest.mark.parametrize(
    "keys", [{"extract_sql": EXTRACT}, {"extract_sql": LOAD, "load_sql": EXTRACT}]
)
def test_a_run_that_could_only_overwrite_the_given_file_is_refused(project, keys):
    given = project.write("given.csv", GIVEN)
    with pytest.raises(UsageError, match="overwrite"):
        project.run(etl(item("a", **keys)), file="given.csv")
    assert given.read_text() == GIVEN


@pytest.mark.parametrize("others", [{}, {"others": "CREATE TABLE t AS SELECT 'others'"}])
@pytest.mark.parametrize(("file", "how"), [(None, "main"), ("a.csv", "csv")])
def test_from_file_needs_a_file(project, others, file, how):
    cases = {"csv": "CREATE TABLE t AS SELECT 'csv'"} | others
    main = "CREATE TABLE t AS SELECT 'main'"
    project.run(etl(item("a", load_sql=main, load_from_file=cases)), file=file)
    assert project.query("FROM t") == [(how,)]


def test_cwd_and_tmp_have_defaults(project, monkeypatch):
    for name in ("CWD", "TMP"):
        monkeypatch.delenv(name, raising=False)
    text = etl(a="CREATE OR REPLACE TABLE t AS SELECT '@ENV.CWD', '@ENV.TMP'")
    project.run(text)
    assert project.query("FROM t") == [(str(project.root.resolve()), tempfile.gettempdir())]
    project.write(".env", "TMP=mine")
    project.run()
    assert project.query("FROM t")[0][1] == "mine"


@pytest.mark.parametrize(
    ("pattern", "codes"),
    [
        ("(?i)no.+such.+table", ["W124"]),
        ('relation ".*" does not exist', ["W124"]),
        ("no such table|does not exist", []),
        ("(?i)table.+with.+name", []),
    ],
)
def test_a_pattern_for_a_drivers_message_gets_a_warning(project, pattern, codes):
    keys = {"load_on_err_match_patt": pattern, "load_on_err_match_sql": "SELECT 2"}
    assert project.codes(etl(item("a", load_sql="SELECT 1", **keys))) == codes


def test_mail_settings_have_short_spellings(project):
    mail = item("m", **{"to": "a@example.com", "from": "b@example.com", "port": 2525})
    [sent] = find_all(SendMail, project.compile(section("NOTIFY", mail, host="127.0.0.1")))
    assert (sent.server.host, sent.server.port) == ("127.0.0.1", "2525")
    assert sent.sender == "b@example.com"


@pytest.mark.parametrize("kind", ["REMOTE_EXEC", "C7MODEL"])
def test_other_spellings_of_unsupported_kinds_are_refused(project, kind):
    assert project.codes(section("A", runs_as=kind) + etl(a="SELECT 1")) == ["E103"]


@pytest.mark.extra
@pytest.mark.parametrize("folders", [["out"], ["."], [".", "out"]])
def test_a_template_may_stand_under_the_sections_path(project, folders):
    from openpyxl import Workbook, load_workbook

    (project.root / "out").mkdir()
    for folder in folders:
        book = Workbook()
        book.active["A1"] = folder
        book.save(project.root / folder / "t.xlsx")
    cell = {"sheet": "Sheet", "range": "B1", "type": "value", "sql": "SELECT 1 AS a, 2 AS value"}
    export = item("e", path="r.xlsx", template="t.xlsx", mapping=[cell])
    project.run(section("EXPORTS", export, path="out"))
    assert list(load_workbook(project.root / "out/r.xlsx").active.values) == [(folders[0], 2)]
