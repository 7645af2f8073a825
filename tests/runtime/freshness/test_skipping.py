"""Which nodes `--stale` runs after each kind of change."""

import json
import os
import shutil
import sqlite3
import zlib
from contextlib import closing

import duckdb
import pytest

from each_store import Store
from etlx_exec import what_is_stale
from etlx_exec.freshness import tables
from etlx_stores import adapter
from servers import postgres, postgres_server  # noqa: F401
from support import etl, item, section


def table(name, query):
    return f"CREATE OR REPLACE TABLE {name} AS {query}"


def tables_of(connection="duckdb:w.duckdb", **queries):
    return etl(connection=connection, **{name: table(name, sql) for name, sql in queries.items()})


SHOP = {"a": "FROM 'in.csv'", "b": "SELECT sum(x) AS s FROM a", "c": "SELECT max(y) AS m FROM a"}


@pytest.fixture
def shop(project, ran):
    project.write("in.csv", "x,y\n1,10\n2,20\n")
    assert ran(tables_of(**SHOP)) == "a b c"
    return project


def test_nothing_runs_twice_and_no_table_is_read_to_prove_it(shop, ran, monkeypatch):
    monkeypatch.setattr(tables.Tables, "_linked", None)
    assert ran() == ran(jobs=2) == ""


def test_an_edit_of_the_same_size_and_time_reaches_only_the_readers_of_its_column(shop, ran):
    before = (shop.root / "in.csv").stat()
    path = shop.write("in.csv", "x,y\n1,10\n3,20\n")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert ran() == "a b"
    assert shop.query("FROM b") == [(4,)]


def test_a_file_that_is_saved_again_is_the_same(shop, ran):
    shop.write("in.csv", "x,y\n1,10\n2,20\n")
    assert ran() == ""


def test_the_same_rows_from_other_sql_leave_the_readers_fresh(shop, ran):
    assert ran(tables_of(**SHOP | {"a": "FROM 'in.csv' ORDER BY x DESC"})) == "a"


@pytest.mark.parametrize(
    "change, runs",
    [
        ("DROP TABLE a", "a"),
        ("UPDATE b SET s = 0", "b"),
        ("ALTER TABLE c ALTER m TYPE INTEGER", "c"),
        ("CREATE INDEX i ON a (x)", "a"),
        ("COMMENT ON COLUMN b.s IS 'theirs'", "b"),
        ("ALTER TABLE b RENAME TO B", "b"),
        ("CREATE TABLE other AS SELECT 1", ""),
    ],
)
def test_a_change_from_outside_is_undone(shop, ran, change, runs):
    shop.query(change)
    assert ran() == runs


def test_a_change_that_is_only_in_the_write_ahead_log_counts(shop, ran):
    with duckdb.connect(shop.root / "w.duckdb") as connection:
        connection.execute("PRAGMA disable_checkpoint_on_shutdown; DELETE FROM b")
    assert (shop.root / "w.duckdb.wal").exists()
    assert ran() == "b"


def test_an_older_file_that_is_put_back_is_brought_up_to_date(shop, ran):
    shutil.copy2(shop.root / "w.duckdb", shop.root / "old")
    assert ran(tables_of(**SHOP | {"c": "SELECT min(y) AS m FROM a"})) == "c"
    shutil.copy2(shop.root / "old", shop.root / "w.duckdb")
    assert ran() == "c"


def test_a_deleted_store_is_built_again(shop, ran):
    for _ in range(2):
        (shop.root / "w.duckdb").unlink()
        assert ran() == "a b c"


def test_a_change_during_the_run_is_not_taken_for_the_runs_own(shop, ran):
    def meddle(event):
        if type(event).__name__ == "NodeEnded" and event.node == "T.elsewhere":
            shop.query("UPDATE b SET s = 0")

    later = section(
        "T", item("elsewhere", load_sql="SELECT 1"), runs_as="ETL", connection="duckdb:"
    )
    assert ran(tables_of(**SHOP) + later, force=True, on_event=meddle) == "a b c elsewhere"
    assert ran() == "b elsewhere"


def test_plain_runs_and_maintenance_leave_the_next_run_right(shop, ran):
    shop.run(tables_of(**SHOP | {"b": "SELECT 0 AS s"}))
    assert ran(tables_of(**SHOP)) == "b"
    shop.run(clean=True, only="c")
    assert ran() == "c"


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-9] + b"x" + data[-8:]])
def test_damaged_state_means_more_work(shop, ran, damage):
    state = shop.root / ".etlx/fresh"
    state.write_bytes(damage(state.read_bytes()))
    assert ran() == "a b c"


@pytest.mark.parametrize(
    "one, other",
    [
        ("1::INTEGER", "1::BIGINT"),
        ("0.0::DOUBLE", "'-0.0'::DOUBLE"),
        ("INTERVAL 1 MONTH", "INTERVAL 30 DAY"),
        ("1.0::DECIMAL(9,1)", "0.10::DECIMAL(9,2)"),
        ("0::HUGEINT", "(-1)::HUGEINT"),
        ("[]::INT[]", "NULL::INT[]"),
        ("['a, b']", "['a', 'b']"),
        ("['NULL']", "[NULL::VARCHAR]"),
        ("'a'", "'a' COLLATE NOCASE"),
        ("'a' COLLATE NOCASE", "'A' COLLATE NOCASE"),
        ("''", "NULL::VARCHAR"),
    ],
)
def test_values_that_duckdb_hashes_alike_differ(ran, one, other):
    ran(tables_of(a=f"SELECT {one} AS v", b="SELECT v FROM a"))
    assert ran(tables_of(a=f"SELECT {other} AS v", b="SELECT v FROM a")) == "a b"


def test_long_strings_that_duckdb_hashes_alike_differ(project, ran):
    texts = "SELECT 'abcdefg' || chr(i::INT) || 'abcdefg' || chr(j::INT) AS t"
    pairs = f"SELECT list(t) AS l FROM ({texts} FROM range(65, 91) a(i), range(65, 91) b(j))"
    alike = duckdb.execute(f"{pairs} GROUP BY hash(t) ORDER BY count(*) DESC").fetchone()[0]
    for text in alike[:2]:
        assert ran(tables_of(a=f"SELECT '{text}' AS v", b="SELECT v FROM a")) == "a b"


READERS = {
    "named": "SELECT x FROM a",
    "counted": "SELECT count(*) AS n FROM a",
    "cte": "WITH s AS (SELECT * FROM a) SELECT x FROM s",
    "alias": "SELECT x AS y FROM a",
    "pair": "SELECT sum(x * y) AS n FROM a",
    "star": "FROM a",
    "struct": "SELECT a::VARCHAR AS r FROM a",
    "renamed": "SELECT q FROM a AS t(p, q)",
    "listed": "WITH s(p, q) AS (SELECT * FROM a) SELECT q FROM s",
    "second": "SELECT #2 AS q FROM a",
    "pattern": "SELECT max(COLUMNS('^[^x]')) FROM a",
    "unequal": "WITH s AS (SELECT DISTINCT * FROM a) SELECT x FROM s",
    "joined": "SELECT count(*) AS n FROM a NATURAL JOIN a AS b",
}


def test_values_that_swap_rows_reach_every_reader_that_can_see_them(ran):
    ran(tables_of(a="FROM (VALUES (1, 10), (2, 20)) v(x, y)", **READERS))
    found = ran(tables_of(a="FROM (VALUES (1, 20), (2, 10)) v(x, y)", **READERS))
    assert {"a", *READERS} - set(found.split()) == {"named", "counted", "cte", "alias"}


def test_another_order_of_rows_reaches_the_readers_that_depend_on_it(project, ran):
    def pipeline(order):
        queries = {
            "a": f"SELECT i FROM range(3) r(i) ORDER BY i {order}",
            "total": "SELECT sum(i) AS s FROM a",
            "glued": "SELECT string_agg(i) AS s FROM a",
            "copied": "SELECT i FROM a",
            "top": "SELECT i FROM copied LIMIT 1",
        }
        steps = {name: table(name, sql) for name, sql in queries.items()}
        return etl(**steps, file="COPY a TO 'a.csv'")

    ran(pipeline("ASC"))
    assert ran(pipeline("DESC")) == "a copied file glued top"
    assert project.query("FROM top") == [(2,)]
    (project.root / "a.csv").write_text("edited")
    assert ran() == "file"


def test_a_glob_sees_a_new_file(project, ran):
    project.write("in/1.csv", "x\n1\n")
    assert (ran(tables_of(a="FROM 'in/*.csv'")), ran()) == ("a", "")
    project.write("in/2.csv", "x\n1\n")
    assert ran() == "a"


def test_what_hides_an_unstable_call_always_runs(project, ran):
    project.query("CREATE MACRO outside() AS random(); CREATE VIEW theirs AS SELECT 1 AS n")
    project.query("CREATE TABLE stamped (n INT, made TIMESTAMP DEFAULT now())")
    text = etl(
        macros="CREATE OR REPLACE MACRO dice() AS random(); CREATE OR REPLACE MACRO two() AS 2",
        views="CREATE OR REPLACE VIEW clock AS SELECT now() AS t",
        pure=table("pure", "SELECT two() AS n"),
        rolled=table("rolled", "SELECT dice() AS n"),
        timed=table("timed", "SELECT t FROM clock"),
        foreign=table("foreign_", "SELECT outside() AS n"),
        viewed=table("viewed", "SELECT n FROM theirs"),
        filled="DELETE FROM stamped; INSERT INTO stamped (n) VALUES (1)",
        added="INSERT INTO stamped (n) VALUES (2)",
    )
    ran(text)
    assert ran() == "added filled foreign macros rolled timed viewed views"
    assert "pure" in ran(text.replace("AS 2", "AS 3"))


def test_a_reader_sees_through_views(project, ran):
    def pipeline(x, y, shown="x"):
        return etl(
            a=table("a", f"SELECT {x} AS x, {y} AS y"),
            inner=f"CREATE OR REPLACE VIEW inner_ AS SELECT {shown} AS z FROM a",
            outer="CREATE OR REPLACE VIEW outer_ AS SELECT z FROM inner_",
            b=table("b", "SELECT z FROM outer_"),
        )

    assert (ran(pipeline(1, 2)), ran()) == ("a b inner outer", "")
    assert ran(pipeline(1, 3)) == "a"
    assert ran(pipeline(4, 3)) == "a b inner outer"
    assert ran(pipeline(4, 3, shown="y")) == "b inner outer"
    assert project.query("FROM b") == [(3,)]


def test_a_table_with_several_writers_ends_as_after_a_full_run(project, ran):
    text = etl(
        a=table("a", "SELECT 1 AS x"), more="INSERT INTO a VALUES (2)", b=table("b", "FROM a")
    )
    assert (ran(text), ran()) == ("a b more", "a more")
    assert project.query("FROM a") == [(1,), (2,)]


def test_the_last_writer_decides_the_case_of_a_name(project, ran):
    text = etl(upper=table("T", "SELECT 1 AS x"), lower=table("t", "SELECT 1 AS x"))
    assert ran(text) == ran() == "lower upper"


def test_a_rule_is_fresh_only_if_it_passed(project, ran):
    rules = (
        item("good", query="SELECT count(*) FROM a WHERE x < 0"),
        item("warns", query="SELECT count(*) FROM a", severity="warn"),
        item("fails", query="SELECT count(*) FROM a"),
    )
    checks = section("Q", *rules, runs_as="DATA_QUALITY", connection="duckdb:w.duckdb")
    ran(tables_of(a="SELECT 1 AS x") + checks, status=1)
    statuses = [node.status for node in project.run(stale=True).nodes.values()]
    assert statuses == ["fresh", "fresh", "warned", "failed"]


def test_a_resumed_run_does_not_repeat_what_follows_a_fresh_node(project, ran):
    project.query("CREATE TABLE log (x INT)")
    a, log = table("a", "SELECT 1 AS x"), "INSERT INTO log FROM a"
    text = etl(a=a, log=log, late=table("late", "FROM 'late.csv'"))
    ran(text, only="a")
    assert ran(status=1) == "late log"
    project.write("late.csv", "x\n1\n")
    assert ran(resume=True) == "late"


def test_the_values_of_holes_count_and_the_state_holds_no_secret(project, ran):
    text = tables_of(a="SELECT length('@ENV.TOKEN') AS n", b="SELECT '{YYYY-MM}' AS month")
    assert ran(text, date="2024-01-01", environment={"TOKEN": "hunter2"}) == "a b"
    assert ran(date="2024-01-02", environment={"TOKEN": "hunter2"}) == ""
    assert ran(date="2024-02-01", environment={"TOKEN": "hunter3"}) == "a b"
    state = (project.root / ".etlx/fresh").read_bytes().partition(b"\n")[2]
    assert b"hunter" not in zlib.decompress(state)


def test_over_a_range_a_whole_rebuild_that_nothing_accumulates_runs_once(project):
    project.query("CREATE TABLE log (day TEXT)")
    text = etl(
        day=table("day", "SELECT '{YYYY-MM-DD}' AS day"),
        log="INSERT INTO log FROM day",
        days=table("days", "SELECT count(*) AS n FROM log"),
        report="COPY days TO 'days.csv'",
        daily="COPY log TO 'log_{YYYYMMDD}.csv'",
    )
    events = []
    project.run(
        text, stale=True, date_from="2024-01-01", date_to="2024-01-03", on_event=events.append
    )
    started = [event.node for event in events if type(event).__name__ == "NodeStarted"]
    counts = {name: started.count(f"S.{name}") for name in ("day", "days", "report", "daily")}
    assert counts == {"day": 3, "days": 1, "report": 1, "daily": 3}
    assert (project.root / "days.csv").read_text() == "n\n3\n"


def test_a_changed_incremental_model_says_that_older_rows_stay(project, ran):
    def model(value):
        keys = {"materialize": "incremental", "unique_key": "id"}
        return etl(item("m", query=f"SELECT 1 AS id, {value} AS v", **keys))

    assert (ran(model(1)), ran(), ran()) == ("m", "m", "")
    assert "older rows keep the old logic" in project.run(model(2), stale=True).nodes["S.m"].message
    assert not project.run(model(3), stale=True, full_refresh=True).nodes["S.m"].message


def test_a_dry_run_says_why_and_touches_nothing(shop):
    shop.write("in.csv", "x,y\n5,10\n")
    shop.query("DROP TABLE c")
    before = {path: path.stat().st_mtime_ns for path in shop.root.rglob("*")}
    kinds = {
        node: [reason.kind for reason in reasons]
        for node, reasons in what_is_stale(shop.root / "plan.json", directory=shop.root).items()
    }
    assert kinds == {"S.a": ["input"], "S.b": ["upstream"], "S.c": ["upstream", "output"]}
    call = ("etlx-exec", "plan.json", "--stale", "--dry-run")
    assert "S.a: `in.csv` changed\n" in shop.command(*call).stdout
    events = map(json.loads, shop.command(*call, "--json").stdout.splitlines())
    first = next(event for event in events if event["event"] == "node")
    assert first["reasons"] == [
        {"kind": "input", "text": "`in.csv` changed", "dataset": "file:in.csv"}
    ]
    assert before == {path: path.stat().st_mtime_ns for path in shop.root.rglob("*")}


@pytest.mark.extension
@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_sqlite(project, ran, monkeypatch, journal):
    with closing(sqlite3.connect(project.root / "w.db", isolation_level=None)) as theirs:
        theirs.executescript(f"PRAGMA journal_mode = {journal}; CREATE TABLE t (x INT, y INT)")
        theirs.execute("INSERT INTO t VALUES (1, 2)")
    assert ran(tables_of("sqlite:w.db", a="SELECT x FROM t", b="SELECT y FROM t")) == "a b"
    with monkeypatch.context() as patch:
        patch.setattr(tables.Tables, "_linked", None)
        assert ran() == ""
    with closing(sqlite3.connect(project.root / "w.db", isolation_level=None)) as theirs:
        theirs.execute("UPDATE t SET y = 3")
    assert ran() == "b"


@pytest.mark.extension
def test_ducklake(project, ran):
    lake = "ATTACH 'ducklake:lake.ducklake' AS lake"
    assert (ran(tables_of(lake, a="SELECT 1 AS x", b="FROM a")), ran()) == ("a b", "")
    project.run(etl(connection=lake, edit="UPDATE b SET x = 2"))
    assert ran(tables_of(lake, a="SELECT 1 AS x", b="FROM a")) == "b"


@pytest.mark.extension
def test_a_lake_table_whose_files_are_deleted_is_built_again(project, ran):
    lake = "ATTACH 'ducklake:lake.ducklake' AS lake (DATA_PATH 'data')"
    text = tables_of(lake, a="FROM range(100)", b="FROM range(200)")
    assert (ran(text), ran()) == ("a b", "")
    next(project.root.glob("data/main/a/*.parquet")).unlink()
    assert (ran(), ran()) == ("a", "")


def test_a_folder_that_is_overwritten_holds_no_other_file(project, ran):
    copy = "COPY (SELECT 1 AS k, 2 AS v) TO 'out' (PARTITION_BY k, OVERWRITE)"
    assert (ran(etl(connection="duckdb:", e=copy)), ran()) == ("e", "")
    stray = project.write("out/k=1/old.csv", "v\n3\n")
    assert (ran(), stray.exists()) == ("e", False)


@pytest.mark.parametrize("form", ["DECIMAL(9, {})", "STRUCT(a DECIMAL(9, {}))", "ENUM('{}')"])
def test_a_type_that_is_defined_anew_reaches_its_users(project, ran, form):
    for size in (1, 2):
        project.query(f"CREATE OR REPLACE TYPE money AS {form.format(size)}", "w.duckdb")
        assert (ran(tables_of(a="SELECT NULL::money AS m")), ran()) == ("a", "")


def test_new_views_share_a_listing_and_are_still_watched(project, ran, monkeypatch):
    listings, read = [], adapter.read_definitions
    monkeypatch.setattr(adapter, "read_definitions", lambda *how: listings.append(1) or read(*how))
    views = {name: f"CREATE OR REPLACE VIEW {name} AS SELECT 1 AS x" for name in "uvw"}
    assert ran(etl(connection="duckdb:w.duckdb", **views, t=table("t", "FROM v"))) == "t u v w"
    assert (len(listings), ran()) == (2, "")
    project.query("CREATE OR REPLACE VIEW v AS SELECT 2 AS x", "w.duckdb")
    assert (ran(), project.query("FROM v", "w.duckdb")) == ("v", [(1,)])


def test_a_build_lists_the_catalog_once_and_a_collation_still_travels(project, ran, monkeypatch):
    listings, read = [], adapter.read_definitions
    monkeypatch.setattr(adapter, "read_definitions", lambda *how: listings.append(1) or read(*how))
    chain = {"b": "SELECT v FROM a", "c": "SELECT v = 'A' AS is_a FROM b"}
    ran(tables_of(a="SELECT 'a' AS v", **chain))
    assert len(listings) == 1
    assert ran(tables_of(a="SELECT 'a' COLLATE NOCASE AS v", **chain)) == "a b c"
    assert project.query("FROM c") == [(True,)]


@pytest.mark.extension
@pytest.mark.extra
def test_a_reload_of_an_unchanged_server_table_costs_one_read(project, ran, request):
    server = Store("postgres", project, request.getfixturevalue("postgres"))
    server.sql("CREATE TABLE t AS SELECT 1 AS x")
    load = item(
        "a",
        connection=server.connection,
        load_sql=["ATTACH 'w.duckdb' AS w", table("w.a", "FROM t")],
    )
    assert (ran(etl(load, b=table("b", "FROM a"))), ran()) == ("a b", "a")
    server.sql("UPDATE t SET x = 2")
    assert ran() == "a b"
