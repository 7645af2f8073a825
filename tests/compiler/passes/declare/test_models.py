"""Managed models, on every kind of store."""

import random

import duckdb
import pytest

from servers import postgres, postgres_server  # noqa: F401
from support import etl, item, section


@pytest.fixture(
    params=[
        "duckdb",
        pytest.param("sqlite", marks=pytest.mark.extension),
        pytest.param("ducklake", marks=pytest.mark.extension),
        pytest.param("postgres", marks=[pytest.mark.extension, pytest.mark.extra]),
    ]
)
def store(request, project):
    if request.param == "postgres":
        return Store(project, f"postgres:{request.getfixturevalue('postgres').dsn}")
    connections = {
        "duckdb": "duckdb:w.duckdb",
        "sqlite": "sqlite3:w.db",
        "ducklake": "ATTACH 'ducklake:w.ducklake' AS lake (DATA_PATH 'lake/')",
    }
    return Store(project, connections[request.param])


class Store:
    def __init__(self, project, connection):
        self.project, self.connection = project, connection

    def build(self, query, kind="incremental", *, full_refresh=False, **keys):
        text = etl(item("m", materialize=kind, query=query, **keys), connection=self.connection)
        return self.project.run(text, full_refresh=full_refresh).nodes["S.m"]

    def rows(self, table="m"):
        """As text, since stores differ in their types."""
        copy = f"COPY (SELECT COLUMNS(*)::VARCHAR FROM {table}) TO 'rows.parquet'"
        result = self.project.run(etl(read=copy, connection=self.connection))
        assert result.exit_status == 0, result.nodes["S.read"].message
        return duckdb.sql(f"FROM '{self.project.root}/rows.parquet' ORDER BY ALL").fetchall()


def test_a_model_changes_between_table_view_and_incremental(store):
    for value, kind in enumerate(["table", "view", "view", "table", "view", "incremental"]):
        node = store.build(f"SELECT {value} AS v", kind)
        assert (node.status, node.message, store.rows()) == ("ok", "", [(str(value),)])


def test_a_table_and_a_view_are_rebuilt_under_the_views_that_read_them(store):
    for value in (1, 2):
        text = etl(
            model("t", f"SELECT {value} AS v" + ", 0 AS added" * (value - 1)),
            model("near", f"SELECT v, {value} AS w FROM ${{ref('t')}}", "view"),
            model("far", "SELECT v + w AS total FROM ${ref('near')}", "view"),
            connection=store.connection,
        )
        assert [node.message for node in store.project.run(text).nodes.values()] == ["", "", ""]
        assert store.rows("far") == [(str(2 * value),)]


def test_null_keys_match(store):
    for _ in range(2):
        store.build("SELECT 1 AS p, NULL::INT AS q", unique_key=["p", "q"])
    assert store.rows() == [("1", None)]


def test_a_repeated_key_in_the_new_rows_fails_and_changes_nothing(store):
    twice = "SELECT 2 AS k FROM range(2)"
    assert "unique key (k)" in store.build(twice, unique_key="k").message
    store.build("SELECT 1 AS k", unique_key="k")
    assert store.build(twice, unique_key="k").status == "failed"
    assert store.rows() == [("1",)]


def test_a_failed_assertion_leaves_the_old_table(store):
    store.build("SELECT 1 AS v", "table")
    for kind in ("table", "incremental", "view"):
        node = store.build(
            "SELECT -7 AS v", kind, assertions={"row_conditions": ["v > 0 -- always"]}
        )
        assert (node.status, "-7" in node.message, store.rows()) == ("failed", True, [("1",)])


@pytest.mark.parametrize(
    ("mode", "query", "outcome"),
    [
        (None, "SELECT 'y' AS B, 2 AS a", [("1", "x"), ("2", "y")]),
        (None, """SELECT 2 AS a, 'y' AS b, 3 AS "it's" """, "new column `it's`"),
        (None, "SELECT 2 AS a", "no longer has the column `b`"),
        (None, "SELECT 2.5::DOUBLE AS a, 'y' AS b", "`a` do not fit"),
        ("extend", 'SELECT 2 AS a, NULL AS b, 3 AS "c d"', [("1", "x", None), ("2", None, "3")]),
        ("ignore", "SELECT 2 AS a, 3 AS c", [("1", "x"), ("2", None)]),
    ],
)
def test_schema_changes(store, mode, query, outcome):
    store.build("SELECT 1 AS a, 'x' AS b")
    node = store.build(query, on_schema_change=mode)
    if isinstance(outcome, str):
        assert outcome in node.message
    assert store.rows() == ([("1", "x")] if isinstance(outcome, str) else outcome)


@pytest.mark.parametrize("strategy", ["unique_key", "partition_by", "append"])
def test_incremental_runs_equal_a_full_rebuild(store, strategy):
    rng = random.Random(strategy + store.connection[:6])
    keys = {"unique_key": ["k", "day"], "partition_by": ["day"], "append": None}[strategy]
    latest = "QUALIFY row_number() OVER (PARTITION BY k, day ORDER BY batch DESC, n DESC) = 1"
    whole_days = "QUALIFY batch = max(batch) OVER (PARTITION BY day)"
    # An append has only its watermark to keep it from repeating a batch.
    newer = ">" if strategy == "append" else ">="
    query = (
        "FROM read_parquet('in/*.parquet', union_by_name = true) "
        f"${{when(incremental(), `WHERE batch {newer} (SELECT max(batch) FROM ${{self()}})`)}} "
        + {"unique_key": latest, "partition_by": whole_days, "append": ""}[strategy]
    )
    options = {"on_schema_change": "extend"} | ({strategy: keys} if keys else {})
    (store.project.root / "in").mkdir()
    for batch in range(4):
        days = ["NULL", "'2024-01-01'", "'2024-01-02'", f"'2024-02-0{batch + 1}'"]
        rows = ", ".join(
            f"({rng.choice(['NULL', 1, 2])}, {rng.choice(days)}, {n}, {rng.randrange(999)} / 4)"
            for n in range(rng.randint(1, 6))
        )
        duckdb.sql(
            f"""COPY (SELECT k::INT AS k, d::DATE AS day, n, v::DECIMAL(9, 2) AS v, {batch} AS batch
                    {", 'new' AS extra" if batch >= 2 else ""} FROM (VALUES {rows}) r(k, d, n, v))
                TO '{store.project.root}/in/{batch}.parquet'"""
        )
        for _ in range(rng.randint(1, 2)):
            node = store.build(query, **options)
            assert node.status == "ok", node.message
    incremental = store.rows()
    assert store.build(query, full_refresh=True, **options).status == "ok"
    assert incremental == store.rows()


def model(title, query, kind="table", **keys):
    return item(title, materialize=kind, query=query, **keys)


@pytest.mark.parametrize(
    "assertions",
    [
        {"unique_key": "a"},
        {"unique_key": "a, c"},
        {"unique_keys": [["b"], ["a", "c"]]},
        {"non_null": ["a", "c"]},
        {"row_conditions": ["a = 1", "b < 2"]},
    ],
)
def test_a_failed_assertion_blocks_the_readers(project, assertions):
    rows = "FROM (VALUES (1, 1, NULL), (1, 2, NULL)) r(a, b, c)"
    result = project.run(etl(model("reader", "FROM m"), model("m", rows, assertions=assertions)))
    assert {name: node.status for name, node in result.nodes.items()} == {
        "S.m": "failed",
        "S.reader": "blocked",
    }
    assert project.query("FROM duckdb_tables()") == []


def test_the_default_store_and_a_created_schema(project):
    text = section(
        "ETL",
        model("a", "SELECT 1", schema="raw data", table="T"),
        model("b", "FROM ${ref('t')}", schema="warehouse"),
    )
    assert project.run(text, jobs=2).exit_status == 0
    assert project.query("FROM warehouse.warehouse.b", "warehouse.duckdb") == [(1,)]


def test_protected_tables_survive_a_full_refresh_a_clean_and_a_drop(project):
    models = (
        model(name, "SELECT 1", "incremental", protected=name == "kept")
        for name in ("kept", "other")
    )
    project.run(etl(*models))
    project.run(full_refresh=True)
    assert project.query("SELECT (SELECT count(*) FROM kept), (SELECT count(*) FROM other)") == [
        (2, 1)
    ]
    project.run(clean=True, all_items=True)
    project.run(drop=True, all_items=True)
    assert project.query("SELECT table_name, estimated_size FROM duckdb_tables()") == [("kept", 2)]


def test_operations_around_the_build_share_its_transaction_where_they_can(project):
    def build(value):
        keys = {
            "pre_operations": [
                "SET VARIABLE v = " + value,
                "${when(incremental(), `DELETE FROM ${self()}`)}",
            ],
            "post_operations": [
                "UPDATE m SET v = v * 10",
                "ATTACH 'o.duckdb' AS o",
                "CREATE OR REPLACE TABLE o.m AS FROM m",
            ],
            "assertions": {"row_conditions": ["v < 25"]},
        }
        text = etl(model("m", "SELECT getvariable('v') AS v", "incremental", **keys))
        return (
            project.run(text).exit_status,
            project.query("FROM m"),
            project.query("FROM m", "o.duckdb"),
        )

    assert [build(value) for value in "123"] == [
        (0, [(10,)], [(10,)]),
        (0, [(20,)], [(20,)]),
        (1, [(20,)], [(20,)]),
    ]


def test_partitions_may_be_an_expression(project):
    for day in ("2024-01-05", "2024-02-05", "2024-01-09"):
        project.run(
            etl(model("m", f"SELECT DATE '{day}' AS d", "incremental", partition_by="month(d)"))
        )
    assert project.query("SELECT day(d) FROM m ORDER BY d") == [(9,), (5,)]


def test_columns_describe_the_table(project):
    plan = project.compile(etl(model("m", "SELECT 1 AS a", columns={"a": "One."})))
    assert plan.datasets[0].columns[0].description == "One."


@pytest.mark.parametrize(
    "keys",
    [
        {"connection": "duckdb:"},
        {"connection": "sqlite3:a.db", "schema": "s"},
        {"unique_key": "a"},
        {"table": "s.t"},
    ],
)
def test_a_model_that_cannot_mean_what_it_says_is_an_error(project, keys):
    assert "E501" in project.codes(etl(model("m", "SELECT 1 AS a", **keys)))
