"""A value that a step writes arrives exactly, or the step fails and names the column."""

from datetime import datetime
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from each_store import only
from runtime.stores.steps import generated, read, refusal, run
from support import examples, item

MOMENT = "2024-01-02 03:04:05.678901"
# A column's type and a value: the text that the store's client then shows, or None for a refusal.
CASES = {
    "postgres": [
        ("numeric", "12345678901234567.89", "12345678901234567.89"),
        ("numeric", "2::HUGEINT << 125", str(2**126)),
        ("numeric", "'-Infinity'::DOUBLE", "-Infinity"),
        ("numeric(10,2)", "'NaN'::DOUBLE", "NaN"),
        ("numeric(10,2)", "19.99::DOUBLE", "19.99"),
        ("numeric(10,2)", "1.005", None),
        ("numeric(50,2)", "1.005", None),
        ("numeric(5,-2)", "1200", "1200"),
        ("numeric(5,-2)", "1250", None),
        ("numeric[]", "[12345678901234567.89]", "{12345678901234567.89}"),
        ("cents", "1.005", None),
        ("money", "1.005", None),
        ("integer", "1.5", None),
        ("float8", "9007199254740993", None),
        ("timestamp", f"TIMESTAMP_NS '{MOMENT}234'", None),
        ("timestamp(0)", f"TIMESTAMP '{MOMENT}'", None),
        ("timestamp(3)[]", f"[TIMESTAMP '{MOMENT}']", None),
        ("timestamp", "'2024-01-02 03:04:05+02'", None),
        ("date", f"'{MOMENT}'", None),
        ("date", "TIMESTAMP '2024-01-02'", "2024-01-02"),
        ("time", "TIMETZ '10:00:00+05'", None),
        ("varchar(2)", "'a  '", None),
        ("interval day", "INTERVAL 25 HOUR", None),
        ("interval day", "INTERVAL 2 DAY", "2 days"),
        ("name", "repeat('a', 64)", None),
    ],
    "mariadb": [
        ("DECIMAL(50,10)", "12345678901234567890.0123456789", "12345678901234567890.0123456789"),
        ("DECIMAL(50,2)", "1.005", None),
        ("TINYINT(1)", "5", "5"),
        ("TINYINT(1)", "true", "1"),
        ("DATETIME", f"TIMESTAMP '{MOMENT}'", None),
        ("DATETIME(6)", f"TIMESTAMP '{MOMENT}'", MOMENT),
        ("TIME", "TIME '10:00:00.5'", None),
        ("DOUBLE", "'NaN'::DOUBLE", None),
        ("DOUBLE", "0.1::DOUBLE + 0.2", "0.30000000000000004"),
        ("DOUBLE(6,2)", "1.005::DOUBLE", None),
        ("VARCHAR(2)", "'a  '", None),
        ("CHAR(4)", "'a '", None),
        ("BINARY(3)", "'a'::BLOB", None),
        ("ENUM('a', 'it''s')", "'A'", None),
        ("ENUM('a', 'it''s')", "'it''s'", "it's"),
        ("TEXT", "'a\\b''€'", "a\\b'€"),
    ],
    "sqlite": [
        ("REAL", "19.99", "19.99"),
        ("REAL", "12345678901234567.89", None),
        ("REAL", "'NaN'::DOUBLE", None),
        ("INTEGER", "1.5", None),
        ("TEXT", "12345678901234567.89", "12345678901234567.89"),
        ("DATE", f"TIMESTAMP '{MOMENT}'", None),
        ("", "1", None),
        ("STRING", "'007'", None),
        ("UUID", "'1e5'", None),
        ("STRING", "'7'", "7"),
    ],
    "ducklake": [
        ("HUGEINT", "9007199254740993", None),
        ("HUGEINT", "5", "5"),
        ("INTERVAL", "INTERVAL '1.000001 s'", None),
        ("TIMETZ", "TIMETZ '10:00:00+05'", None),
        ("DECIMAL(9,2)", "1.005", None),
    ],
}
other_stores = only("postgres", "mariadb", "sqlite", "ducklake")


def as_text(store, table, column="v"):
    type = "CHAR" if store.kind == "mariadb" else "TEXT"
    return [text for (text,) in store.sql(f"SELECT CAST({column} AS {type}) FROM {table}")]


@other_stores
@pytest.mark.parametrize(
    "write", ["INSERT INTO {t} SELECT {value}", "UPDATE {t} SET v = {value}"], ids=["add", "set"]
)
def test_a_value_arrives_exactly_or_is_refused(store, write):
    cases = {f"t{number}": case for number, case in enumerate(CASES[store.kind])}
    setup = ["CREATE DOMAIN cents numeric(9,2)"] * (store.kind == "postgres")
    setup += [f"CREATE TABLE {t} (v {type})" for t, (type, _, _) in cases.items()]
    is_update = write.startswith("UPDATE")
    store.sql(*setup, *(f"INSERT INTO {t} VALUES (NULL)" for t in cases if is_update))
    nodes = store.run(*(item(t, load_sql=write.format(t=t, value=c[1])) for t, c in cases.items()))
    for table, (type, value, expected) in cases.items():
        message = nodes[table].message
        if expected is None:
            assert "the column v " in message, (type, value, message)
            assert not any(as_text(store, table))
        else:
            assert as_text(store, table) == [expected], (type, value, message)


@other_stores
def test_a_new_table_keeps_sums_and_decimals_as_numbers(store):
    rows = "(VALUES (9, 9.5), (9007199254740993, 100.25)) AS v(n, price), range(20)"
    query = (
        f"SELECT sum(n) AS n, price, TIMESTAMP '{MOMENT}' AS seen FROM {rows} GROUP BY range, price"
    )
    assert run(store, f"CREATE TABLE t AS {query}").rows == 40
    [(least, most, price, seen)] = store.sql("SELECT min(n), max(n), max(price), max(seen) FROM t")
    assert (least, most, price, str(seen)) == (9, 9007199254740993, 100.25, MOMENT)


@other_stores
def test_declared_numbers_are_numbers_too(store):
    run(
        store,
        "CREATE TABLE t (n HUGEINT NOT NULL, note TEXT);"
        "ALTER TABLE t ADD COLUMN price DECIMAL(9, 2);"
        "INSERT INTO t SELECT 9007199254740993, 'x', 9.5 FROM range(20);"
        "INSERT INTO t VALUES (10, 'y', 100.25)",
    )
    assert store.sql("SELECT max(n), max(price) FROM t") == [(9007199254740993, 100.25)]


@other_stores
def test_a_replacement_that_fails_keeps_the_old_table(store):
    run(store, "CREATE TABLE t AS SELECT 1 AS v")
    too_long = (
        "CREATE OR REPLACE TABLE t AS SELECT (2::HUGEINT << 125) - 1 + (2::HUGEINT << 125) AS v"
    )
    assert "the column v " in refusal(store, too_long)
    assert "exists" in refusal(store, "CREATE TABLE t AS SELECT 2 AS v")
    run(
        store,
        "CREATE TABLE IF NOT EXISTS t AS SELECT 2 AS v;"
        "CREATE TABLE IF NOT EXISTS u (w) AS SELECT v + 1 FROM t;"
        "UPDATE u SET w = w + 1",
    )
    assert store.sql("SELECT v, w FROM t, u") == [(1, 3)]


@only("mariadb")
def test_a_table_can_be_replaced_by_its_own_rows(store):
    store.sql("CREATE TABLE t AS SELECT 1 AS v")
    run(store, "CREATE OR REPLACE TABLE t AS SELECT v + 1 AS v FROM t")
    assert (store.rows("t"), store.sql("SHOW TABLES")) == ([(2,)], [("t",)])


@only("sqlite")
def test_each_cell_of_a_values_list_keeps_its_own_value(store):
    store.sql("CREATE TABLE t (n INTEGER, seen DATETIME, note TEXT)")
    rows = f"(9007199254740993, '{MOMENT}', 1.5), (1e0, DATE '2024-01-01', 2.25), (NULL, NULL, 'x')"
    assert run(store, f"INSERT INTO t VALUES {rows}").rows == 3
    assert store.sql("SELECT * FROM t") == [
        (9007199254740993, MOMENT, "1.5"), (1, "2024-01-01 00:00:00", "2.25"), (None, None, "x"),
    ]  # fmt: skip


@only("postgres")
def test_the_forms_of_an_insert(store):
    store.sql("CREATE TABLE t (id serial, v numeric DEFAULT 7, note text)")
    store.project.write("rows.csv", "note,v\nfile,12345678901234567.89\n")
    run(
        store,
        "INSERT INTO t (v, note) VALUES (1.5, 1.5), (DEFAULT, 'default'), (0.125, 2.25);"
        "WITH w AS (SELECT 'named' AS NOTE, 2.50 AS v) INSERT INTO t BY NAME FROM w;"
        "INSERT INTO t (note) SELECT NULL;"
        "INSERT INTO t (note, v) (SELECT 'self', max(v) + 0.001 FROM t);"
        "COPY t (note, v) FROM 'rows.csv' (HEADER)",
    )
    run(store, **generated("INSERT INTO t (v) SELECT 9007199254740993"))
    assert store.sql("SELECT v::text, note FROM t ORDER BY id") == [
        ("1.5", "1.5"), ("7", "default"), ("0.125", "2.25"), ("2.50", "named"), ("7", None),
        ("7.001", "self"), ("12345678901234567.89", "file"), ("9007199254740993", None),
    ]  # fmt: skip


@only("postgres")
def test_a_duckdb_table_does_not_round_what_another_store_gave(store):
    store.sql("CREATE TABLE t AS SELECT 1.005 AS price")
    store.project.query("CREATE TABLE kept AS SELECT 1.00::DECIMAL(9,2) AS price")
    attach = f"ATTACH '{store.server.dsn}' AS pg (TYPE postgres)"
    keys = {"connection": "duckdb:w.duckdb", "load_before_sql": attach}
    for sql in ("INSERT INTO kept FROM pg.t", "UPDATE kept SET price = t.price FROM pg.t"):
        assert "write `price::DECIMAL(9,2)`" in refusal(store, sql, **keys)
    run(store, "INSERT INTO kept SELECT price::DECIMAL(9,2) FROM pg.t", **keys)
    assert store.project.query("FROM kept") == [(Decimal("1.00"),), (Decimal("1.01"),)]


@only("mariadb")
def test_an_instant_is_kept_whatever_the_servers_zone_and_mode(store):
    store.sql("CREATE TABLE t (v TIMESTAMP NULL, small MEDIUMINT)")
    store.sql("SET GLOBAL time_zone = '+05:00', GLOBAL sql_mode = ''")
    try:
        run(store, "INSERT INTO t (v) SELECT TIMESTAMPTZ '1970-01-02 02:00:00+02'")
        assert store.sql("SELECT unix_timestamp(v) FROM t") == [(86400,)]
        assert read(store, "SELECT v FROM t") == [str(datetime(1970, 1, 2))]
        assert "small" in refusal(store, "INSERT INTO t (small) SELECT 100000000")
    finally:
        store.sql("SET GLOBAL time_zone = DEFAULT, GLOBAL sql_mode = DEFAULT")


NUMBER_COLUMNS = {
    "postgres": ["numeric", "numeric(10,2)", "numeric(45,5)", "numeric(9,-2)", "bigint", "float8"],
    "mariadb": ["DECIMAL(10,2)", "DECIMAL(45,5)", "BIGINT", "TINYINT(1)", "DOUBLE"],
    "sqlite": ["INTEGER", "REAL", "NUMERIC", "DECIMAL(9,2)"],
    "ducklake": ["HUGEINT", "DECIMAL(10,2)", "BIGINT", "DOUBLE"],
}


@st.composite
def numbers(draw):
    """A number, and SQL for it in a type that holds it."""
    digits = draw(
        st.integers(-99, 99) | st.integers(-(10**15), 10**15) | st.integers(-(10**30), 10**30)
    )
    scale = draw(st.integers(0, 7))
    text = f"{Decimal(f'{digits}E-{scale}'):f}"
    types = [f"DECIMAL(38,{scale})", "VARCHAR"] + ["HUGEINT"] * (scale == 0)
    types += ["DOUBLE"] * (abs(digits) < 10**15)
    return Fraction(text), f"'{text}'::{draw(st.sampled_from(types))}"


@other_stores
@settings(examples(3), suppress_health_check=list(HealthCheck), deadline=None)
@given(data=st.data())
def test_any_number_in_any_column(store, data):
    column = st.sampled_from(NUMBER_COLUMNS[store.kind])
    drawn = data.draw(st.lists(st.tuples(column, numbers()), min_size=8, max_size=8))
    cases = {f"t{number}": case for number, case in enumerate(drawn)}
    for table, (type, _) in cases.items():
        store.sql(f"DROP TABLE IF EXISTS {table}", f"CREATE TABLE {table} (v {type})")
    # A lake keeps up to ten rows in its catalog, and more in Parquet.
    write = (
        "INSERT INTO {t} SELECT {sql} FROM range(11); COPY (SELECT max(v) FROM {t}) TO '{t}.csv'"
    )
    nodes = store.run(*(item(t, load_sql=write.format(t=t, sql=c[1][1])) for t, c in cases.items()))
    for table, (type, (number, sql)) in cases.items():
        stored = {value for (value,) in store.sql(f"SELECT v FROM {table}")}
        if nodes[table].status == "ok":
            [value] = stored
            read_back = (store.project.root / f"{table}.csv").read_text().split()[1]
            # A float stands for the shortest decimal that prints it, or for its own exact value.
            assert number in (Fraction(str(value)), Fraction(value)), (type, sql)
            assert Fraction(read_back) == Fraction(str(value)), (type, sql)
        else:
            assert not stored
            assert type != "numeric", nodes[table].message
