"""Assertions on models and sources, freshness, and the failing rows that a run keeps."""

import json
import os
import stat
import time
from datetime import UTC, datetime, timedelta

import pytest

from each_store import model
from etlx_exec.state.failures import FAILURES
from etlxc.query.connection import Where
from etlxc.query.failures import failures_query
from etlxc.query.request import QueryError
from etlxc.query.rows import Window, fetch_page
from in_environment import rows_in
from support import etl, item, section

ORDERS = (
    "FROM (VALUES (1, 1, 'placed', 5), (1, 7, 'lost', -1), (3, NULL, NULL, -2))"
    " AS r(id, customer, status, amount)"
)
CUSTOMERS = model("customers", "SELECT unnest([1, NULL]) AS id")
ALL = {
    "unique_key": "id",
    "non_null": ["id", "status"],
    "accepted_values": {"status": ["placed", "it's shipped"]},
    "relationships": {"customer": "customers.id"},
    "row_conditions": ["amount >= 0 -- no refunds", "COLUMNS('id|amount') <> -2"],
}


def statuses(result):
    return {name.partition(".")[2]: node.status for name, node in result.nodes.items()}


def kept(project, node, **window):
    query, _ = failures_query(project.root / FAILURES, node)
    return fetch_page(query, Window(**window), Where(project.root))


def test_one_run_reports_every_failing_assertion_and_keeps_its_rows(project):
    project.run(etl(model("orders", f"{ORDERS} LIMIT 1", assertions=ALL), CUSTOMERS))
    node = project.run(etl(model("orders", ORDERS, assertions=ALL), CUSTOMERS)).nodes["S.orders"]
    assert [each.count for each in node.validations] == [1, 0, 1, 1, 1, 2, 1]
    assert node.message.count("assertion failed: ") == 6
    assert "customer is not in customers.id (1 row)\n  id=1, customer=7" in node.message
    assert project.query("SELECT count(*) FROM orders") == [(1,)]
    shown = project.command("etlxc", "query", "--failures", "orders", "--format", "json")
    rows = json.loads(shown.stdout)
    assert [row["amount"] for row in rows if row["assertion"].startswith("amount")] == [-1, -2]
    assert len(rows) == 7
    [file] = (project.root / FAILURES).iterdir()
    assert [stat.S_IMODE(each.stat().st_mode) for each in (file, file.parent)] == [0o600, 0o700]

    project.run(dry_run=True)
    assert kept(project, "S.orders").total == 7
    project.run(etl(model("orders", ORDERS)))
    with pytest.raises(QueryError, match="no failing rows are kept for `orders`"):
        kept(project, "orders")


def test_the_assertions_on_single_rows_share_one_scan(project):
    checks = {name: ALL[name] for name in ("non_null", "accepted_values", "relationships")}
    text = etl(model("orders", f"{ORDERS} LIMIT 1", assertions=checks), CUSTOMERS)
    node = project.run(text).nodes["S.orders"]
    assert (node.status, len(node.validations)) == ("ok", 4)
    assert sum('FROM "main"."orders"' in sql for sql in node.sql) == 1


@pytest.mark.parametrize(
    ("keys", "status"),
    [
        ({"threshold": 1}, "failed"),
        ({"threshold": 2}, "ok"),
        ({"severity": "warn", "threshold": 1}, "warned"),
        ({"severity": "warn", "threshold": 2}, "ok"),
    ],
)
def test_severity_and_threshold_apply_to_their_own_group(project, keys, status):
    groups = [{"non_null": "id"}, {"row_conditions": "amount >= 0"} | keys]
    result = project.run(etl(model("orders", ORDERS, assertions=groups), model("r", "FROM orders")))
    assert statuses(result) == {"orders": status, "r": "blocked" if status == "failed" else "ok"}
    groups[0] = {"non_null": "status"}
    assert statuses(project.run(etl(model("orders", ORDERS, assertions=groups)))) == {
        "orders": "failed"
    }


def test_the_kept_rows_are_bounded_and_hold_no_secret(project):
    sql = "SELECT range AS n, '@ENV.TOKEN' AS assertion, if(n = 0, repeat('x', 9999), '') AS long"
    text = etl(model("m", f"{sql} FROM range(5000)", assertions={"row_conditions": "n < 0"}))
    node = project.run(text, environment={"TOKEN": "made-up-value"}).nodes["S.m"]
    assert (node.validations[0].count, node.validations[0].kept) == (5000, 1000)
    page = kept(project, "m", limit=1, offset=10, sort="n")
    assert (page.total, page.rows) == (1000, [("n < 0", "10", "***", "")])
    assert len(kept(project, "m", limit=1).rows[0][-1]) == 1003
    stored = b"".join(p.read_bytes() for p in (project.root / ".etlx").rglob("*.json*"))
    assert b"made-up-value" not in stored


def test_a_rule_keeps_its_bad_rows_too(project):
    rule = item("r", bad_rows="SELECT 7 AS n")
    project.run(section("Q", rule, runs_as="DATA_QUALITY"))
    assert kept(project, "r").rows == [("Q.r", "7")]


def test_a_column_that_the_other_table_lacks_is_an_error(project):
    project.query("CREATE TABLE p AS SELECT 1 AS id")
    text = etl(model("m", ORDERS, assertions={"relationships": {"amount": "p.amount"}}))
    result = project.run(text + section("SOURCES", item("p", connection="duckdb:w.duckdb")))
    assert result.nodes["S.m"].message.startswith("Binder Error")


@pytest.mark.parametrize("is_managed", [True, False])
@pytest.mark.parametrize(("known", "status"), [("true", "ok"), ("customer = 1", "failed")])
def test_a_relationship_to_a_table_built_from_this_one_is_checked_after_both(
    project, is_managed, known, status
):
    sql = f"SELECT customer AS id FROM orders WHERE {known}"
    keys = {"materialize": "table", "query": sql}
    customers = item(
        "customers", **keys if is_managed else {"load_sql": f"CREATE TABLE <table> AS {sql}"}
    )
    orders = model("orders", ORDERS, assertions={"relationships": ALL["relationships"]})
    later = section("T", customers, runs_as="ETL", connection="duckdb:w.duckdb", depends_on="S")
    result = project.run(etl(orders, model("report", "FROM orders", depends_on="orders")) + later)
    found = statuses(result)
    assert (found["customers"], found["orders.relationships"]) == ("ok", status)
    if status == "failed":
        assert kept(project, "orders").rows[0][:3] == ("customer is not in customers.id", "1", "7")


def test_two_models_may_refer_to_each_other(project):
    one, two = (
        model(own, "SELECT 1 AS id", assertions={"relationships": {"id": f"{other}.id"}})
        for own, other in ("ab", "ba")
    )
    found = statuses(project.run(etl(one, two, model("r", "FROM a"))))
    assert (set(found.values()), len(found)) == ({"ok"}, 5)
    assert "S.a.relationships" in project.compile().nodes[-1].needs


def with_source(**keys):
    """The source is described below its reader."""
    return etl(model("m", 'FROM ${ref("raw")}')) + section("SOURCES", item("raw", **keys))


LIMITS = {"warn_after": "12h", "error_after": "1 day"}
AGES = [(11, "ok"), (13, "warned"), (25, "failed")]


@pytest.mark.parametrize(("hours", "status"), [*AGES, (None, "failed")])
def test_freshness_precedes_the_readers_and_always_runs(project, hours, status):
    project.query("CREATE TABLE raw (loaded TIMESTAMP)", "in.duckdb")
    if hours:
        newest = datetime.now(UTC).replace(tzinfo=None) - timedelta(hours=hours)
        project.query(f"INSERT INTO raw VALUES (NULL), ('2001-01-01'), ('{newest}')", "in.duckdb")
        project.query("INSERT INTO raw VALUES ('9999-12-31'), ('infinity')", "in.duckdb")
    text = with_source(connection="duckdb:in.duckdb", freshness={"column": "loaded"} | LIMITS)
    reader = "blocked" if status == "failed" else "ok"
    assert statuses(project.run(text, stale=True)) == {"raw": status, "m": reader}
    assert statuses(project.run(stale=True))["raw"] == status


@pytest.mark.parametrize(("hours", "status"), [*AGES, (None, "failed")])
def test_a_file_is_as_fresh_as_its_last_change(project, hours, status):
    if hours:
        then = time.time() - hours * 3600
        os.utime(project.write("raw_2020-01-01.csv", "id\n1\n"), (then, then))
    text = with_source(file="raw_{YYYY-MM-DD}.csv", freshness=LIMITS)
    assert statuses(project.run(text, date="2020-01-01"))["raw"] == status


def test_a_files_assertions_see_its_declared_types(project):
    project.write("raw.csv", "code,n\n007,1\n7,2\n")
    checks = {"unique_key": "code", "accepted_values": {"code": ["007"]}, "non_null": "n"}
    text = with_source(file="raw.csv", columns={"code": "VARCHAR", "n": "INT"}, assertions=checks)
    result = project.run(text)
    assert [each.count for each in result.nodes["SOURCES.raw"].validations] == [0, 0, 1]
    assert statuses(result)["m"] == "blocked"


def test_a_source_may_refer_to_its_reader_and_still_precede_it(project):
    project.write("raw.csv", "id\n1\n")
    checks = {"non_null": "id", "relationships": {"id": "m.id"}}
    result = project.run(with_source(file="raw.csv", assertions=checks))
    assert [*statuses(result).items()] == [("raw", "ok"), ("m", "ok"), ("raw.relationships", "ok")]
    assert project.compile().nodes[-1].needs == ("SOURCES.raw",)


def test_sqlx_files_have_all_of_it(project):
    project.query("CREATE TABLE raw AS SELECT 1 AS id, 'a' AS v, now() AS t", "warehouse.duckdb")
    configs = {
        "raw": """type: "declaration", freshness: {column: "t", errorAfter: "1h"},
            assertions: {acceptedValues: {v: ["a"]}}""",
        "past": """type: "snapshot", uniqueKey: ["id"], updatedAt: "t", allowEmpty: true,
            assertions: [{relationships: {id: "raw.id"}},
                {nonNull: ["valid_to"], severity: "warn"}]""",
        "day": """type: "incremental", replaceWhere: "id < {YYYY}" """,
    }
    for name, config in configs.items():
        body = "" if name == "raw" else 'FROM ${ref("raw")}'
        project.write(f"definitions/{name}.sqlx", f"config {{ {config} }}\n{body}")
    project.compile()
    for _ in range(2):
        found = {name: node.status for name, node in project.run().nodes.items()}
        assert found == {"raw": "ok", "past": "warned", "day": "ok"}
    counts = "SELECT (SELECT count(*) FROM past), count(*) FROM day"
    assert project.query(counts, "warehouse.duckdb") == [(1, 1)]


@pytest.mark.parametrize(
    ("keys", "repeated"),
    [
        ("[3, -1, 2]", 0),
        ("[3, 1, 3, 1]", 2),
        ("[1, NULL]", 0),
        ("[1, NULL, NULL]", 1),
        ("[]::INT[]", 0),
        ("[9223372036854775807, 9223372036854775806]", 0),
        ("[-9223372036854775808, -9223372036854775807]", 0),
        ("[-9223372036854775808, 9223372036854775807, 9223372036854775807]", 1),
        ("[[1], [1]]", 1),
        ("[1.2, 1.4]", 0),
    ],
)
def test_a_key_is_judged_alike_with_and_without_a_bitmap(project, keys, repeated):
    checks = {"unique_key": "id", "row_conditions": "true"}
    node = project.run(etl(model("m", f"SELECT unnest({keys}) AS id", assertions=checks))).nodes[
        "S.m"
    ]
    assert [each.count for each in node.validations] == [repeated, 0], node.message


def test_an_environment_has_its_own_history_and_failing_rows(project):
    def text(value):
        checks = {"row_conditions": "v = 1", "severity": "warn"}
        query = f"SELECT 1 AS id, {value} AS v"
        return etl(model("m", query, "snapshot", unique_key="id", assertions=checks))

    project.run(text(1), stale=True)
    assert "snapshot" in project.run(stale=True).nodes["S.m"].reasons[0].text
    assert project.run(text(2), env="dev").nodes["S.m"].status == "warned"
    versions = rows_in(project, "SELECT v, valid_to IS NULL FROM m ORDER BY v")
    assert versions == [("1", "false"), ("2", "true")]
    assert project.query("SELECT v, valid_to FROM m") == [(1, None)]
    shown = project.command("etlxc", "query", "--failures", "m", "--env", "dev", "--format", "csv")
    assert shown.stdout.splitlines()[1].startswith("v = 1,1,2,")
    assert not (project.root / FAILURES).exists()


def test_each_column_of_a_star_must_pass(project):
    checks = {
        "non_null": "COLUMNS(*)",
        "accepted_values": {"COLUMNS(*)": [1]},
        "relationships": {"COLUMNS(*)": "m.a"},
    }
    rows = "FROM (VALUES (1, 1), (1, NULL), (1, 2), (1, 2)) AS r(a, b)"
    node = project.run(etl(model("m", rows, assertions=checks))).nodes["S.m"]
    assert [each.count for each in node.validations] == [1, 2, 2], node.message


@pytest.mark.parametrize("name", ["email", "user"])
def test_a_missing_column_is_not_taken_for_the_row_or_the_sessions_user(project, name):
    def run(column, **checks):
        sql = f'SELECT unnest([1, 2, 2, NULL]) AS "{column}"'
        return project.run(etl(model("email", sql, assertions=checks))).nodes["S.email"]

    assert run("other", non_null=name).message.startswith("Binder Error")
    others = {"accepted_values": {name: [1]}, "relationships": {name: f"email.{name}"}}
    node = run(name.upper(), unique_key=name, non_null=name, **others)
    assert [each.count for each in node.validations] == [1, 1, 2, 0], node.message
