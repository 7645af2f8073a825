"""Statements that reach a store's values in a roundabout way keep them exact too, or fail."""

import duckdb
import pytest

from each_store import only
from runtime.stores.steps import read, refusal, run

LONG = "12345678901234567.89"


@only("postgres", "mariadb")
def test_a_table_is_never_taken_for_one_whose_name_differs_in_case(store):
    upper = '"M"' if store.kind == "postgres" else "M"
    for name, value in ((upper, 1), ("m", 2)):
        store.sql(f"CREATE TABLE {name} (v INT)", f"INSERT INTO {name} VALUES ({value})")
    for sql in (
        'DELETE FROM "M"',
        'DROP TABLE "M"',
        'CREATE OR REPLACE TABLE "M" AS SELECT 3',
    ):
        assert "cannot tell the tables" in refusal(store, sql)
    assert "cannot tell the tables" in store.attempt("SELECT 3 AS v")
    assert (store.rows(upper), store.rows("m")) == ([(1,)], [(2,)])


@only("sqlite", "mariadb")
def test_a_column_is_not_added_without_its_default(store):
    store.sql("CREATE TABLE t (v INT)", "INSERT INTO t VALUES (1)")
    assert "without its DEFAULT" in refusal(store, "ALTER TABLE t ADD COLUMN w INT DEFAULT 4")
    run(store, "ALTER TABLE t ADD COLUMN w INT DEFAULT NULL")
    assert store.rows("t") == [(1, None)]


@only("ducklake")
def test_a_new_type_must_hold_the_stored_values(store):
    store.sql("CREATE TABLE t AS SELECT 9007199254740993 AS v, 1 AS w")
    assert "the column v " in refusal(store, "ALTER TABLE t ALTER v TYPE DOUBLE")
    run(store, "ALTER TABLE t ALTER COLUMN w SET DATA TYPE DOUBLE")
    assert store.rows("t") == [(9007199254740993, 1.0)]


@only("postgres", "sqlite")
@pytest.mark.parametrize(("value", "is_kept"), [("19.5", True), ("9007199254740993", False)])
def test_a_copy_of_a_database_is_exact_or_refused(store, value, is_kept):
    store.sql("CREATE TABLE t (v NUMERIC)", f"INSERT INTO t VALUES ({value})")
    driver, _, location = store.connection.partition(":")
    keys = {
        "connection": "duckdb:copy.duckdb",
        "load_before_sql": f"ATTACH '{location}' AS s (TYPE {driver.removesuffix('3')})",
    }
    if not is_kept:
        assert "the column v " in refusal(store, 'COPY FROM DATABASE s TO "copy"', **keys)
        return
    run(store, 'COPY FROM DATABASE s TO "copy"', **keys)
    with duckdb.connect(store.project.root / "copy.duckdb") as copy:
        schema = "public" if store.kind == "postgres" else "main"
        assert copy.sql(f"FROM {schema}.t").fetchall() == [(19.5,)]


@only("sqlite")
def test_statements_that_cannot_be_checked_are_refused(store):
    store.sql("CREATE TABLE t (v INT)")
    insert = "INSERT INTO t SELECT 1.5"
    assert "prepared" in refusal(store, f"PREPARE p AS {insert}; EXECUTE p")
    assert "unchecked" in refusal(store, f"EXPLAIN ANALYZE {insert}")
    with duckdb.connect() as other:
        other.execute(f"CREATE TABLE u AS SELECT 1; EXPORT DATABASE '{store.project.root}/dump'")
    assert "COPY FROM DATABASE" in refusal(store, "IMPORT DATABASE 'dump'")
    assert store.rows("t") == []


@only("postgres")
def test_dates_in_a_loaded_file_are_exact_or_refused(store):
    store.sql("CREATE TABLE t (v DATE)")
    for text, options in (("2024-01-31", ""), ("31/01/2024", ", DATEFORMAT '%d/%m/%Y'")):
        (store.project.root / "in.csv").write_text(f"{text}\n")
        run(store, f"COPY t FROM 'in.csv' (HEADER false{options})")
    (store.project.root / "in.csv").write_text("2024-01-31 10:00:00\n")
    assert "the column v " in refusal(store, "COPY t FROM 'in.csv' (HEADER false)")
    assert [str(day) for (day,) in store.rows("t")] == ["2024-01-31"] * 2


@only("sqlite")
def test_sqlites_own_query_keeps_every_digit(store):
    store.sql("CREATE TABLE t (v REAL, s TEXT)", "INSERT INTO t VALUES (.1 + .2, 'r1'), (1, NULL)")
    query = "FROM sqlite_query(current_database(), 'SELECT * FROM t ORDER BY v; -- all')"
    assert read(store, query) == ["0.30000000000000004|r1", "1.0|"]


@only("mariadb")
def test_mysqls_own_query_is_exact_or_refused(store):
    store.sql("CREATE TABLE t (v DECIMAL(50,2), w DOUBLE)", f"INSERT INTO t VALUES ({LONG}, 0.1)")
    query = "FROM mysql_query(current_database(), 'SELECT {} FROM t')"
    assert read(store, query.format("w, CAST(v AS CHAR) AS v")) == [f"0.1|{LONG}"]
    assert "CAST(`v` AS CHAR)" in refusal(store, f"COPY ({query.format('v')}) TO 'out.csv'")


@only("sqlite")
def test_a_view_that_an_earlier_run_stored_reads_exactly(store):
    store.sql("CREATE TABLE t (v NUMERIC)", "INSERT INTO t VALUES (9007199254740993)")
    file = {"connection": "duckdb:views.duckdb"}
    run(store, "CREATE VIEW seen AS FROM sqlite_scan('w.db', 't')", **file)
    assert read(store, "FROM seen", load_before_sql="LOAD sqlite", **file) == ["9007199254740993"]


@only("mariadb", "sqlite")
def test_what_is_no_date_is_not_read_as_one(store):
    value = "0000-00-00" if store.kind == "mariadb" else "2459000.5"
    store.sql("CREATE TABLE t (v DATE)", f"INSERT INTO t VALUES ('{value}')")
    assert "v::VARCHAR" in refusal(store, "COPY t TO 'out.csv'")
    assert read(store, "SELECT v::VARCHAR, TRY_CAST(v AS DATE) FROM t") == [f"{value}|"]


@only("mariadb")
def test_a_key_of_zero_stays_zero(store):
    store.sql("CREATE TABLE t (v INT PRIMARY KEY AUTO_INCREMENT)")
    run(store, "INSERT INTO t SELECT 0")
    assert store.rows("t") == [(0,)]
