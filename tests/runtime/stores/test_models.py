"""Managed models give the same table on every kind of store."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from each_store import every_store, model, only
from support import etl


@every_store
def test_a_model_changes_between_table_view_and_incremental(store):
    for value, kind in enumerate(["table", "view", "view", "table", "view", "incremental"]):
        store.build(f"SELECT {value} AS v", kind)
        assert store.rows() == [(value,)]


@every_store
def test_a_table_and_a_view_are_rebuilt_under_the_views_that_read_them(store):
    for value in (1, 2):
        nodes = store.run(
            model("t", f"SELECT {value} AS v" + ", 0 AS added" * (value - 1)),
            model("near", f"SELECT v, {value} AS w FROM ${{ref('t')}}", "view"),
            model("far", "SELECT v + w AS total FROM ${ref('near')}", "view"),
        )
        assert [node.message for node in nodes.values()] == ["", "", ""]
        assert store.rows("far") == [(2 * value,)]


@every_store
def test_a_rebuild_takes_the_querys_columns_in_their_order(store):
    store.build("SELECT 1 AS a, 2 AS b, 3 AS gone", "table")
    store.build("SELECT 'x' AS b, 5 AS new, 4 AS a", "table")
    assert store.rows() == [("x", 5, 4)]


@only("duckdb", "postgres", "mariadb")
def test_a_schema_is_created_once(store):
    for value in (1, 2):
        store.build(f"SELECT {value} AS v", schema="mart_of_models")
    assert store.rows("mart_of_models.m") == [(1,), (2,)]


@every_store
def test_a_failed_assertion_leaves_the_old_table(store):
    positive = {"assertions": {"row_conditions": ["m.v > 0 -- always"]}}
    assert "-7" in store.attempt("SELECT -7 AS v", "table", **positive)
    store.build("SELECT 1 AS v", **positive)
    changed = "SELECT -7 AS v, 2 AS w"
    for query, kind, keys in [
        (changed, "table", {}),
        (changed, "table", {"post_operations": "DELETE FROM m WHERE v = 9"}),
        (changed, "view", {}),
        (changed, "incremental", {"on_schema_change": "extend", "pre_operations": "DELETE FROM m"}),
    ]:
        assert "-7" in store.attempt(query, kind, **positive, **keys)
        assert store.rows() == [(1,)]


@every_store
def test_schema_changes(store):
    store.build("SELECT 1 AS a, 'x' AS b")
    assert "new column `it's`" in store.attempt("""SELECT 2 AS a, 'y' AS b, 3 AS "it's" """)
    assert "no longer has the column `b`" in store.attempt("SELECT 2 AS a")
    assert "2.5" in store.attempt("SELECT 2.5::DOUBLE AS a, 'y' AS b")
    store.build("SELECT 'y' AS B, 2 AS a")
    store.build("SELECT 2 AS a, 3 AS c", on_schema_change="ignore", unique_key="a")
    assert store.rows() == [(1, "x"), (2, None)]
    store.build(
        """SELECT 1 AS a, 'z' AS b, 3 AS "c d" """, on_schema_change="extend", unique_key="a"
    )
    assert store.rows() == [(1, "z", 3), (2, None, None)]


@every_store
def test_keys_are_compared_in_the_stored_type(store):
    store.build("FROM (VALUES ('007', 'bond'), ('7', 'old')) r(id, v)", unique_key="id")
    store.build("SELECT 7 AS id, 'new' AS v", unique_key="id")
    assert store.rows() == [("007", "bond"), ("7", "new")]


@only("sqlite", "mariadb")
def test_keys_that_the_store_takes_for_one_are_refused(store):
    blind = "NOCASE" if store.kind == "sqlite" else "utf8mb4_general_ci"
    store.sql(f"CREATE TABLE m (id TEXT COLLATE {blind})", "INSERT INTO m VALUES ('b')")
    assert "repeat" in store.attempt("SELECT unnest(['a', 'A']) AS id", unique_key="id")
    assert store.rows() == [("b",)]


@every_store
def test_a_key_that_was_stored_twice_is_left_once(store):
    store.build("SELECT unnest([1, 1, 2, 2]) AS id, 'old' AS v")
    store.build("SELECT 1 AS id, 'new' AS v", unique_key="id")
    assert store.rows() == [(1, "new"), (2, "old"), (2, "old")]


@every_store
def test_keys_and_partitions_may_be_expressions(store):
    for day, name in [("2024-01-05", "a"), ("2024-02-05", "b"), ("2024-01-09", "c")]:
        query = f"SELECT DATE '{day}' AS day, '{name}' AS name"
        store.build(query, partition_by="date_trunc('month', day)")
    assert store.sql("SELECT name FROM m ORDER BY 1") == [("b",), ("c",)]
    store.build("SELECT DATE '2020-01-01' AS day, 'B' AS name", unique_key="lower(name)")
    assert sorted(store.sql("SELECT name FROM m")) == [("B",), ("c",)]


@every_store
def test_an_incremental_table_with_no_rows_is_built_whole(store):
    newer = "${when(incremental(), `WHERE n > (SELECT max(n) FROM ${self()})`)}"
    store.build(f"FROM (SELECT '' AS n LIMIT 0) {newer}")
    store.build(f"FROM (SELECT 9 AS n) {newer}")
    store.build(f"FROM (SELECT unnest([9, 100]) AS n) {newer}")
    assert store.sql("SELECT n FROM m ORDER BY n") == [(9,), (100,)]


@only("duckdb", "mariadb")
def test_protected_history_survives_every_change_of_kind(store):
    store.build("SELECT 1 AS v", protected=True)
    assert "protected" in store.attempt("SELECT 2 AS v", "view", protected=True)
    table = model("m", "SELECT 2 AS v", protected=True)
    assert "E501" in store.project.codes(etl(table, connection=store.connection))
    store.build("SELECT 3 AS v", protected=True, full_refresh=True)
    assert store.rows() == [(1,), (3,)]


@only("postgres")
def test_a_partitioned_table_loses_only_the_rows_that_are_replaced(store):
    store.sql(
        "CREATE TABLE m (id int, y int, v text) PARTITION BY LIST (y)",
        "CREATE TABLE m24 PARTITION OF m FOR VALUES IN (2024)",
        "CREATE TABLE m25 PARTITION OF m FOR VALUES IN (2025)",
        "INSERT INTO m VALUES (1, 2024, 'a'), (2, 2024, 'b'), (3, 2025, 'c'), (4, 2025, 'd')",
    )
    store.build("SELECT 1 AS id, 2025 AS y, 'moved' AS v", unique_key="id")
    store.build("SELECT 5 AS id, 2024 AS y, 'e' AS v", partition_by="y")
    assert store.sql("SELECT id, v FROM m25 ORDER BY 1") == [(1, "moved"), (3, "c"), (4, "d")]
    store.build("SELECT 6 AS id, 2024 AS y, 'f' AS v", "table")
    assert store.rows() == store.rows("m24") == [(6, 2024, "f")]


@only("sqlite")
def test_a_column_may_be_named_rowid(store):
    store.build("SELECT unnest([1, 2]) AS id, 5 AS rowid", unique_key="id")
    store.build("SELECT 1 AS id, 6 AS rowid", unique_key="id")
    assert store.rows() == [(1, 6), (2, 5)]


@only("postgres")
def test_a_name_that_would_be_cut_is_refused(store):
    assert "63 bytes" in store.attempt(f"SELECT 1 AS {'é' * 32}", "table")
    hand_written = etl(connection=store.connection, a=f"CREATE TABLE {'é' * 32} AS SELECT 1")
    *_, fault = store.project.diagnostics(hand_written)
    assert (fault.code, f"`{'é' * 31}`" in fault.help) == ("E510", True)


def run_twice_at_once(project):
    def run(folder):
        (project.root / folder).mkdir()
        done = project.command("etlx-exec", "plan.json", "-C", folder)
        assert done.returncode == 0, done.stderr

    with ThreadPoolExecutor() as pool:
        list(pool.map(run, "ab"))


@only("postgres", "mariadb")
def test_overlapping_runs_never_leave_a_key_twice(store):
    """Each run's insert lasts until the other run has had time to start its own."""
    store.build("SELECT 0 AS id", unique_key="id")
    if store.kind == "postgres":
        sleep = "'BEGIN PERFORM pg_sleep(1); RETURN new; END'"
        store.sql(f"CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS {sleep}")
    action = "EXECUTE FUNCTION slow()" if store.kind == "postgres" else "DO SLEEP(1)"
    store.sql(f"CREATE TRIGGER slow BEFORE INSERT ON m FOR EACH ROW {action}")
    query = model("m", "SELECT 1 AS id", "incremental", unique_key="id")
    store.project.compile(etl(query, connection=store.connection))
    run_twice_at_once(store.project)
    assert store.rows() == [(0,), (1,)]


@only("duckdb", "postgres")
def test_a_hook_may_hold_the_model_in_its_transaction(store):
    hooks = {"before_sql": "BEGIN", "after_sql": "COMMIT", "unique_key": "id"}
    for value in (1, 2):
        store.build(f"SELECT 1 AS id, {value} AS v", **hooks)
    assert store.rows() == [(1, 2)]


@every_store
def test_models_are_cleaned_and_dropped(store):
    store.run(model("m", "SELECT 1 AS a"), model("v", "FROM ${ref('m')}", "view"))
    assert store.project.run(clean=True, only="m").exit_status == 0
    assert store.rows("v") == []
    assert store.project.run(drop=True, all_items=True).exit_status == 0
    store.sql("CREATE TABLE m (a INT)", "CREATE TABLE v (a INT)")


@every_store
def test_a_table_that_the_connector_created_goes_on_loading(store):
    """The first release built its tables so, with the connector's choice of types."""

    def row(id, total):
        return (
            f"SELECT {id} AS id, DATE '2024-01-0{id}' AS day, {total}::HUGEINT AS total,"
            f" {id}.50::DECIMAL(9, 2) AS price, 'né' AS name"
        )

    store.connector(f"CREATE TABLE m AS {row(1, 9)} UNION ALL {row(2, 9)}")
    [first, second] = store.rows()
    store.build(f"{row(2, 100)} UNION ALL {row(3, 5)}", unique_key=["day", "price"])
    kept, changed, added = store.rows()
    assert (kept, changed[:2], changed[3:], added[0]) == (first, second[:2], second[3:], 3)
    assert float(changed[2]) == 100


@pytest.mark.extension
@pytest.mark.extra
def test_overlapping_runs_on_a_lake_never_leave_a_key_twice(project, postgres):
    """Each run waits inside its transaction, for long enough that the other begins too."""
    lake = f"ATTACH 'ducklake:postgres:{postgres.dsn}' AS lake (DATA_PATH '{project.root}/lake/')"
    keys = {
        "unique_key": "id",
        "post_operations": "${when(incremental(), 'SELECT sleep_ms(1500)', 'SELECT 1')}",
    }
    project.run(etl(model("m", "SELECT 0 AS id", "incremental", **keys), connection=lake))
    project.compile(etl(model("m", "SELECT 1 AS id", "incremental", **keys), connection=lake))
    run_twice_at_once(project)
    project.run(etl(copy="COPY (FROM m ORDER BY id) TO 'ids.csv'", connection=lake))
    assert (project.root / "ids.csv").read_text().split() == ["id", "0", "1"]
