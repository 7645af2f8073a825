"""Each step sees a fresh connection, whatever the runtime reuses underneath."""

import pytest

from runtime.parts import ATTACH_SQLITE, scripts, statuses
from support import etl, item

TABLES = "count(*) FROM duckdb_tables() WHERE table_name != 'seen'"
LEFT_BEHIND = {
    "attachment": ("ATTACH 'x.duckdb' AS x; CREATE TABLE x.t (n INT)", TABLES),
    "memory table": ("CREATE TABLE memory.m AS SELECT 1; FROM memory.m", TABLES),
    "temporary table": ("CREATE TEMP TABLE m AS SELECT 1; FROM m", TABLES),
    "unread temporary table": ("CREATE TEMP TABLE m AS SELECT 1", TABLES),
    "default schema": ("CREATE SCHEMA s; USE w.s", "(current_schema() != 'main')::INT"),
    "variable": ("SET VARIABLE v = 1", "count(*) FROM duckdb_variables()"),
    "zone": ("SET TimeZone = 'Asia/Tokyo'", "(current_setting('TimeZone') != 'UTC')::INT"),
    "setting": ("SET default_order = 'DESC'", "* FROM range(2) ORDER BY 1 LIMIT 1"),
}  # fmt: skip


@pytest.mark.parametrize("thing", LEFT_BEHIND)
def test_nothing_passes_from_one_step_to_the_next(project, thing):
    first, probe = LEFT_BEHIND[thing]
    result = project.run(
        etl(
            z="CREATE VIEW z AS SELECT 1",
            y="COPY z TO 'z.csv'",
            a=first,
            b=f"CREATE TABLE seen AS SELECT {probe}",
        )
    )
    assert result.exit_status == 0
    assert project.query("FROM seen") == [(0,)]


def test_an_alias_means_what_this_step_attached(project):
    def writer(name, file, alias):
        attach = f"ATTACH '{file}.duckdb' AS {alias}"
        main = f"CREATE TABLE {alias}.{name} AS SELECT 1"
        return item(name, before_sql=attach, script_sql=main, after_sql=f"DETACH {alias}")

    writers = [writer("a", "x", "DB"), writer("b", "y", "DB"), writer("c", "y", "other")]
    assert project.run(scripts(*writers, connection="duckdb:")).exit_status == 0
    assert project.query("SHOW TABLES", "x.duckdb") == [("a",)]
    assert project.query("SHOW TABLES", "y.duckdb") == [("b",), ("c",)]


def test_a_detached_store_is_gone_at_once(project):
    node = item(
        "a",
        before_sql="ATTACH 'x.duckdb' AS x",
        script_sql="CREATE TABLE x.t AS SELECT 1",
        after_sql=["DETACH x", "COPY (SELECT database_name FROM duckdb_tables()) TO 'seen.csv'"],
    )
    assert project.run(scripts(node, connection="duckdb:")).exit_status == 0
    assert (project.root / "seen.csv").read_text() == "database_name\n"


def test_a_private_step_can_open_the_file_that_the_last_step_used(project):
    result = project.run(
        etl(
            a="CREATE TABLE a AS SELECT 1",
            b="SET threads = 1; CREATE TABLE b AS FROM a",
            c="CREATE TABLE c AS FROM b",
        )
    )
    assert statuses(result) == {"a": "ok", "b": "ok", "c": "ok"}


def test_a_run_leaves_each_file_complete_and_free(project):
    project.run(etl(a="CREATE TABLE a AS SELECT 1", connection="duckdb:new/folder/w.duckdb"))
    assert [path.name for path in (project.root / "new/folder").iterdir()] == ["w.duckdb"]


def test_a_store_that_no_node_writes_must_exist_and_is_left_untouched(project):
    reader = item(
        "a", load_before_sql="ATTACH 'in.duckdb' AS i", load_sql="CREATE TABLE a AS FROM i.t"
    )
    assert "in.duckdb does not exist" in project.run(etl(reader)).nodes["S.a"].message
    assert not (project.root / "in.duckdb").exists()
    project.query("CREATE TABLE t AS SELECT 1", "in.duckdb")
    before = (project.root / "in.duckdb").read_bytes()
    assert project.run().exit_status == 0
    assert (project.root / "in.duckdb").read_bytes() == before


def test_sql_runs_in_utc_and_the_default_date_is_local(project):
    moment = "TIMESTAMPTZ '2025-06-30 23:30:00+00'::DATE::VARCHAR"
    days = "date_diff('day', DATE '{YYYY-MM-DD}', strptime('{TSTAMP}', '%Y%m%d%H%M%S')::DATE)"
    project.compile(etl(a=f"CREATE TABLE t AS SELECT {moment} AS d, {days} AS days"))
    project.command("etlx-exec", "plan.json", env={"TZ": "Asia/Tokyo"})
    assert project.query("FROM t") == [("2025-06-30", 1)]


def test_threads_and_memory_limit_reach_shared_and_private_steps(project):
    settings = "AS SELECT current_setting('threads'), current_setting('memory_limit')"
    document = etl(
        a=f"CREATE TABLE a {settings}", b=f"SET default_order='ASC'; CREATE TABLE b {settings}"
    )
    project.run(document, threads=3, memory_limit="256MiB")
    assert project.query("FROM a UNION ALL FROM b") == [(3, "256.0 MiB")] * 2


@pytest.mark.extension
def test_a_kept_sqlite_file_is_neither_locked_nor_stale(project, sqlite):
    def meddle(event):
        if getattr(event, "node", "") == "S.a" and hasattr(event, "sql"):
            sqlite("ALTER TABLE a ADD COLUMN added INTEGER DEFAULT 5")

    items = [
        item("a", before_sql=ATTACH_SQLITE, script_sql="CREATE TABLE DB.a AS SELECT 1 AS n"),
        item("b", before_sql=ATTACH_SQLITE, script_sql="CREATE TABLE DB.b AS FROM DB.a"),
    ]
    assert project.run(scripts(*items, connection="duckdb:"), on_event=meddle).exit_status == 0
    assert sqlite("SELECT * FROM b") == [(1, 5)]


@pytest.mark.extension
def test_large_writes_that_read_their_own_sqlite_file_neither_hang_nor_lose_rows(project, sqlite):
    document = etl(
        a="CREATE TABLE t AS SELECT range AS n FROM range(250000)",
        b="CREATE TABLE u AS FROM t",
        c="INSERT INTO t FROM t",
        d="CREATE OR REPLACE TABLE u AS SELECT n + 1 AS n FROM u",
        connection="sqlite3:s.db",
    )
    assert project.run(document).exit_status == 0
    assert sqlite("SELECT count(*) FROM t") == [(500000,)]
    assert sqlite("SELECT count(*), min(n) FROM u") == [(250000, 1)]


@pytest.mark.extension
@pytest.mark.parametrize("attach", [ATTACH_SQLITE, "ATTACH 's.db' AS DB"])
def test_generated_writes_that_read_their_own_sqlite_table_keep_its_rows(project, sqlite, attach):
    sqlite("CREATE TABLE t (v TEXT)")
    sqlite("INSERT INTO t VALUES ('é;'), ('é;'), ('x')")
    text = (
        "/* é; */ CREATE OR REPLACE TABLE DB.t AS SELECT DISTINCT * FROM DB.t WHERE v != 'é';"
        "INSERT INTO DB.t VALUES ('y');; WITH n AS (FROM DB.t) INSERT INTO DB.t FROM n; -- done"
    )
    generator = {"g": f"SELECT $${text}$$ AS query"}
    node = item("a", generator, before_sql=attach, script_sql="get_dyn_queries[g]")
    assert project.run(scripts(node, connection="duckdb:")).nodes["S.a"].message == ""
    assert sqlite("SELECT v, count(*) FROM t GROUP BY v") == [("x", 2), ("y", 2), ("é;", 2)]


@pytest.mark.extension
def test_a_sqlite_file_that_is_attached_without_its_type_is_scanned_safely(project, sqlite):
    sqlite("CREATE TABLE t (v TEXT)")
    setting = "SELECT current_setting('sqlite_disable_multithreaded_scans')::INTEGER"
    node = item("a", before_sql="ATTACH 's.db' AS DB", script_sql=f"INSERT INTO DB.t {setting}")
    project.run(scripts(node, connection="duckdb:"))
    assert sqlite("SELECT v FROM t") == [("1",)]


def test_use_holds_for_the_statements_after_it_and_for_no_other_step(project):
    def step(title, *hook):
        sql = f"CREATE TABLE DB.{title} AS SELECT current_database() AS v"
        before = ["ATTACH 'w.duckdb' AS DB", *hook]
        return item(title, load_before=before, load_sql=sql, load_after="USE memory; DETACH DB")

    steps = step("a", "USE DB"), step("b"), step("c", "USE DB", "USE memory"), step("d", "USE DB")
    last = item(
        "e", load_sql="ATTACH 'o.duckdb' AS o; USE o; FROM range(1); CREATE TABLE e (v INT)"
    )
    assert project.run(etl(*steps, last, connection="duckdb:")).exit_status == 0
    assert project.query("FROM a, b, c, d") == [("DB", "memory", "memory", "DB")]
    assert project.query("SHOW TABLES", "o.duckdb") == [("e",)]
