import csv
import io
import json
import sqlite3
import subprocess

import duckdb
import pytest

from each_store import Store, kinds
from etlxc import CompileError
from etlxc.query.connection import Where
from etlxc.query.prepare import prepare_query
from etlxc.query.request import QueryError
from etlxc.query.rows import Column, Page, Window, fetch_page, stream_rows
from etlxc.query.table import as_table
from servers import mariadb, mariadb_server, postgres, postgres_server  # noqa: F401
from support import BIN, etl, item, section


def model(name, query, **keys):
    return item(name, materialize="table", query=query, **keys)


SHOP = (
    etl(
        model("orders", "FROM 'orders.csv'", schema="raw"),
        model("totals", "Totals"),
        model("far", "SELECT 7 AS n", connection="duckdb:other.duckdb"),
        item("near", materialize="view", query='SELECT n + 1 AS n FROM ${ref("far")}'),
    )
    + section(
        "Totals",
        item("total", {"select": "SELECT sum(amount) AS total", "from": "FROM raw.orders"}),
    )
    + section(
        "Unused",
        item("most", {"select": "SELECT max(amount) AS most", "from": "FROM orders"}),
    )
)


@pytest.fixture
def shop(project):
    project.write("orders.csv", "id,amount\n1,10\n2,30\n3,10\n")
    project.write("pipeline.md", SHOP)
    return project


def page(project, text, *window, **where):
    query = prepare_query(project.compilation(), text)
    return fetch_page(query, Window(*window), Where(project.root, **where))


def printed(project, text, form):
    query = prepare_query(project.compilation(), text)
    return b"".join(stream_rows(query, form, where=Where(project.root))).decode()


def files(project):
    found = (path for path in project.root.rglob("*") if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in found}


def test_each_kind_of_text_gives_its_rows_and_nothing_is_written(shop):
    shop.run(SHOP)
    shop.write("pipeline.md", SHOP.replace("sum(amount)", "sum(amount) + 1"))
    before = files(shop)
    expected = {
        "totals": "51",
        "S.totals": "51",
        "Totals": "51",
        "Unused": "30",
        "near": "8",
        "FROM totals": "50",
        "duckdb:w.duckdb#main.totals": "50",
        'FROM ${ref("totals")};': "50",
        "FROM near -- through a view, to another store": "8",
        "SELECT sum(orders.amount * far.n) FROM orders, far": "350",
        "WITH far AS (SELECT 1 AS n) FROM far": "1",
        "SELECT n + total FROM ref('far'), ref('totals')": "57",
        "FROM other.far": "7",
        "SHOW TABLES FROM other": "far",
        "SELECT '{YYYY-MM}'": "2024-02",
    }
    assert {text: page(shop, text, date="2024-02-03").rows for text in expected} == {
        text: [(value,)] for text, value in expected.items()
    }
    assert files(shop) == before


def test_before_any_run_a_first_model_works_and_a_later_one_names_the_command(shop):
    before = files(shop)
    assert page(shop, "orders").total == page(shop, "orders.csv").total == 3
    for text in ("totals", "FROM orders"):
        with pytest.raises(QueryError, match=r"`etlxc run --only \+S.orders`"):
            page(shop, text)
    assert files(shop) == before


@pytest.mark.parametrize(
    "text",
    [
        "DROP TABLE totals",
        "SELECT 1; DROP TABLE totals",
        "COPY totals TO 'x.csv'",
        "EXPLAIN ANALYZE COPY totals TO 'x.csv'",
        "SELECT 1)) TO 'x.csv' --",
        "WITH a AS (SELECT 1) INSERT INTO totals FROM a",
        "FROM enable_logging(storage = 'file', storage_path = 'log')",
        "ATTACH 'new.duckdb'",
        "SELECT nextval('numbers')",
        "",
    ],
)
def test_a_write_is_refused(shop, text):
    shop.query("CREATE SEQUENCE numbers; CREATE TABLE totals AS SELECT 1 AS total")
    before = files(shop)
    with pytest.raises((CompileError, QueryError)):
        printed(shop, text, "csv")
    assert files(shop) == before


def test_a_models_setup_runs_and_its_writes_do_not(project):
    project.query("CREATE TABLE log AS SELECT 1 AS n")
    setup = ["CREATE TEMP MACRO twice(x) AS 2 * x", "DELETE FROM log", "SET VARIABLE k = 5"]
    query = "SELECT twice(n) + getvariable('k') FROM log"
    text = etl(model("m", query, pre_operations=setup), connection="ATTACH 'w.duckdb' (READ_WRITE)")
    project.write("pipeline.md", text)
    assert prepare_query(project.compilation(), "m").left_out == 1
    assert page(project, "m").rows == [("7",)]
    assert page(project, "SELECT readonly FROM duckdb_databases() WHERE path <> ''").rows == [
        ("true",)
    ]


@pytest.mark.extension
def test_a_querydoc_runs_with_the_hooks_of_the_item_that_uses_it(project):
    with sqlite3.connect(project.root / "d.db") as database:
        database.executescript("CREATE TABLE t (n INTEGER); INSERT INTO t VALUES (4), (5)")
    load = item(
        "sums",
        load_before_sql="ATTACH 'd.db' AS DB (TYPE SQLITE)",
        load_sql="CREATE OR REPLACE TABLE DB.sums AS [[Sums]]",
        load_after_sql="DETACH DB",
    )
    fields = item("s", {"select": "SELECT sum(n) AS s", "from": "FROM t"})
    project.write("pipeline.md", etl(load, connection="duckdb:") + section("Sums", fields))
    before = files(project)
    assert page(project, "Sums").rows == page(project, "SELECT sum(n) FROM DB.t").rows == [("9",)]
    assert files(project) == before


@pytest.mark.parametrize("kind", kinds("sqlite", "ducklake", "postgres", "mariadb"))
def test_other_stores_are_read_and_cannot_be_changed(project, request, kind):
    store = Store(kind, project, kind in ("postgres", "mariadb") and request.getfixturevalue(kind))
    store.build("SELECT 5 AS n", "table")
    assert page(project, "FROM m").rows == [("5",)]
    passed_through = {
        "sqlite": "sqlite_query('sqlite_w', 'DELETE FROM m RETURNING n')",
        "postgres": "postgres_query('postgres_db', 'WITH d AS (DELETE FROM m) SELECT 1')",
        "mariadb": "mysql_query('mysql_db', 'DELETE FROM m RETURNING n')",
        "ducklake": "ducklake_expire_snapshots('lake', older_than => now())",
    }
    with pytest.raises((CompileError, QueryError)):
        page(project, f"FROM {passed_through[kind]}")
    assert store.rows() == [(5,)]


def test_a_name_in_two_other_stores_is_not_guessed(project):
    tables = [model(f"m{n}", "SELECT 1", table="t", connection=f"duckdb:{n}.duckdb") for n in "ab"]
    project.write("pipeline.md", etl(model("x", "SELECT 1"), model("y", "SELECT 1"), *tables))
    with pytest.raises(CompileError, match="may mean"):
        page(project, "FROM t")
    with pytest.raises(QueryError, match=r"`S\.ma` or `S\.mb`"):
        page(project, "t")


def test_sorted_pages_hold_each_row_once(shop):
    pages = [page(shop, "orders", 2, offset, "amount", True) for offset in (0, 2, 9)]
    assert [each.rows for each in pages] == [[("2", "30"), ("1", "10")], [("3", "10")], []]
    assert [each.total for each in pages] == [3, 3, 3]
    assert pages[0].columns == [Column("id", "BIGINT"), Column("amount", "BIGINT")]


def test_csv_and_json_keep_values_as_they_are(shop):
    text = (
        "SELECT '=1+1' AS f, E'a\\n\"NaN\"' AS s, '' AS e, NULL AS n, 'nan'::DOUBLE AS x,"
        " ['-inf'::DOUBLE] AS l, 12345678901234567890.123456 AS d"
    )
    digits = "12345678901234567890.123456"
    _, row = csv.reader(io.StringIO(printed(shop, text, "csv")))
    assert row == ["=1+1", 'a\n"NaN"', "", "", "nan", "[-inf]", digits]
    [found] = json.loads(printed(shop, text, "json"), parse_float=str, parse_constant=pytest.fail)
    assert list(found.values()) == ["=1+1", 'a\n"NaN"', "", None, "NaN", ["-Infinity"], digits]
    assert json.loads(printed(shop, "SELECT 1 WHERE false", "json")) == []


def test_a_table_fits_and_carries_no_control_sequence():
    columns = [Column("a\x1b", "VARCHAR"), Column("n", "BIGINT"), Column("z", "BIGINT")]
    rows = [("\x9b2J\n", "1", "1" * 18), ("日本語" * 9, None, "2")]
    assert as_table(Page(columns, rows, 0, 1200), 24).splitlines() == [
        "a\\u001b                n",
        "varchar           bigint",
        "----------------  ------",
        "\\u009b2J\\n             1",
        "日本語日本語日…     NULL",
        "1,200 rows, 2 shown",
        "1 more column: use --format csv",
    ]


def test_a_secret_is_masked_in_an_error(shop):
    shop.write(".env", "API_TOKEN=sesame-sesame\n")
    with pytest.raises(QueryError) as raised:
        page(shop, "SELECT '@ENV.API_TOKEN'::INTEGER")
    assert "Conversion" in str(raised.value)
    assert "sesame" not in str(raised.value)


def test_the_command_limits_only_a_table_and_lets_go_of_the_store_before_it_prints(shop):
    shop.query("CREATE TABLE big AS FROM range(300000)")
    assert shop.command("etlxc", "query", "FROM big").stdout.endswith("300,000 rows, 20 shown\n")
    command = [BIN / "etlxc", "query", "FROM big", "--format", "csv"]
    with subprocess.Popen(command, cwd=shop.root, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"range\n"
        duckdb.connect(shop.root / "w.duckdb").close()
        assert len(process.stdout.readlines()) == 300000
    wrong = shop.command("etlxc", "query", "ordres")
    assert (wrong.returncode, "did you mean `orders`" in wrong.stderr) == (2, True)
