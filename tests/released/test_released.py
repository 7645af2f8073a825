"""Plans, journals and a registry that the release at commit a673a49 wrote.

They are never rewritten: every later release must open them whole, run them and resume them.
`shop/pipeline.md` is the source of `shop/plan.json`, and the journal beside it is of a run that
failed because late.csv was missing. `models/` has a source and its plan too.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from etlx_console.plans import Workflows
from etlx_console.registry import Registry
from etlx_console.state.day import Day
from etlx_exec.state.fingerprint import fingerprint
from etlx_plan.plan import FORMAT
from etlx_plan.storage import PlanError, parse_plan, read_plan, to_json
from etlxc.diff.compare import diff_plans

HERE = Path(__file__).parent
FINGERPRINTS = json.loads((HERE / "fingerprints.json").read_text())
[JOURNAL] = HERE.glob("shop/*.jsonl")
LOCALLY = {"date": "2024-05-15", "skip": "tag:elsewhere"}


@pytest.fixture
def shop(project):
    shutil.copy(HERE / "shop/plan.json", project.root)
    return project


def source_of(name):
    return (HERE / name / "pipeline.md").read_text()


def steps_of(node):
    return [*node.steps, *map(node.maintenance_step, node.maintenance or ())]


@pytest.mark.parametrize("name", FINGERPRINTS)
def test_a_plan_opens_in_the_current_format_with_the_same_steps(name):
    plan = read_plan(HERE / name)
    assert plan.format == FORMAT
    assert parse_plan(to_json(plan)) == plan
    steps = {f"{n.id} {step.name}": fingerprint(step) for n in plan.nodes for step in steps_of(n)}
    assert steps == FINGERPRINTS[name], "new fields go last in their type, and have a default"


@pytest.mark.parametrize("name", ["shop", "models"])
def test_a_plan_does_not_differ_from_its_source_compiled_now(project, name):
    old, new = read_plan(HERE / name / "plan.json"), project.compile(source_of(name))
    assert diff_plans(old, new).changes == diff_plans(new, old).changes == ()


@pytest.mark.parametrize(
    ("was", "now", "node"),
    [
        ("WHERE id > (", "WHERE id >= (", "k"),
        ("unique_key: [id]\non_schema_change: extend", "unique_key: [id]", "k"),
        ("unique_key: [id, d]", "unique_key: [id]", "pgi"),
        ("partition_by: [id]", "unique_key: [id]", "p"),
        ("'month'", "'year'", "pgi"),
        ("amount > 0", "amount > 1", "pg"),
    ],
)
def test_an_edit_to_a_model_shows_against_a_plan(project, was, now, node):
    new = project.compile(source_of("models").replace(was, now))
    changes = diff_plans(read_plan(HERE / "models/plan.json"), new).changes
    assert [(change.node, change.class_) for change in changes] == [(f"ETL.{node}", "data")]


def test_a_damaged_plan_of_an_old_format_is_refused():
    with pytest.raises(PlanError, match="not a valid plan"):
        parse_plan(b'{"format": 1, "nodes": [{"id": 3}], "datasets": []}')


def test_a_plan_of_hand_written_steps_runs(project):
    project.write("plan.json", (HERE / "plan-format-1.json").read_bytes())
    assert project.run(date="2024-05-15").exit_status == 0
    assert (project.root / "summary_202405.txt").read_text().strip() == "visitors: 5\nvisits: 5"


def test_a_plan_of_every_kind_runs_and_is_maintained(shop):
    shop.write("late.csv", "extra\n5\n-1\n")
    assert shop.run(**LOCALLY).exit_status == 0
    assert (shop.root / "unpacked/sums.csv").read_text() == "total,extra\n60,5\n"
    logged = shop.query("SELECT name FROM run_log WHERE item_key = 'late'", "shop.duckdb")
    assert logged == [("ETL->late->load:Main",), ("ETL->late",)]

    assert shop.run(clean=True, only="orders,events", date="2024-05-15").exit_status == 0
    counted = shop.run(rows=True, only="orders,levels,events").nodes
    rows = {id: node.rows for id, node in counted.items()}
    assert rows == {"ETL.orders": 0, "ETL.levels": 3, "ETL.events": 3}


def test_a_failed_run_is_listed_and_resumed(shop):
    assert shop.run(**LOCALLY).exit_status == 1  # leaves the tables as the journal's run did
    [own] = shop.root.glob(".etlx/runs/*.jsonl")
    own.unlink()
    shutil.copy(JOURNAL, own.parent)
    listed = json.loads(shop.command("etlx-exec", "--history", "--json").stdout)
    assert listed["counts"] == {"ok": 6, "failed": 1, "blocked": 4}

    shop.write("late.csv", "extra\n5\n")
    result = shop.run(resume=True)
    assert (result.exit_status, result.runs[0].run_id) == (0, listed["run_id"])
    assert not {"ETL.orders", "ETL.levels", "ETL.events", "EXPORTS.page"} & result.nodes.keys()
    assert (shop.root / "unpacked/sums.csv").read_text() == "total,extra\n60,5\n"
    twice = "SELECT name, start_at FROM run_log GROUP BY ALL HAVING count(*) > 1"
    assert shop.query(twice, "shop.duckdb") == []


def test_a_registry_opens_whole(tmp_path):
    with closing(sqlite3.connect(tmp_path / "registry.db")) as database:
        database.executescript((HERE / "registry.sql").read_text())
    with closing(Registry(tmp_path / "registry.db")) as registry:
        pipeline = registry.pipelines.get(1)
        assert (pipeline.name, pipeline.version) == ("shop", 2)
        assert registry.pipelines.variables(1) == {"REGION": "north"}
        assert [job.cron for job in registry.jobs.all()] == ["0 6 * * *"]
        assert list(Workflows(registry.pipelines).get(1, 1).position) == ["ETL.add", "ETL.copy"]
        in_doubt, failed, unset = registry.runs.newest(9)
        assert [unset.status, failed.status, in_doubt.status] == ["refused", "failed", "refused"]
        assert "REGION is not set" in unset.message
        assert in_doubt.resumes.runtime_id == failed.runtime_id
        results = registry.results.of_run(failed.id)
        assert [(each.status, each.rows) for each in results] == [("ok", 1), ("failed", None)]
        day = Day(registry, Workflows(registry.pipelines).get(1, 2), failed.date)
        assert [state.status for state in day.items.values()] == ["ok", "failed"]
        assert {id: load.run for id, load in day.committed.items()} == {"ETL.add": failed.id}
