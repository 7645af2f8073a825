"""A step reads each value as its store has it, or fails."""

from decimal import Decimal

import pytest

from each_store import Store, only
from runtime.stores.steps import generated, read, refusal, run
from support import etl, item

LONG = "12345678901234567.89"
# For each store, a type that DuckDB alone reads as a DOUBLE, and a value that it would round.
ROUNDED = {
    "postgres": ("numeric", LONG),
    "mariadb": ("DECIMAL(50,10)", LONG),
    "sqlite": ("NUMERIC", "9007199254740993"),
}
COLUMNS = {
    "postgres": [
        ("numeric", ["19.99", "5"], ["19.99", "5.00"]),
        ("numeric", ["NULL", "NULL"], ["", ""]),
        ("amount", [LONG, "1.5"], [LONG, "1.50"]),
        ("numeric(50,2)", [f"9999{LONG}", "-1"], [f"9999{LONG}", "-1.00"]),
        ("numeric(5,-2)", ["1200", "100"], ["1200", "100"]),
        ("numeric(2,4)", ["0.0012", "NULL"], ["0.0012", ""]),
        ("numeric[]", [f"'{{{LONG},NULL}}'", "'{}'"], [f"[{LONG}, NULL]", "[]"]),
        ("numeric(4,1)[]", ["'{2}'", "'{1.5}'"], ["[2.0]", "[1.5]"]),
        ("int[][]", ["'{{1},{2}}'", "NULL"], ["[[1], [2]]", ""]),
        ("mood", ["'low'", "'high'"], ["low", "high"]),
        ("pair", ["(1, 'x')", "NULL"], ["{'a': 1, 'b': x}", ""]),
        ("point", ["'(1,2)'", "NULL"], ["{'x': 1.0, 'y': 2.0}", ""]),
    ],
    "mariadb": [
        ("TINYINT(1)", ["5", "-1"], ["5", "-1"]),
        ("TINYINT(1)", ["1", "0"], ["true", "false"]),
        ("BIT(1)", ["1", "0"], ["true", "false"]),
        ("DECIMAL(65,30)", ["19.99", "100"], ["19.99", "100.00"]),
        ("DECIMAL(50,0)", ["10", "-" + "9" * 38], ["10", "-" + "9" * 38]),
        ("DECIMAL(38,2) UNSIGNED", ["9" * 36, "0"], ["9" * 36 + ".00", "0.00"]),
        ("VARCHAR(9) COLLATE utf8mb4_bin", ["'né'", "''"], ["né", ""]),
        ("TIME(6)", ["'100:00:00.5'", "NULL"], ["100:00:00.5", ""]),
    ],
    "sqlite": [
        ("NUMERIC", ["9007199254740993", "1"], ["9007199254740993", "1"]),
        ("", ["0.1 + 0.2", "3"], ["0.30000000000000004", "3.0"]),
        ("INTEGER", ["1.5", "2"], ["1.5", "2.0"]),
        ("JSON", ["'{}'", "NULL"], ["{}", ""]),
        ("DATE", ["'2024-01-01 10:30'", "NULL"], ["2024-01-01 10:30:00", ""]),
        ("DATETIME", ["'2024-01-01 10:00:00+05:00'", "NULL"], ["2024-01-01 05:00:00+00", ""]),
        ("DATETIME", ["'2024-01-01 10:00:00.123456789'", "0"],
         ["2024-01-01 10:00:00.123456789", "1970-01-01 00:00:00"]),
    ],
}  # fmt: skip


def with_long_number(store):
    type, value = ROUNDED[store.kind]
    store.sql(f"CREATE TABLE t (id INT, v {type})", f"INSERT INTO t VALUES (1, {value})")
    return value


@only("postgres", "mariadb", "sqlite")
def test_each_type_is_read_exactly(store):
    if store.kind == "postgres":
        store.sql("CREATE DOMAIN amount numeric")
        store.sql("CREATE TYPE mood AS ENUM ('low', 'high')", "CREATE TYPE pair AS (a int, b text)")
    types, values, expected = zip(*COLUMNS[store.kind], strict=True)
    columns = ", ".join(f"c{number} {type}" for number, type in enumerate(types))
    rows = ", ".join(f"({', '.join(row)})" for row in zip(*values, strict=True))
    store.sql(f"CREATE TABLE t ({columns})", f"INSERT INTO t VALUES {rows}")
    assert read(store, "FROM t") == sorted(map("|".join, zip(*expected, strict=True)))


@only("postgres")
def test_prices_add_up_exactly(store):
    store.sql("CREATE TABLE t (price numeric)", "INSERT INTO t VALUES (0.1), (0.2), (19.99)")
    assert read(store, "SELECT sum(price) FROM t WHERE price < 1") == ["0.30"]


@only("postgres")
@pytest.mark.parametrize("home", ["duckdb", "postgres"])
def test_an_incremental_model_takes_prices_with_more_decimals_later(store, home):
    target = store if home == "postgres" else Store(home, store.project)
    store.sql("CREATE TABLE prices (id int, price numeric)")
    attach = f"ATTACH '{store.server.dsn}' AS shop (TYPE postgres, READ_ONLY)"
    prices = ["10", "19.9", "5.125"]
    for id, price in enumerate(prices):
        store.sql(f"INSERT INTO prices VALUES ({id}, {price})")
        target.build(f"FROM shop.prices WHERE id = {id}", unique_key=["id"], before_sql=attach)
    assert target.rows() == list(enumerate(map(Decimal, prices)))


@only("postgres")
def test_every_way_to_name_a_table(store):
    with_long_number(store)
    store.sql(
        'CREATE SCHEMA "Sales"',
        'CREATE TABLE "Sales"."T" AS SELECT 0.1 AS v',
        "CREATE VIEW on_server AS SELECT v FROM t",
    )
    dsn = store.server.dsn
    queries = [
        "SELECT v FROM t",
        "SELECT postgres_db.public.t.v FROM postgres_db.public.t",
        "SELECT public.t.v FROM postgres_db.t",
        "SELECT data.v FROM T data",
        "SELECT x.v FROM x: t",
        "SELECT b FROM t AS x(a, b)",
        "SELECT t.v FROM sales.t AS other, (t JOIN range(1) ON true)",
        "WITH t AS (FROM t) SELECT v FROM t WHERE v IS DISTINCT FROM id",
        "SELECT (SELECT max(v) FROM t) -- FROM nowhere\n",
        "SELECT v FROM (TABLE t)",
        "SELECT max FROM (SUMMARIZE t) WHERE column_name = 'v'",
        "PIVOT t ON id USING max(v)",
        "SELECT v FROM on_server",
        "SELECT v FROM postgres_query('postgres_db', 'SELECT * FROM t;')",
        f"SELECT v FROM postgres_scan('{dsn}', 'public', 't')",
    ]
    copies = [f"COPY ({query}) TO '{n}.csv' (HEADER false)" for n, query in enumerate(queries)]
    run(store, ";\n".join([*copies, f"COPY t (v) TO '{len(queries)}.csv' (HEADER false)"]))
    for number, query in enumerate([*queries, "COPY"]):
        assert (store.project.root / f"{number}.csv").read_text() == f"{LONG}\n", query


@only("postgres", "mariadb", "sqlite")
def test_a_read_behind_views_or_in_generated_sql(store):
    value = with_long_number(store)
    kind, _, location = store.connection.partition(":")
    attach = f"ATTACH '{location}' AS src (TYPE {kind.rstrip('3')}, READ_ONLY)"
    items = [
        item(title, load_before_sql=attach, load_sql=sql, **keys)
        for title, sql, keys in [
            ("staged", "CREATE VIEW staged(key, amount) AS FROM src.t", {}),
            ("mart", "CREATE VIEW mart AS SELECT amount FROM staged -- all", {}),
            ("copy", "CREATE TABLE copy AS WITH staged AS (SELECT 1) FROM mart", {}),
            (
                "made",
                "get_dyn_queries[writer]",
                {"blocks": generated("INSERT INTO copy FROM mart")["blocks"]},
            ),
        ]
    ]
    assert store.project.run(etl(*items)).exit_status == 0
    assert store.project.query("SELECT amount::VARCHAR FROM copy") == [(value,)] * 2


@only("sqlite")
def test_a_sqlite_view_and_a_file_that_is_not_attached(store):
    value = with_long_number(store)
    store.sql("CREATE VIEW seen AS SELECT v FROM t WHERE id > 0")
    assert read(store, "FROM seen") == [value]
    assert read(store, "SELECT v FROM sqlite_scan('w.db', 't')") == [value]
    assert read(store, "SELECT v FROM sqlite_scan('w.db', 't')", connection="duckdb:") == [value]


@only("sqlite")
def test_a_read_that_a_macro_hides_is_refused_only_if_it_would_change_a_value(store):
    with_long_number(store)
    macro = "CREATE TEMP MACRO everything() AS TABLE FROM t"
    assert read(store, "SELECT id FROM everything()", load_before_sql=macro) == ["1"]
    message = refusal(store, "COPY (FROM everything()) TO 'x.csv'", load_before_sql=macro)
    assert "read through a macro" in message


@only("postgres", "mariadb")
def test_a_number_too_long_for_duckdb_needs_a_cast(store):
    store.sql("CREATE TABLE t (id INT, v DECIMAL(60,0))", f"INSERT INTO t VALUES (1, {'7' * 50})")
    assert "write `v::VARCHAR`" in refusal(store, "COPY (SELECT max(v) FROM t) TO 'x.csv'")
    assert read(store, "SELECT v::VARCHAR FROM t") == ["7" * 50]
    assert read(store, "SELECT id FROM t") == ["1"]


@only("postgres")
def test_nan_and_infinity_need_a_cast(store):
    store.sql("CREATE TABLE t AS SELECT 'NaN'::numeric(10,2) AS a, 'Infinity'::numeric AS b")
    for column in "ab":
        assert f"`{column}::DOUBLE`" in refusal(store, f"COPY (SELECT {column} FROM t) TO 'x.csv'")
    assert read(store, "SELECT a::DOUBLE, CAST(t.b AS DOUBLE) FROM t") == ["nan|inf"]


@only("postgres")
def test_the_server_still_filters_the_rows(store):
    """The view fails on the row that the filters leave out."""
    store.sql(
        "CREATE TABLE t (id int, day date, kind text)",
        "INSERT INTO t VALUES (0, '2020-01-01', 'old'), (4, '2024-01-01', 'new')",
        "CREATE VIEW v AS SELECT *, (2 / id::numeric)::numeric(9,1) + 0 AS share FROM t",
    )
    filters = [
        "id > 0",
        "id IN (4, 9)",
        "day BETWEEN '2023-01-01' AND '2025-01-01'",
        "kind = 'new'",
    ]
    query = " UNION ALL ".join(f"SELECT share FROM v WHERE {each}" for each in filters)
    assert read(store, query) == ["0.5"] * len(filters)


@only("mariadb")
@pytest.mark.parametrize("other", ["0", "5"], ids=["scanned", "queried"])
def test_text_is_compared_by_duckdbs_rules(store, other):
    store.sql(
        "CREATE TABLE t (s VARCHAR(9), f FLOAT, n TINYINT(1))",
        f"INSERT INTO t VALUES ('a', 0.1, 0), ('A', 1, 0), ('a ', 1, 0), ('B', 1, {other})",
    )
    counts = [
        f"(SELECT count(n) FROM t WHERE {condition})"
        for condition in ("s = 'a'", "s <> 'a'", "s < 'a'", "f = 0.1::FLOAT")
    ]
    counts += ["(SELECT count(*) FROM (FROM t SELECT s GROUP BY s))"]
    counts += ["(SELECT s FROM t ORDER BY s LIMIT 1 OFFSET 1)"]
    assert read(store, f"SELECT {', '.join(counts)}") == ["1|3|2|1|4|B"]
    assert read(store, "SELECT s FROM t WHERE s = 'A'") == ["A"]
