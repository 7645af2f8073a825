"""Each key of the SQL kinds, run on DuckDB."""

from datetime import date

import pytest

from support import etl, item, section

W = "duckdb:w.duckdb"
NOTE = "CREATE TABLE IF NOT EXISTS notes (v VARCHAR); INSERT INTO notes VALUES ('{}')".format


def notes(project):
    return [row[0] for row in project.query("FROM notes")]


def statuses(project, text=None, **options):
    return [node.status for node in project.run(text, **options).nodes.values()]


@pytest.mark.parametrize("step", ["extract", "transform", "load"])
@pytest.mark.parametrize(
    ("before", "main", "after"),
    [
        ("_before_sql", "_sql", "_after_sql"),
        ("_before", "", "_after"),
        ("_start", "_query", "_end"),
        ("_startup", "_main", "_cleanup"),
        ("_setup", "_sql", "_cleanup"),
    ],
)
def test_every_spelling_of_a_step_key(project, step, before, main, after):
    keys = {step + after: NOTE("after"), step + main: NOTE("main"), step + before: NOTE("before")}
    project.run(section("ELT", item("a", **keys, **{f"{step}_conn": W}), parallel=True))
    assert notes(project) == ["before", "main", "after"]


def test_two_spellings_of_one_key_are_an_error(project):
    assert project.codes(etl(item("a", load_sql="SELECT 1", load_query="SELECT 2"))) == ["E007"]


def test_a_condition_skips_with_its_message(project):
    keys = {"load_condition": "SELECT false", "load_condition_msg": "not in {YYYY}"}
    result = project.run(etl(item("a", load_sql=NOTE("x"), **keys)), date=date(2024, 1, 2))
    assert (result.nodes["S.a"].status, result.nodes["S.a"].message) == ("skipped", "not in 2024")


@pytest.mark.parametrize(
    ("keys", "status"),
    [
        ({"type": "throw_if_empty"}, "ok"),
        ({"type": "trow_if_empty", "sql": "SELECT 1 LIMIT 0"}, "failed"),
        ({"type": "throw_if_not_empty"}, "failed"),
        ({"type": "trow_if_not_empty", "on_fail": "skip"}, "skipped"),
        ({"type": "throw_if_not_empty", "active": False}, "ok"),
    ],
)
def test_validations(project, keys, status):
    validation = [{"sql": "SELECT 1", "msg": "no"} | keys]
    assert statuses(project, etl(item("a", load_sql=NOTE("x"), load_validation=validation))) == [
        status
    ]


@pytest.mark.parametrize("hook", ["load_before", "load_after"])
def test_a_hook_is_tried_again_after_its_fallback(project, hook):
    keys = {
        f"{hook}_sql": "INSERT INTO notes VALUES ('hook')",
        f"{hook}_on_err_match_patt": "Table (?i)WITH NAME",
        f"{hook}_on_err_match_sql": NOTE("fallback"),
    }
    assert statuses(project, etl(item("a", load_sql="SELECT 1", **keys))) == ["ok"]
    assert notes(project) == ["fallback", "hook"]


@pytest.mark.parametrize(("file", "note"), [(None, "csv"), ("x.JSON", "json"), ("x.txt", "others")])
def test_from_file_chooses_by_extension(project, file, note):
    cases = {".csv": NOTE("csv"), "json": NOTE("json"), "others": NOTE("others")}
    project.run(etl(item("a", file="x.csv", load_from_file=cases)), file=file)
    assert notes(project) == [note]


def test_tmp_puts_the_file_in_the_temporary_folder(project, tmp_path):
    keys = {"path": "far/x.csv", "tmp": True, "to_csv": True, "extract_sql": "SELECT 1 AS v;"}
    project.run(
        etl(item("a", **keys), connection="duckdb:"), environment={"ETL_TMPDIR": str(tmp_path)}
    )
    assert (tmp_path / "x.csv").read_text() == "v\n1\n"


def test_date_ref_is_an_items_own_date(project):
    own = item("a", date_ref="2020-02-29", load_sql=NOTE("{YYYY-MM-DD}"))
    project.run(etl(own, b=NOTE("{YYYY}")), date=date(2024, 1, 2))
    assert notes(project) == ["2020-02-29", "2024"]


@pytest.mark.parametrize("kind", ["SCRIPTS", "MODEL_SQL"])
def test_scripts(project, kind):
    keys = {"on_err_patt": "boom", "on_err_sql": NOTE("<table>"), "table": "fallback"}
    hooks = {"before_sql": NOTE("before"), "after_sql": NOTE("after")}
    skipped = item("b", script_sql=NOTE("b"), condition="SELECT 0", condition_msg="off")
    text = section(
        kind, item("a", script_sql="SELECT error('boom')", **keys, **hooks), skipped, connection=W
    )
    assert statuses(project, text) == ["ok", "skipped"]
    assert notes(project) == ["before", "fallback", "after"]


@pytest.mark.parametrize(
    ("keys", "status", "left"),
    [
        ({}, "failed", 3),
        ({"threshold": 2}, "ok", 3),
        ({"severity": "warn"}, "warned", 3),
        ({"column": "none"}, "ok", 3),
        ({"fix_quality_err": "DELETE FROM t WHERE v > 0"}, "ok", 1),
        ({"fix_quality_err": "DELETE FROM t WHERE v > 1"}, "failed", 3),
        ({"fix_quality_err": "DELETE FROM t", "check_only": True}, "failed", 3),
        ({"fix_quality_err": "DELETE FROM t", "fix_only": True, "query": None}, "ok", 0),
    ],
)
def test_quality_rules(project, keys, status, left):
    rule = item("r", **{"query": "SELECT 0 AS none, count(*) AS total FROM t WHERE v > 0"} | keys)
    text = etl(a="CREATE TABLE t AS FROM range(3) r(v)") + section(
        "DATAQUALITY", rule, connection=W
    )
    assert statuses(project, text) == ["ok", status]
    assert project.query("SELECT count(*) FROM t") == [(left,)]


@pytest.mark.parametrize(
    ("kind", "union_key", "rows"),
    [
        ("MULTI_QUERIES", None, ["a", "b", "c"]),
        ("STACKED_QUERIES", "UNION ALL\n", ["a", "a", "b", "c"]),
    ],
)
def test_stacked_queries_keep_their_own_clauses(project, kind, union_key, rows):
    queries = (
        item("a", query="SELECT '<table>' AS v FROM range(5) ORDER BY 1 LIMIT 2; -- two"),
        item("b", {"q": "WITH x AS (SELECT '<table>') FROM x"}, query="q"),
        item("off", query="SELECT 'off'", active=False),
        item("c", query="SELECT '<table>' LIMIT 1"),
    )
    keys = {
        "save_sql": "INSERT INTO notes [[final_query]]",
        "save_on_err_patt": "does not exist",
        "save_on_err_sql": "CREATE TABLE notes AS [[final_query]]",
    }
    assert statuses(
        project, section(kind, *queries, connection=W, union_key=union_key, **keys)
    ) == ["ok"]
    assert sorted(notes(project)) == rows


def test_generated_statements_keep_their_place_in_the_list(project):
    blocks = {"more": "SELECT 'INSERT INTO notes VALUES (' || count(*) || ')' AS query FROM notes"}
    ahead = f"get_dyn_queries[more](note,DELETE FROM notes WHERE v IN ('ahead', 'x'))"  # noqa: F541
    sql = [NOTE("first"), ahead, "get_dyn_queries[more]"]
    project.run(etl(item("a", blocks | {"note": NOTE("ahead")}, load_sql=sql)))
    assert notes(project) == ["first", "1", "2"]


def test_observability_is_logs(project):
    save = "CREATE TABLE <table> AS FROM read_json('<fname>')"
    project.run(
        etl(a="SELECT 1") + section("OBSERVABILITY", connection=W, table="log", save_log_sql=save)
    )
    assert ("ETL", "S", "a") in project.query("SELECT process, key, item_key FROM log")


@pytest.mark.parametrize(
    ("connection", "store"),
    [
        ("duckdb:./data/a.duckdb", "duckdb:data/a.duckdb"),
        ("sqlite3:@ENV.DIR/a.db", "sqlite:@ENV.DIR/a.db"),
        ("postgres:host=h  dbname=@DB", "postgres:host=h dbname=@ENV.DB"),
        ("postgres://ann@h/shop", "postgres:postgres://ann@h/shop"),
        ("postgres:postgresql://ann@h/shop", "postgres:postgresql://ann@h/shop"),
        ("mysql:host=h database=shop", "mysql:host=h database=shop"),
        ("ATTACH 'ducklake:sqlite:./c.db' AS lake (DATA_PATH '@DIR');", "ducklake:sqlite:c.db"),
        ("'ducklake:c.ducklake' AS lake", "ducklake:c.ducklake"),
    ],
)
def test_connections(project, connection, store):
    plan = project.compile(etl(a="CREATE TABLE t AS SELECT 1", connection=connection))
    assert [each.id for each in plan.stores] == [store]
    assert plan.nodes[0].writes[0].startswith(f"{store}#")


@pytest.mark.parametrize(
    "connection", ["mssql:x", "odbc:x", "quack:x", "a.db", "@ENV.CONN", "duckdb:a?x=1"]
)
def test_another_driver_is_an_error_only_where_it_is_used(project, connection):
    assert project.codes(etl(a="SELECT 1", connection=connection)) == ["E104"]
    assert (
        project.codes(etl(item("a", load_conn=W, load_sql="SELECT 1"), connection=connection)) == []
    )


@pytest.mark.parametrize("pattern", ["(open", "[[:alpha:]]"])
def test_a_pattern_that_python_cannot_read_is_an_error(project, pattern):
    keys = {"load_on_err_match_patt": pattern, "load_on_err_match_sql": "SELECT 2"}
    assert project.codes(etl(item("a", load_sql="SELECT 1", **keys))) == ["E101"]
