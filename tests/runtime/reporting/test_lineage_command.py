import json
import shutil

import pytest
from click.testing import CliRunner

from etlxc.cli import main
from support import etl, item, reference, section

SHOP = etl(
    orders="CREATE TABLE orders AS SELECT id, amount, state FROM 'in/orders.v1.csv'",
    totals="CREATE TABLE totals AS SELECT id, sum(amount) AS total FROM orders "
    "WHERE state = 'paid' GROUP BY id",
    report="CREATE TABLE report AS SELECT total * 2 AS doubled, 1 AS one FROM totals",
)


@pytest.fixture
def lineage(project):
    def call(*arguments, status=0, env=None):
        arguments = ["lineage", str(project.root / "plan.json"), *arguments]
        result = CliRunner().invoke(main, arguments, env=env, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.stderr if status else result.stdout

    return call


def columns(output):
    return [(d["name"], c["name"]) for d in json.loads(output)["datasets"] for c in d["columns"]]


def events(output):
    return [json.loads(line) for line in output.splitlines()]


def test_json_holds_the_plans_datasets(project, lineage):
    project.compile(SHOP)
    plan = json.loads((project.root / "plan.json").read_text())
    assert json.loads(lineage("--format", "json")) == {"datasets": plan["datasets"]}


def test_a_column_is_traced_upstream_nearest_first(project, lineage):
    project.compile(SHOP)
    assert lineage("--column", "REPORT.Doubled") == (
        "report (table in duckdb:w.duckdb)\n"
        "  doubled  <- totals.total (transformation)\n\n"
        "totals (table in duckdb:w.duckdb)\n"
        "  total   <- orders.amount (aggregation)\n"
        "  (rows)  <- orders.id (group_by)\n"
        "          <- orders.state (filter)\n\n"
        "orders (table in duckdb:w.duckdb)\n"
        "  amount  <- in/orders.v1.csv.amount\n\n"
        "in/orders.v1.csv (file, may have more columns)\n"
        "  amount\n"
    )


def test_downstream_gives_what_is_computed_from_a_column(project, lineage):
    project.compile(SHOP)
    found = lineage("--column", "in/orders.v1.csv.amount", "--downstream", "--format", "json")
    assert columns(found)[1:] == [("orders", "amount"), ("totals", "total"), ("report", "doubled")]


def test_downstream_names_the_tables_whose_rows_a_column_decides(project, lineage):
    project.compile(SHOP)
    assert lineage("--column", "orders.state", "--downstream").endswith(
        "totals (table in duckdb:w.duckdb)\n  (rows)  <- orders.state (filter)\n"
    )


def test_downstream_keeps_a_column_of_unknown_origin(project, lineage):
    project.compile(etl(a="CREATE TABLE j AS SELECT x, a.y FROM a, b"))
    assert "? unknown" in lineage("--column", "a.y", "--downstream")


def test_a_column_that_feeds_itself_ends(project, lineage):
    project.compile(etl(a="CREATE TABLE t AS SELECT x FROM s", b="UPDATE t SET x = x + 1"))
    assert columns(lineage("--column", "t.*", "--format", "json")) == [("t", "x"), ("s", "x")]


def test_namesakes_need_their_schema(project, lineage):
    project.compile(etl(a="CREATE TABLE b.t AS SELECT x FROM a.t"))
    assert "`a.t` or `b.t`" in lineage("--column", "t.x", status=2)
    assert "x  <- a.t.x" in lineage("--column", "b.t.x")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--column", "totals.totl"], "did you mean `total`?"),
        (["--column", "total.total"], "did you mean `totals`?"),
        (["--column", "totals"], "write TABLE.COLUMN"),
        (["--downstream"], "goes with --column"),
        (["--format", "openlineage", "--time", "noon"], "--time takes"),
        (["--format", "openlineage", "--store", "w=x"], "`duckdb:w.duckdb`"),
    ],
)
def test_a_wrong_call_says_what_to_write(project, lineage, arguments, message):
    project.compile(SHOP)
    assert message in lineage(*arguments, status=2)


def test_mermaid_draws_values_and_influences(project, lineage):
    project.compile(SHOP)
    chart = lineage("--column", "totals.total", "--format", "mermaid")
    assert 'n0["total<br>totals"]\n  n1["amount<br>orders"]' in chart
    assert 'n1 -->|"aggregation"| n0' in chart
    assert '-.->|"filter"|' in chart


def test_events_carry_column_lineage(project, lineage):
    project.compile(SHOP)
    _, totals, _ = events(lineage("--format", "openlineage"))
    [source], [target] = totals["inputs"], totals["outputs"]
    facet, orders = target["facets"]["columnLineage"], {"namespace": "duckdb://w.duckdb"}
    assert facet["fields"]["total"]["inputFields"] == [
        orders
        | {"name": "w.main.orders", "field": "amount"}
        | {"transformations": [{"type": "DIRECT", "subtype": "AGGREGATION"}]}
    ]
    assert facet["dataset"][1]["field"] == "state"
    assert facet["dataset"][1]["transformations"] == [{"type": "INDIRECT", "subtype": "FILTER"}]
    assert [f["name"] for f in source["facets"]["schema"]["fields"]] == ["id", "amount", "state"]


def test_each_writer_of_a_table_claims_only_its_own_inputs(project, lineage):
    project.compile(etl(a="CREATE TABLE t AS SELECT x FROM a", b="INSERT INTO t SELECT y FROM b"))
    outputs = [event["outputs"][0] for event in events(lineage("--format", "openlineage"))]
    inputs = [o["facets"]["columnLineage"]["fields"]["x"]["inputFields"] for o in outputs]
    assert [[field["field"] for field in each] for each in inputs] == [["x"], ["y"]]


def test_a_run_id_changes_only_with_the_nodes_content(project, lineage):
    project.compile(SHOP)
    before = events(lineage("--format", "openlineage", env={"SOURCE_DATE_EPOCH": "86400"}))
    project.compile(SHOP.replace("* 2", "* 3"))
    after = events(lineage("--format", "openlineage", "--time", "2025-01-01T09:00+09:00"))
    assert [a["run"] == b["run"] for a, b in zip(before, after, strict=True)] == [True, True, False]
    assert before[0]["eventTime"] == "1970-01-02T00:00:00Z"
    assert after[0]["eventTime"] == "2025-01-01T00:00:00Z"


def test_a_store_can_be_given_the_catalogs_address(project, lineage):
    project.compile(etl(a="CREATE TABLE t AS SELECT 1 AS x", connection="postgres:@ENV.DSN"))
    mapped = "postgres:@ENV.DSN=postgres://db:5432/shop"
    [event] = events(lineage("--format", "openlineage", "--store", mapped, "--namespace", "prod"))
    assert event["job"]["namespace"] == "prod"
    [output] = event["outputs"]
    assert (output["namespace"], output["name"]) == ("postgres://db:5432", "shop.public.t")


def test_every_facet_is_valid_whatever_the_names(project, lineage, validate):
    sql = 'CREATE TABLE "a {b} é" AS SELECT CASE WHEN x THEN rank() OVER (ORDER BY y) END AS "c d" '
    sql += "FROM 'my files/{YYYY}/x #1.csv'"
    odd = item("Odd", load_sql=sql, tags=["daily"], owner="data", description="Odd names.")
    project.compile(section("S", odd, runs_as="ETL", connection="duckdb:my dir/@ENV.X.duckdb"))
    [event] = events(lineage("--format", "openlineage"))
    assert set(event["job"]["facets"]) == {"jobType", "documentation", "ownership", "sql", "tags"}
    validate(event)


def test_the_taxi_pipeline_gives_a_valid_event_for_each_node(project, lineage, validate):
    shutil.copy(reference("taxi/pipeline.md"), project.root)
    plan = project.compile()
    found = events(lineage("--format", "openlineage"))
    assert [event["job"]["name"] for event in found] == [f"taxi.{node.id}" for node in plan.nodes]
    for event in found:
        validate(event)
    traced = columns(lineage("--column", "BusiestRoutes.fare_per_mile", "--format", "json"))
    file = "data/tripdata_{YYYY-MM}.parquet"
    assert traced[-2:] == [(file, "trip_distance"), (file, "total_amount")]
