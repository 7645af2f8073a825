"""What a store or its connector would change without an error fails the step."""

import pytest

from each_store import every_store, only
from runtime.stores.steps import read, refusal


def skipping(store):
    """The action of a trigger that skips the row."""
    if store.kind == "sqlite":
        return "BEGIN SELECT RAISE(IGNORE); END"
    store.sql("CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'")
    return "EXECUTE FUNCTION f()"


@every_store
def test_text_is_not_respelt_by_a_column_that_began_as_null(store):
    store.build("SELECT 1 AS id, NULL::INTEGER AS code")
    for keys in ({}, {"unique_key": "id"}):
        assert "007" in store.attempt("SELECT 2 AS id, '007' AS code", **keys)
    store.build("FROM (VALUES (2, '7'), (3, NULL)) AS v(id, code)", unique_key="id")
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


@only("sqlite")
@pytest.mark.parametrize("action", ["REPLACE", "IGNORE"])
def test_a_conflict_clause_drops_no_row(store, action):
    store.sql(f"CREATE TABLE m (id INT, v INT UNIQUE ON CONFLICT {action})")
    assert "1 rows instead of 3" in store.attempt("SELECT unnest([1, 2, 3]) AS id, 0 AS v", "table")
    store.build("SELECT range AS id, range AS v FROM range(2)")
    for id in (1, 2):  # an update, and an insert
        assert "ON CONFLICT" in store.attempt(f"SELECT {id} AS id, 0 AS v", unique_key="id")
    assert store.rows() == [(0, 0), (1, 1)]


@only("sqlite", "postgres")
def test_a_trigger_skips_only_rows_that_would_not_change(store):
    store.sql("CREATE TABLE m (id INT, v INT)", "INSERT INTO m VALUES (1, 1), (2, 2)")
    skip = skipping(store)
    skipped = {"INSERT": "new.v < 0", "UPDATE": "new.v IN (-1, old.v)", "DELETE": "old.id = 1"}
    for verb, when in skipped.items():
        store.sql(f"CREATE TRIGGER on_{verb} BEFORE {verb} ON m FOR EACH ROW WHEN ({when}) {skip}")
    store.build("FROM (VALUES (1, 1), (2, 5), (3, 3)) AS r(id, v)", unique_key="id")
    for id in (1, 4):
        assert "the trigger" in store.attempt(f"SELECT {id} AS id, -1 AS v", unique_key="id")
    assert "the trigger" in store.attempt("SELECT 9 AS id, 9 AS v", "table")
    assert store.rows() == [(1, 1), (2, 5), (3, 3)]


@only("postgres")
def test_a_rule_drops_no_row(store):
    store.sql("CREATE TABLE m (v INT)", "INSERT INTO m VALUES (1)")
    store.sql("CREATE RULE frozen AS ON INSERT TO m DO INSTEAD NOTHING")
    assert "the rule frozen" in store.attempt("SELECT 2 AS v", unique_key="v")


@only("sqlite", "mariadb")
def test_a_null_is_not_numbered(store):
    numbered = "AUTO_INCREMENT" if store.kind == "mariadb" else ""
    store.sql(f"CREATE TABLE m (id INTEGER PRIMARY KEY {numbered}, v INT)")
    assert "replace a NULL" in store.attempt("SELECT NULL::INT AS id, 5 AS v", "table")
    store.build("SELECT 5 AS v", "table")
    assert store.rows() == [(1, 5)]


@only("sqlite", "postgres")
def test_a_trigger_skips_no_version_of_a_snapshot(store):
    def snapshot(rows):
        return store.attempt(f"FROM (VALUES {rows}) AS r(id, v)", "snapshot", unique_key="id")

    assert not snapshot("(1, 1), (2, 2), (3, 3)")
    skip = skipping(store)
    for verb, when in {"INSERT": "new.v < 0", "UPDATE": "old.id = 1"}.items():
        store.sql(f"CREATE TRIGGER on_{verb} BEFORE {verb} ON m FOR EACH ROW WHEN ({when}) {skip}")
    assert not snapshot("(1, 1), (2, 5)")
    for rows in ("(2, 5)", "(1, 1), (2, -1)"):
        assert "the trigger" in snapshot(rows)
    current = store.sql("SELECT id, v FROM m WHERE valid_to IS NULL ORDER BY id")
    assert current == [(1, 1), (2, 5)]
