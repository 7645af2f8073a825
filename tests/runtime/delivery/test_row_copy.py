import json
import sqlite3
from contextlib import closing

import pytest

from bench import row_copy
from runtime.delivery.loopback import cutting
from runtime.delivery.parts import act, action, actions, failed, outcome, succeeded
from servers import postgres, postgres_server  # noqa: F401
from support import etl

# ruff: noqa: F811
SQLITE, PG = "sqlite3:s.db", "postgres:@ENV.PG"
INSERT = "INSERT INTO copy (:columns) VALUES"
needs_sqlite = pytest.mark.extension


def needs_postgres(test):
    return pytest.mark.extra(pytest.mark.extension(test))


@pytest.fixture
def sqlite(project):
    def query(sql):
        with closing(sqlite3.connect(project.root / "s.db")) as connection, connection:
            return [connection.execute(each).fetchall() for each in sql.split(";")][-1]

    return query


@pytest.fixture
def pg(postgres, monkeypatch):
    monkeypatch.setenv("PG", postgres.dsn)
    return postgres.sql


def copy(project, source, target, query="FROM original", insert=INSERT, **hooks):
    return act(
        project,
        "db_2_db",
        source={"conn": source, "sql": query},
        target={"conn": target, "sql": insert, **hooks},
    )


@pytest.mark.parametrize(
    ("insert", "row"),
    [
        ("INSERT INTO copy (:columns) VALUES", (2, 1)),
        ("INSERT INTO copy ([:columns]) VALUES ", (2, 1)),
        ('insert into "copy"(":columns") values; -- done', (2, 1)),
        ("INSERT INTO copy (q, p) VALUES", (2, 1)),
        ("INSERT INTO copy VALUES", (1, 2)),
        ("INSERT INTO copy (:columns) VALUES ON CONFLICT DO NOTHING", (2, 1)),
    ],
)
def test_the_forms_of_the_insert(project, insert, row):
    project.query("CREATE TABLE copy (p INT PRIMARY KEY, q INT)")
    node = succeeded(copy(project, "duckdb:", "duckdb:w.duckdb", "SELECT 1 AS q, 2 AS p", insert))
    assert (node.rows, project.query("FROM copy")) == (1, [row])


@pytest.mark.parametrize("insert", ["INSERT INTO copy VALUES (1)", "DELETE FROM copy"])
def test_an_insert_that_cannot_take_the_rows(project, insert):
    sides = {"source": {"sql": "SELECT 1"}, "target": {"sql": insert}}
    assert project.codes(actions(action("db_2_db", **sides))) == ["E703"]


def test_each_side_has_hooks_blocks_and_an_alias_of_its_own(project):
    project.query("CREATE TABLE original AS SELECT 7 AS n", "one.duckdb")
    source = {
        "conn": "duckdb:",
        "before": "ATTACH 'one.duckdb' AS DB",
        "sql": "rows",
        "after": "UPDATE DB.original SET n = 0",
    }
    target = {
        "conn": "duckdb:",
        "before": ["ATTACH 'w.duckdb' AS DB", "CREATE TABLE DB.copy (n INT)"],
        "sql": "insert",
        "after": ["UPDATE DB.copy SET n = n + 1", "DETACH DB"],
    }
    blocks = {"rows": "FROM DB.original; -- all", "insert": "INSERT INTO DB.<table> VALUES"}
    keys = {"blocks": blocks, "table": "copy"}
    succeeded(act(project, "db_2_db", keys, source=source, target=target))
    assert project.query("FROM copy") == [(8,)]
    assert project.query("FROM original", "one.duckdb") == [(0,)]


@pytest.mark.parametrize(("query", "status"), [("SELECT 1", "ok"), ("SELECT 'x'", "failed")])
def test_the_items_own_hooks_use_its_own_connection(project, query, status):
    project.query("CREATE TABLE log (what TEXT)", "log.duckdb")
    project.query("CREATE TABLE copy (n INT)")
    keys = {
        "connection": "duckdb:log.duckdb",
        "condition": "SELECT count(*) = 1 FROM log",
        "before_sql": "INSERT INTO log VALUES ('before')",
        "after_sql": "INSERT INTO log VALUES ('after')",
    }
    source = {"conn": "duckdb:", "sql": query}
    target = {"conn": "duckdb:w.duckdb", "sql": "INSERT INTO copy VALUES"}
    assert act(project, "db_2_db", keys, source=source, target=target).status == status
    assert project.query("FROM log", "log.duckdb") == [("before",), ("after",)]


@pytest.mark.parametrize(("type", "left"), [("TEXT", []), ("INT", [("x",)])])
def test_the_source_is_changed_only_once_the_target_has_its_rows(project, type, left):
    project.query("CREATE TABLE original AS SELECT 'x' AS v", "one.duckdb")
    project.query(f"CREATE TABLE copy (v {type})")
    source = {"conn": "duckdb:one.duckdb", "sql": "FROM original", "after": "DELETE FROM original"}
    act(project, "db_2_db", source=source, target={"conn": "duckdb:w.duckdb", "sql": INSERT})
    assert project.query("FROM original", "one.duckdb") == left
    assert project.query("FROM copy") + left == [("x",)]


def test_it_joins_the_dag_and_the_lineage(project):
    source = {"conn": "duckdb:w.duckdb", "sql": "SELECT x AS y FROM a"}
    target = {"conn": "duckdb:v.duckdb", "before": "CREATE TABLE copy (y INT)", "sql": INSERT}
    text = etl(a="CREATE TABLE a AS SELECT 1 AS x")
    text += actions(action("db_2_db", source=source, target=target))
    assert project.codes(text) == []
    plan = project.compile()
    assert plan.nodes[1].needs == ("S.a",)
    assert plan.nodes[1].steps[0].atomic
    [[column]] = [dataset.columns for dataset in plan.datasets if dataset.name == "copy"]
    assert [(each.dataset, each.column) for each in column.inputs] == [
        ("duckdb:w.duckdb#main.a", "x")
    ]
    succeeded(outcome(project, None))


@needs_sqlite
def test_both_sides_may_be_one_table(project, sqlite):
    sqlite("CREATE TABLE copy (n INT); INSERT INTO copy VALUES (1), (2)")
    query = "SELECT n * 10 AS n FROM copy"
    succeeded(copy(project, SQLITE, SQLITE, query, before="DELETE FROM copy"))
    assert sqlite("SELECT n FROM copy") == [(10,), (20,)]


MOMENT = "2020-01-02 03:04:05.678901"
# SQLite's type and two values; PostgreSQL's type, and the two as it prints them.
PLAIN = [
    ("INTEGER", "9223372036854775807", "NULL", "bigint", "9223372036854775807", "null"),
    ("REAL", "0.1 + 0.2", "1e308", "float8", "0.30000000000000004", "1e+308"),
    ("REAL", "0.1 + 0.2", "2", "numeric", "0.30000000000000004", "2.0"),
    ("TEXT", f"'{'9' * 45}.5'", "'1.50'", "numeric", "9" * 45 + ".5", "1.50"),
    ("TEXT", f"'{'9' * 37}'", "'-1'", "numeric(38)", "9" * 37, "-1"),
    ("TEXT", """'{"a": 1}'""", "'[]'", "jsonb", '{"a": 1}', "[]"),
    ("BLOB", "x'00ff'", "x''", "bytea", "\\x00ff", "\\x"),
    ("BOOLEAN", "1", "0", "boolean", "true", "false"),
    ("DATETIME", "1700000000", "0.5", "timestamp",
     "2023-11-14 22:13:20", "1970-01-01 00:00:00.5"),
    ("DATETIME", f"'{MOMENT}'", "NULL", "timestamp", MOMENT, "null"),
]  # fmt: skip
# DuckDB alone changes these, or cannot read them.
LOOSE = [
    ("NUMERIC", "9007199254740993", "1", "numeric", "9007199254740993", "1"),
    ("DECIMAL(9,2)", "9007199254740993", "0.5", "numeric", "9007199254740993", "0.5"),
    ("INTEGER", "0.1 + 0.2", "'n/a'", "text", "0.30000000000000004", "n/a"),
    ("", "0.1 + 0.2", "3", "float8", "0.30000000000000004", "3"),
    ("", "'né\\x41'", "''", "text", "né\\x41", ""),
    ("DATE", "'2020-01-02 10:00'", "NULL", "timestamp", "2020-01-02 10:00:00", "null"),
    ("DATETIME", "'2020-01-02T05:04:05.678901+02'", "NULL", "timestamptz", f"{MOMENT}+00", "null"),
]  # fmt: skip


def columns(types, spelling="c{} {}"):
    return ", ".join(spelling.format(number, type) for number, type in enumerate(types))


@needs_postgres
@pytest.mark.parametrize("cases", [PLAIN, PLAIN + LOOSE], ids=["plain", "loose"])
def test_sqlite_to_postgres_is_exact(project, sqlite, pg, cases):
    declared, first, second, types, *expected = zip(*cases, strict=True)
    sqlite(
        f"CREATE TABLE original ({columns(declared)});"
        f"INSERT INTO original VALUES ({', '.join(first)}), ({', '.join(second)})"
    )
    pg(f"CREATE TABLE copy (id serial, {columns(types)})")
    assert succeeded(copy(project, SQLITE, PG)).rows == 2
    shown = columns(types, "coalesce(c{}::text, 'null')")
    rows = pg(f"SET timezone = 'UTC'; SELECT {shown} FROM copy ORDER BY id")
    assert [tuple(row.split("|")) for row in rows] == expected


@needs_postgres
def test_postgres_to_sqlite_is_exact(project, sqlite, pg):
    cases = [
        ("numeric", "12345678901234567890.123456789", "TEXT", "12345678901234567890.123456789"),
        ("numeric", "1234567.89", "DECIMAL(9,2)", 1234567.89),
        ("numeric", "9007199254740993", "INTEGER", 9007199254740993),
        ("numeric", "'NaN'", "TEXT", "NaN"),
        ("numeric", "NULL", "TEXT", None),
        ("numeric(50,1)", "1" * 49 + ".5", "TEXT", "1" * 49 + ".5"),
        ("float8", "0.30000000000000004", "REAL", 0.1 + 0.2),
        ("bytea", "'\\x00ff'", "BLOB", b"\x00\xff"),
        ("timestamp", "'2020-01-02 03:04:05.678901'", "DATETIME", "2020-01-02 03:04:05.678901"),
        ("timestamptz", "'2020-01-02 03:04:05+02'", "TEXT", "2020-01-02 01:04:05+00"),
    ]
    types, values, declared, expected = zip(*cases, strict=True)
    pg(f"CREATE TABLE original ({columns(types)}); INSERT INTO original SELECT {', '.join(values)}")
    sqlite(f"CREATE TABLE copy ({columns(declared)})")
    succeeded(copy(project, PG, SQLITE))
    assert sqlite("SELECT * FROM copy") == [expected]


@needs_postgres
@pytest.mark.parametrize(
    "numbers", ["1", "10 / 3.0, ARRAY[10 / 3.0, NULL] a, (10 / 3.0)::amount d"]
)
def test_postgres_to_postgres_is_exact(project, pg, numbers):
    values = (
        "'1 month 2 days 3.000004 s'::interval", "'01:02:03+04'::timetz", "'infinity'::timestamp",
        "'0044-03-15 BC'::date", "'{ \"a\":1 }'::json", "ARRAY['a,b', NULL]", "'good'::mood",
        "1.25::money", "'a'::char(3)", "B'101'", "'10.0.0.0/8'::inet", "gen_random_uuid()",
        "0.1::real", "'NaN'::float8", "1.5::score",
    )  # fmt: skip
    pg(
        "CREATE TYPE mood AS ENUM ('good');"
        "CREATE DOMAIN amount numeric; CREATE DOMAIN score float8;"
        f"CREATE TABLE original AS SELECT {columns(values, '{1} AS c{0}')}, {numbers};"
        "CREATE TABLE copy (LIKE original)"
    )
    succeeded(copy(project, PG, PG))
    assert pg("TABLE copy") == pg("TABLE original")


@needs_sqlite
def test_a_temporary_view_still_hides_the_table_of_its_name(project, sqlite):
    sqlite("CREATE TABLE original (v); INSERT INTO original VALUES (1); CREATE TABLE copy (v INT)")
    hiding = "CREATE TEMP VIEW original AS SELECT 2 AS v"
    source = {"conn": SQLITE, "before": hiding, "sql": "FROM original"}
    succeeded(act(project, "db_2_db", source=source, target={"conn": SQLITE, "sql": INSERT}))
    assert sqlite("SELECT v FROM copy") == [(2,)]


@needs_postgres
@pytest.mark.parametrize(
    "query",
    [
        "SELECT orders.v FROM sales.orders, public.orders AS other",
        'SELECT o.v FROM postgres_db.sales."ORDERS" o, orders',
        "WITH orders AS (FROM sales.orders) FROM orders",
    ],
)
def test_qualified_names_are_exact_too(project, pg, query):
    pg(
        "CREATE SCHEMA sales; CREATE TABLE sales.orders AS SELECT 10 / 3.0 AS v;"
        'CREATE TABLE orders AS SELECT 1 AS v; CREATE TABLE sales."Copy" (v numeric)'
    )
    succeeded(copy(project, PG, PG, query, "INSERT INTO sales.copy VALUES"))
    assert pg('SELECT v FROM sales."Copy"') == ["3.3333333333333333"]


@needs_postgres
@pytest.mark.parametrize("after", [None, "CHECKPOINT memory"], ids=["atomic", "not atomic"])
def test_a_target_that_its_hook_makes(project, pg, after):
    making = "CALL postgres_execute('postgres_db', 'CREATE TABLE copy (v numeric)')"
    query, hooks = "SELECT 2::HUGEINT << 100 AS v", {"before": making, "after": after}
    succeeded(copy(project, "duckdb:", PG, query, **hooks))
    assert pg("SELECT v FROM copy") == [str(2**101)]


@needs_sqlite
def test_a_view_or_a_table_that_a_hook_makes_is_exact_too(project, sqlite):
    sqlite(
        "CREATE TABLE t (v NUMERIC); INSERT INTO t VALUES (9007199254740993);"
        "CREATE VIEW original AS SELECT v FROM t"
    )
    succeeded(copy(project, SQLITE, SQLITE, before="CREATE TABLE copy (v BIGINT)"))
    assert sqlite("SELECT v FROM copy") == [(9007199254740993,)]


@needs_sqlite
@pytest.mark.parametrize(
    ("declared", "value", "cause"),
    [("NUMERIC", "9007199254740993", "write `v::DOUBLE`"), ("", "'text'", "has no type")],
)
def test_a_value_that_sqlite_would_not_keep_is_refused(project, sqlite, declared, value, cause):
    sqlite(f"CREATE TABLE copy (v {declared}); INSERT INTO copy VALUES (1)")
    node = copy(project, "duckdb:", SQLITE, f"SELECT {value} AS v", before="DELETE FROM copy")
    assert cause in failed(node)
    assert sqlite("SELECT v FROM copy") == [(1,)]


@needs_postgres
@pytest.mark.parametrize("type", ["bigint", "numeric"])
def test_a_bad_last_row_undoes_all_of_the_target(project, sqlite, pg, type):
    table = f"CREATE TABLE copy (n {type} CHECK (n < 9999)); INSERT INTO copy VALUES (-1)"
    pg(table), sqlite(table)
    for target in (PG, SQLITE):
        query = "SELECT range AS n FROM range(10000)"
        node = copy(project, "duckdb:", target, query, before="DELETE FROM copy")
        assert "check constraint" in failed(node).lower()
    assert (pg("SELECT n FROM copy"), sqlite("SELECT n FROM copy")) == (["-1"], [(-1,)])


@needs_postgres
def test_a_cut_connection_leaves_the_old_rows(project, postgres, pg):
    pg("CREATE TABLE copy AS SELECT -1 AS n")
    with cutting(postgres.server.port, 1_500_000) as port:
        target = "postgres:" + postgres.dsn.replace(str(postgres.server.port), str(port))
        query = "SELECT range AS n FROM range(300000)"
        node = copy(project, "duckdb:", target, query, before="DELETE FROM copy")
    assert "INSERT INTO copy" in failed(node)
    assert pg("TABLE copy") == ["-1"]


@needs_postgres
def test_a_wrong_password_is_not_shown(project, postgres):
    wrong = "postgres:" + postgres.dsn.replace("pg-secret", "wrong-secret")
    message = failed(copy(project, "duckdb:", wrong, "SELECT 1 AS n"))
    assert "password authentication failed" in message
    assert "wrong-secret" not in message
    assert "W107" in project.codes()
    assert "wrong-secret" not in json.dumps(project.compile().nodes[0].writes)


@needs_postgres
def test_many_rows_there_and_back(project, postgres):
    assert row_copy.differences(project, postgres, 20_000, limit="64MB") == 0
