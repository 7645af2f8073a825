import json
import os
import socket
import sys

import pytest

from support import etl, item

pytestmark = pytest.mark.extra

GOOD = etl(
    item("a", load_sql="CREATE OR REPLACE TABLE a AS FROM range(3) r(x)", tags=["daily"]),
    b="CREATE OR REPLACE TABLE b AS SELECT x + 1 AS y FROM a",
)


@pytest.fixture
def run(project, catalog):
    pytest.importorskip("openlineage.client")

    def run(text, environment=(), **options):
        settings = {"OPENLINEAGE_URL": catalog.url, "ETLX_OPENLINEAGE_WAIT": "120"}
        return project.run(text, environment=settings | dict(environment), **options)

    return run


def states(catalog):
    return [(event["job"]["name"], event["eventType"]) for event in catalog.events]


def test_a_run_reports_each_node(run, catalog):
    run(GOOD, {"OPENLINEAGE_API_KEY": "k", "OPENLINEAGE_NAMESPACE": "prod"}, date="2024-05-15")
    assert states(catalog) == [(n, s) for n in ("S.a", "S.b") for s in ("START", "COMPLETE")]
    assert set(catalog.requests) == {("/api/v1/lineage", "Bearer k")}
    ids = [event["run"]["runId"] for event in catalog.events]
    assert ids[0] == ids[1] != ids[2] == ids[3]
    last = catalog.events[-1]
    assert last["job"]["namespace"] == "prod"
    assert last["run"]["facets"]["nominalTime"]["nominalStartTime"] == "2024-05-15T00:00:00Z"
    assert last["outputs"][0]["outputFacets"]["outputStatistics"]["rowCount"] == 3
    assert "y" in last["outputs"][0]["facets"]["columnLineage"]["fields"]
    assert not [name for name in os.environ if "OPENLINEAGE" in name]


def test_events_are_valid_as_they_arrive(run, catalog, validate):
    run(GOOD + item("c", load_sql="FROM missing"), {"OPENLINEAGE__TAGS__JOB__TEAM": "data"})
    assert {state for _, state in states(catalog)} == {"START", "COMPLETE", "FAIL"}
    for event in catalog.events:
        validate(event)


def test_a_failure_is_reported_without_secrets_and_its_readers_are_not(run, catalog):
    text = etl(a="CREATE TABLE a AS SELECT error('login @ENV.PW')", b="CREATE TABLE b AS FROM a")
    run(text, {"PW": "made-up-value"})
    assert states(catalog) == [("S.a", "START"), ("S.a", "FAIL")]
    assert "login ***" in catalog.events[1]["run"]["facets"]["errorMessage"]["message"]
    assert "made-up-value" not in json.dumps(catalog.events)


def test_assertions_are_reported_on_their_table_without_its_rows(run, catalog, validate):
    checks = [{"unique_key": "x"}, {"relationships": {"x": "a.x"}, "severity": "warn"}]
    run(GOOD + item("m", materialize="table", query="SELECT 40 * 1001 AS x", assertions=checks))
    validate(last := catalog.events[-1])
    [checked] = [each for each in last["inputs"] if each.get("inputFacets")]
    assert checked["name"] == last["outputs"][0]["name"]
    found = checked["inputFacets"]["dataQualityAssertions"]["assertions"]
    assert [(e["assertion"], e["column"], e["success"], e["severity"]) for e in found] == [
        ("unique", "x", True, "error"),
        ("relationships", "x", False, "warn"),
    ]
    assert "40040" not in json.dumps(catalog.events)


def test_a_skipped_node_claims_no_output(run, catalog):
    run(etl(item("a", load_sql="CREATE TABLE a AS SELECT 1", load_condition="SELECT false")))
    assert catalog.events[-1]["eventType"] == "COMPLETE"
    assert catalog.events[-1]["outputs"] == []


def test_each_date_is_a_run_of_its_own(run, catalog):
    run(GOOD, date_from="2024-01-01", date_to="2024-01-02")
    assert len({event["run"]["runId"] for event in catalog.events}) == 4


def test_what_moves_no_data_is_not_reported(run, catalog):
    run(GOOD, dry_run=True)
    run(GOOD, rows=True)
    assert catalog.events == []


def test_a_refusal_is_one_warning(run, catalog, caplog):
    catalog.status = 401
    assert run(GOOD).exit_status == 0
    assert "did not take 4 of 4 events: HTTP status 401" in caplog.text


def test_a_catalog_that_hangs_does_not_hold_the_run(run, catalog, caplog):
    catalog.answering.clear()
    assert run(GOOD, {"ETLX_OPENLINEAGE_WAIT": "0.1"}).exit_status == 0
    assert "did not take 4 of 4 events" in caplog.text


def test_an_unreachable_catalog_fails_nothing_and_its_password_is_not_shown(project, run):
    project.compile(GOOD)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://ann:made-up-value@127.0.0.1:{closed.getsockname()[1]}"
        project.write(".env", f"OPENLINEAGE_URL={url}\nETLX_OPENLINEAGE_WAIT=0.2\n")
        result = project.command("etlx-exec", "plan.json")
    assert result.returncode == 0
    assert result.stderr.count("warning") == 1
    assert "made-up-value" not in result.stderr


@pytest.mark.parametrize(
    "setting",
    [
        {"OPENLINEAGE_URL": "no url"},
        {"ETLX_OPENLINEAGE_STORES": "{"},
        {"ETLX_OPENLINEAGE_WAIT": "x"},
    ],
)
def test_a_bad_setting_is_named(run, caplog, setting):
    assert run(GOOD, setting).exit_status == 0
    assert next(iter(setting)) in caplog.text


def test_without_the_client_the_run_says_what_to_install(run, caplog, monkeypatch):
    monkeypatch.setitem(sys.modules, "openlineage.client", None)
    assert run(GOOD).exit_status == 0
    assert "etlxc[openlineage]" in caplog.text
