"""An environment stands in for every kind of store, and writes to none."""

import json

import pytest

from each_store import every_store, model, only
from in_environment import changing_nothing, rows_in, run_in
from support import etl, item, section


def pipeline(store, factor):
    day = "DATE '2024-01-01' + id::INT AS day"
    return etl(
        model("big", f"SELECT id, price * {factor} AS price FROM items"),
        model("seen", "SELECT id, price FROM big", "view"),
        model(
            "days",
            f"SELECT id, {day}, {factor} AS f FROM items WHERE id <= {factor}",
            "incremental",
            unique_key="id",
        ),
        fix=f"UPDATE notes SET n = {factor} WHERE id = 1",
        connection=store.connection,
    )


@every_store
def test_it_gives_what_a_real_run_then_gives(store):
    store.sql(
        "CREATE TABLE items (id INTEGER, price INTEGER)",
        "INSERT INTO items VALUES (1, 10), (2, 20), (3, 30)",
        "CREATE TABLE notes (id INTEGER, n INTEGER)",
        "INSERT INTO notes VALUES (1, 0), (2, 0)",
        "CREATE VIEW noted AS SELECT id, n + 1 AS n FROM notes",
    )
    project, names = store.project, ("big", "seen", "days", "notes", "noted")
    assert project.run(pipeline(store, 2), stale=True).exit_status == 0
    before = [store.rows(name) for name in names]
    run_in(project, pipeline(store, 3))
    assert [store.rows(name) for name in names] == before
    query = " UNION ALL ".join(
        f"SELECT r::VARCHAR, {'NULL' if name in ('seen', 'noted') else 'typeof(r)'} FROM {name} r"
        for name in names
    )
    tried = rows_in(project, query)
    assert project.run().exit_status == 0
    assert [store.rows(name) for name in names] != before
    assert tried == rows_in(project, query, env=None)


@only("sqlite", "postgres", "mariadb")
def test_new_rows_get_the_stores_defaults(store):
    serial = {"sqlite": "INTEGER", "postgres": "serial", "mariadb": "INT AUTO_INCREMENT"}[
        store.kind
    ]
    store.sql(
        f"CREATE TABLE t (id {serial} PRIMARY KEY, n INTEGER, tag VARCHAR(9) DEFAULT 'new')",
        "INSERT INTO t (n) VALUES (5)",
    )
    run_in(store.project, etl(a="INSERT INTO t (n) VALUES (6)", connection=store.connection))
    assert rows_in(store.project, "FROM t") == [("1", "5", "new"), ("2", "6", "new")]


@only("sqlite")
def test_a_sqlite_file_in_wal_mode_is_read(store):
    store.sql("PRAGMA journal_mode = WAL", "CREATE TABLE t AS SELECT 1 AS n")
    assert store.run(model("m", "FROM t"), env="dev")["m"].status == "ok"
    assert rows_in(store.project, "FROM m") == [("1",)]


@only("postgres")
def test_postgres_names_values_and_views(store):
    digits = "12345678901234567890.123456789"
    store.sql(
        "CREATE TABLE t (id int PRIMARY KEY, v numeric)",
        f"INSERT INTO t VALUES (7, {digits})",
        "CREATE TABLE other AS SELECT 1 AS n",
        "CREATE VIEW halves AS SELECT id / 2 AS half FROM t",
    )
    attach = f"ATTACH '{store.server.url}' AS pg (TYPE postgres)"
    upsert = "INSERT INTO pg.t VALUES (7, 0), (8, 1) ON CONFLICT (id) DO NOTHING"
    both = "CREATE TABLE pg.u AS FROM pg.public.t, postgres_query('pg', 'SELECT n FROM other')"
    hooked = item("a", connection="duckdb:", load_before_sql=attach, load_sql=[upsert, both])
    run_in(
        store.project,
        etl(hooked, model("m", "SELECT id, v FROM u"), connection=store.connection),
        only="a",
    )
    run_in(store.project, only="m")
    assert rows_in(store.project, "SELECT v FROM m WHERE id = 7") == [(digits,)]
    with pytest.raises(Exception, match="DuckDB gives other rows for it than PostgreSQL"):
        rows_in(store.project, "FROM halves")
    assert store.sql("SELECT count(*) FROM t") == [(1,)]


@only("postgres", "mariadb")
def test_a_query_for_the_server_cannot_write(store):
    store.sql("CREATE TABLE t (n INTEGER)", "INSERT INTO t VALUES (1)")
    body = {
        "postgres": "LANGUAGE sql AS 'DELETE FROM t RETURNING 1'",
        "mariadb": "BEGIN DELETE FROM t; RETURN 1; END",
    }
    store.sql(f"CREATE FUNCTION wipe() RETURNS INTEGER {body[store.kind]}")
    driver, _, dsn = store.connection.partition(":")
    delete = f"FROM {driver}_query('far', 'SELECT wipe() AS n')"
    step = item("a", load_before_sql=f"ATTACH '{dsn}' AS far (TYPE {driver})", load_sql=delete)
    message = run_in(store.project, etl(step, connection="duckdb:"), failing=True)["a"].message
    assert "read only" in message.lower().replace("-", " ")
    assert store.rows("t") == [(1,)]


@only("postgres")
def test_a_db_2_db_target_is_redirected(store):
    store.sql("CREATE TABLE t (n INTEGER)", "INSERT INTO t VALUES (1)")
    params = {
        "source": {"conn": "duckdb:", "sql": "SELECT 2 AS n"},
        "target": {"conn": store.connection, "sql": "INSERT INTO t (:columns) VALUES"},
    }
    run_in(
        store.project, section("A", item("copy", type="db_2_db", params=params), runs_as="ACTIONS")
    )
    assert rows_in(store.project, "FROM t") == [("1",), ("2",)]
    assert store.rows("t") == [(1,)]


@only("postgres")
def test_a_role_that_can_only_read_is_enough(store):
    project, reader = store.project, f"reader_{store.server.name}"
    store.sql(
        "CREATE TABLE sales AS SELECT n % 3 AS shop, n AS amount FROM generate_series(1, 9) n"
    )
    totals = "SELECT shop, sum(amount) AS total FROM sales GROUP BY shop"
    text = etl(model("totals", totals), connection="postgres:@ENV.DSN")
    assert project.run(text, environment={"DSN": store.server.dsn}).exit_status == 0
    store.sql(f"CREATE ROLE {reader} LOGIN PASSWORD 'only-reads' IN ROLE pg_read_all_data")
    project.write("old.md", text)
    project.write("pipeline.md", text.replace("sum(amount)", "sum(least(amount, 8))"))

    def etlxc(*arguments):
        dsn = f"{store.server.dsn} user={reader} password=only-reads"
        with changing_nothing(project.root):
            done = project.command("etlxc", *arguments, env={"DSN": dsn})
        assert done.returncode == 0, done.stderr
        return done.stdout

    etlxc("run", "--env", "dev")
    query = "SELECT total::INT AS total FROM totals WHERE shop = 0"
    assert etlxc("query", query, "--env", "dev", "--format", "csv") == "total\n17\n"
    [table] = json.loads(etlxc("diff", "old.md", "--data", "--format", "json"))["data"]
    assert (table["key"], table["changed"], table["columns"]) == (["shop"], 1, {"total": 1})


@only("duckdb", "sqlite", "postgres")
def test_snapshots_and_windows_add_to_a_copy(store):
    def with_price(price):
        rows = f"SELECT 1 AS id, {price} AS price, DATE '{{YYYY-MM-DD}}' AS day"
        return etl(
            model("kept", rows, "snapshot", unique_key=["id"], track=["price"]),
            model("days", rows, "incremental", replace_where="day = '{YYYY-MM-DD}'"),
            connection=store.connection,
        )

    assert (
        store.project.run(with_price(1), date_from="2024-01-01", date_to="2024-01-02").exit_status
        == 0
    )
    run_in(store.project, with_price(2), date="2024-01-02")
    both = (
        "SELECT price, (valid_to IS NULL)::TEXT FROM kept UNION SELECT price, day::TEXT FROM days"
    )
    assert rows_in(store.project, both) == [
        ("1", "2024-01-01"),
        ("1", "false"),
        ("2", "2024-01-02"),
        ("2", "true"),
    ]
    assert len(store.rows("kept")) == 1
