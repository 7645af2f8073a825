"""What a managed model's keys mean."""

import pytest

from support import etl, item, section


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
        {"protected": True},
    ],
)
def test_a_model_that_cannot_mean_what_it_says_is_an_error(project, keys):
    assert "E501" in project.codes(etl(model("m", "SELECT 1 AS a", **keys)))
