"""What a store or its connector would change without an error fails the step."""

from each_store import every_store, only
from runtime.stores.steps import read, refusal


@every_store
def test_text_is_not_respelt_by_a_column_that_began_as_null(store):
    store.build("SELECT 1 AS id, NULL AS code")
    for keys in ({}, {"unique_key": "id"}):
        assert "007" in store.attempt("SELECT 2 AS id, '007' AS code", **keys)
    store.build("FROM (VALUES (2, '7'), (3, NULL)) AS v(id, code)")
    assert store.rows() == [(1, None), (2, 7), (3, None)]


@only("postgres", "mariadb")
def test_a_model_leaves_a_table_whose_name_differs_in_case(store):
    other = '"M"' if store.kind == "postgres" else "M"
    store.sql(f"CREATE TABLE {other} AS SELECT 1 AS v")
    for kind in ("table", "incremental", "view"):
        assert "`table: M`" in store.attempt("SELECT 2 AS v", kind)
    assert store.rows(other) == [(1,)]
    store.build("SELECT 2 AS v", "table", table="M")
    assert store.rows(other) == [(2,)]


@only("postgres")
def test_a_timestamp_past_duckdbs_last_needs_a_cast(store):
    late, last = "294276-01-01 00:00:00", "294247-01-10 04:00:54.775806"
    store.sql(
        "CREATE TABLE t (v timestamp, z timestamptz, a timestamp[], fits timestamp)",
        f"INSERT INTO t VALUES ('{late}', '{late}', ARRAY['{late}'::timestamp], '{last}')",
        "INSERT INTO t (fits) VALUES ('infinity')",
    )
    for column in "vza":
        assert f"{column}::VARCHAR" in refusal(
            store, f"CREATE TEMP TABLE c AS SELECT {column} FROM t"
        )
    assert read(store, "SELECT v::VARCHAR, fits FROM t") == [f"{late}|{last}", "|infinity"]
