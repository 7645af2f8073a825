"""`etlxc query --plan`: what a confined query can reach, and that it gives way to runs."""

import json
import os
import sqlite3
import subprocess
import time

import duckdb
import pytest

from each_store import Store, kinds
from etlx_plan.storage import read_plan
from etlxc.query.connection import Where
from etlxc.query.from_plan import query_from_plan
from etlxc.query.request import QueryError
from etlxc.query.rows import Window, fetch_page
from servers import (  # noqa: F401
    bucket,
    mariadb,
    mariadb_server,
    postgres,
    postgres_server,
    s3_server,
)
from support import BIN, Project, etl, item

SECRET = "made-up-secret"
SHOP = etl(
    item("orders", materialize="table", schema="raw", query="FROM 'in/*.csv'"),
    item("live", materialize="view", query="FROM 'in/*.csv'"),
    item("far", materialize="table", query="SELECT 7 AS n", connection="duckdb:other.duckdb"),
    item("near", materialize="view", query='SELECT n + 1 AS n FROM ${ref("far")}'),
    item("nearer", materialize="view", query='SELECT n + 1 AS n FROM ${ref("near")}'),
    dated='CREATE OR REPLACE TABLE "day_{YYYYMMDD}" AS SELECT 1 AS n',
    export="COPY (SELECT 5 AS n) TO 'out/n_{YYYYMMDD}.csv'",
    anything="CREATE OR REPLACE TABLE names AS SELECT filename FROM read_text('any/*')",
)


def page(project, text, *window, hidden=(), **where):
    query = query_from_plan(read_plan(project.root / "plan.json"), text, hidden)
    return fetch_page(query, Window(*window), Where(project.root, **{"date": "2024-05-15"} | where))


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Its neighbours, and its own files that the plan does not name, hold the secret."""
    outer = Project(tmp_path_factory.mktemp("outer"))
    shop = Project(outer.root / "shop")
    shop.write("in/a.csv", "id,amount\n1,10\n2,30\n")
    shop.write("any/a.csv", "id\n1\n")
    assert shop.run(SHOP, date="2024-05-15").exit_status == 0
    for name in ("shop/.env", "shop/any/.env", "shop/any/prod.env", "shop/notes.csv", "near.csv"):
        outer.write(name, f"KEY={SECRET}\n")
    (shop.root / "any/link.csv").symlink_to("../notes.csv")
    outer.query(f"CREATE TABLE t AS SELECT '{SECRET}'", "theirs.duckdb")
    with sqlite3.connect(outer.root / "registry.db") as registry:
        registry.execute(f"CREATE TABLE t AS SELECT '{SECRET}' AS v")
    registry.close()
    (shop.root / "pipeline.md").unlink()
    return shop


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("duckdb:w.duckdb#raw.orders", [("1", "10"), ("2", "30")]),
        ("duckdb:w.duckdb#main.live", [("1", "10"), ("2", "30")]),
        ("duckdb:w.duckdb#main.nearer", [("9",)]),
        ("duckdb:w.duckdb#main.day_{YYYYMMDD}", [("1",)]),
        ("SELECT sum(amount) + any_value(n) FROM orders, far; -- all", [("47",)]),
        ("SELECT count(*) FROM 'in/a.csv', read_csv('./out/n_20240515.csv')", [("2",)]),
        ("FROM (SHOW TABLES) WHERE name > 'e' LIMIT 1", [("live",)]),
        ("SELECT '@ENV.KEY {YYYY} ${1}'", [("@ENV.KEY {YYYY} ${1}",)]),
    ],
)
def test_it_reads_the_plans_data_with_no_source_at_hand(shop, text, rows):
    assert page(shop, text).rows == rows


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("FROM read_csv('.env')", "Permission"),
        ("FROM read_csv('any/.env')", "Permission"),
        ("FROM read_csv('any/prod.env')", "Permission"),
        ("FROM read_csv('any/*')", "Permission"),
        ("FROM 'any/link.csv'", "Permission"),
        ("FROM 'notes.csv'", "not one of the pipeline's files"),
        ("FROM '*.csv'", "Permission"),
        ("FROM 'in/../../near.csv'", "Permission"),
        ("FROM read_csv('in/' || '../.env')", "Permission"),
        ("FROM '../theirs.duckdb'", "Permission"),
        ("FROM '../registry.db'", "Permission"),
        ("FROM sqlite_scan('../registry.db', 't')", "not allowed"),
        ("FROM read_text('.env')", "not allowed"),
        ("FROM glob('../*')", "not allowed"),
        ("SELECT (FROM system.main.QUERY('SELECT 1'))", "not allowed"),
        ("DESCRIBE FROM query_table('orders')", "not allowed"),
        ("FROM duckdb_databases()", "not allowed"),
        ('FROM "Pragma_Database_List"', "not allowed"),
        ("SELECT getenv('KEY')", "not allowed"),
        ("SELECT ('s3_secret_access_key').current_setting()", "not allowed"),
        ("SELECT 1; SELECT 2", "exactly one"),
        ("-- nothing", "exactly one"),
        ("SELECT 1) UNION (FROM glob('*')", "syntax error"),
        ("DELETE FROM orders", "only reads"),
        ("COPY orders TO 'in/a.csv'", "only reads"),
        ("ATTACH '../theirs.duckdb'", "only reads"),
        ("SELECT '\ufdd000\ufdd1'", "not UTF-8"),
    ],
)
def test_it_reaches_nothing_else(shop, text, cause):
    with pytest.raises(QueryError, match=cause) as refusal:
        page(shop, text)
    assert SECRET not in str(refusal.value)


def test_a_hidden_folder_is_closed_even_if_the_plan_names_it(tmp_path):
    project = Project(tmp_path / "own")
    project.write("../theirs/a.csv", "n\n1\n")
    view = item("v", materialize="view", query="FROM '../theirs/a.csv'")
    table = item("t", materialize="table", query="SELECT 1", connection="duckdb:../theirs/t.duckdb")
    assert project.run(etl(view, table)).exit_status == 0
    assert page(project, "FROM v, t").rows == [("1", "1")]
    assert page(project, "SELECT 1", hidden=[tmp_path]).rows == [("1",)]
    with pytest.raises(QueryError, match="Permission"):
        page(project, "FROM v", hidden=[tmp_path])
    with pytest.raises(QueryError, match="not this pipeline's"):
        page(project, "FROM t", hidden=[tmp_path])


@pytest.mark.parametrize("kind", kinds())
def test_each_store_is_read_and_its_own_sql_is_not_run(project, request, kind):
    store = Store(kind, project, kind in ("postgres", "mariadb") and request.getfixturevalue(kind))
    store.build("SELECT range AS n FROM range(50)", "table")
    [table] = [each.id for each in read_plan(project.root / "plan.json").datasets]
    assert page(project, table, 1, 0, "n", True).rows == [("49",)]
    assert page(project, "SELECT sum(n) FROM m").rows == [("1225",)]
    with pytest.raises(QueryError, match="not allowed"):
        page(project, f"FROM {store.kind}_query('DB', 'SELECT 1')")


@pytest.mark.extension
def test_a_page_of_a_sqlite_table_is_exact_and_reads_no_later_row(project):
    store = Store("sqlite", project)
    project.compile(etl(t="CREATE TABLE t AS SELECT 1", connection=store.connection))
    store.sql(
        "CREATE TABLE t (n NUMERIC, s TEXT)",
        "CREATE INDEX covering ON t (s, n)",
        f"INSERT INTO t VALUES ({2**53 + 1}, 'z'), (0.1, ''), (NULL, NULL), (x'00', 'a')",
    )
    table = "sqlite:w.db#main.t"
    query = query_from_plan(read_plan(project.root / "plan.json"), table)
    pages = [fetch_page(query, Window(1, offset), Where(project.root)) for offset in range(3)]
    assert [each.rows for each in pages] == [[(str(2**53 + 1), "z")], [("0.1", "")], [(None, None)]]
    assert {each.total for each in pages} == {4}
    with pytest.raises(QueryError, match="mixes blobs"):
        page(project, table)


@pytest.mark.extension
def test_a_view_may_scan_a_sqlite_file(project):
    Store("sqlite", project).sql(
        "CREATE TABLE t (n NUMERIC)", f"INSERT INTO t VALUES ({2**60 + 1})"
    )
    assert project.run(etl(v="CREATE VIEW v AS FROM sqlite_scan('w.db', 't')")).exit_status == 0
    assert page(project, "FROM v").rows == [(str(2**60 + 1),)]


@pytest.mark.extension
@pytest.mark.extra
def test_no_system_view_shows_a_connection_string(project, postgres):  # noqa: F811
    store = Store("postgres", project, postgres)
    store.connection += f" application_name={SECRET}"
    store.build("SELECT 1 AS n", "table")
    internal = "SELECT DISTINCT schema_name, view_name FROM duckdb_views() WHERE internal"
    views = {f"system.{schema}.{name}" for schema, name in duckdb.sql(internal).fetchall()}
    while True:
        everything = " UNION ALL ".join(f"SELECT v::VARCHAR FROM {view} v" for view in views)
        try:
            rows = page(project, everything).rows
            break
        except QueryError as refusal:
            views.remove(next(v for v in views if f"`{v.split('.')[2]}` is not" in str(refusal)))
    assert rows
    assert SECRET not in str(rows)


@pytest.mark.extension
@pytest.mark.extra
def test_a_url_is_opened_only_for_the_view_that_reads_it(project, bucket):  # noqa: F811
    for key in ("in/a.csv", "in/private.txt"):
        bucket.client.put_object(Bucket=bucket.name, Key=key, Body=b"n\n1\n")
    secret = (
        f"CREATE SECRET (TYPE s3, KEY_ID '{bucket.key_id}', SECRET '{bucket.secret}',"
        f" USE_SSL false, ENDPOINT '{bucket.endpoint.removeprefix('http://')}',"
        " URL_STYLE 'path')"
    )
    view = f"CREATE VIEW v AS FROM 's3://{bucket.name}/in/*.csv'"
    assert project.run(etl(item("v", load_before_sql=secret, load_sql=view))).exit_status == 0
    assert page(project, "FROM v").rows == [("1",)]
    with pytest.raises(QueryError, match="Permission"):
        page(project, f"FROM v, read_csv('s3://{bucket.name}/in/private.txt')")


@pytest.mark.parametrize(
    ("text", "sort"),
    [
        ("FROM t", "tied"),
        ("SELECT word, zero FROM t", "word"),
        ("SELECT n FROM t ORDER BY tied", None),
        ("SELECT n FROM t GROUP BY n", None),
    ],
)
def test_pages_neither_skip_nor_repeat_rows(project, text, sort):
    project.compile(etl(t="CREATE TABLE t AS SELECT 1"))
    project.query(
        "CREATE TABLE t (n INT, tied INT, word VARCHAR COLLATE NOCASE, zero DOUBLE);"
        " INSERT INTO t SELECT range, hash(range) % 2, ['ab', 'Ab', 'aB'][range % 3 + 1],"
        " ['0.0', '-0.0'][range % 2 + 1] FROM range(400)"
    )
    pages = [page(project, text, 100, offset, sort, True).rows for offset in range(0, 400, 100)]
    whole = project.query(f"SELECT COLUMNS(*)::VARCHAR FROM ({text})")
    assert sorted(row for rows in pages for row in rows) == sorted(whole)


ENDLESS = "SELECT sum(hash(a.n, b.range)) FROM t a, range(1_000_000_000_000) b"


def test_time_and_size_are_limited(shop):
    with pytest.raises(QueryError, match=r"timed out after 0\.2 s"):
        page(shop, ENDLESS.replace(" t ", " far "), timeout=0.2)
    options = "--plan=plan.json", "--format=page", "--limit=1", "--no-count", "--max-chars=3"
    done = shop.command("etlxc", "query", *options, "SELECT 'äbcdef' FROM range(9)")
    assert [json.loads(done.stdout)[key] for key in ("rows", "total")] == [[["äbc"]], None]


@pytest.mark.extra
@pytest.mark.parametrize("kind", ["duckdb", pytest.param("sqlite", marks=pytest.mark.extension)])
@pytest.mark.parametrize("folder", [".", "elsewhere"])
def test_a_slow_query_gives_way_to_a_run(project, kind, folder):
    import psutil

    load = "CREATE OR REPLACE TABLE t AS SELECT range AS n FROM range(9000)"
    text = etl(t=load, connection=f"{kind}:{project.root}/w.db")
    assert project.run(text).exit_status == 0
    command = [BIN / "etlxc", "query", "--plan=plan.json", ENDLESS]
    with subprocess.Popen(command, cwd=project.root, stderr=subprocess.PIPE, text=True) as query:
        try:
            while not any(f.path.endswith("w.db") for f in psutil.Process(query.pid).open_files()):
                assert query.poll() is None
                time.sleep(0.02)
            assert Project(project.root / folder).run(text).exit_status == 0
            assert "a run is using" in query.communicate(timeout=60)[1]
            assert not list(project.root.glob(".*.waiting"))
        finally:
            query.kill()


def test_only_a_run_that_still_waits_stops_a_query(project):
    assert project.run(etl(t="CREATE TABLE t AS SELECT 1")).exit_status == 0
    (sign := project.root / ".w.duckdb.waiting").touch()
    os.utime(sign, (soon := time.time() + 5, soon))
    with pytest.raises(QueryError, match="a run is using"):
        page(project, "FROM t")
    os.utime(sign, (0, 0))
    assert page(project, "FROM t").total == 1
