"""What a task does on a retry, a clear and a crash. Airflow's part is played by a few dicts."""

import json
from collections import UserDict, defaultdict
from datetime import UTC, datetime
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest

from etlx_exec.cluster import RELEASE
from etlx_exec.cluster.airflow import run_task
from etlx_exec.cluster.airflow_tasks import shape_of
from servers import postgres, postgres_server  # noqa: F401
from support import etl, item, section

pytestmark = [pytest.mark.extension, pytest.mark.extra]

SHARED = "postgres:@ENV.PG"
APPEND = "INSERT INTO t VALUES (1)"


class Killed(BaseException):
    pass


class Store(UserDict):
    dies_before = None

    def set(self, key, value):
        if self.dies_before and value.get("progress") == self.dies_before:
            self.dies_before = None
            raise Killed
        self[key] = json.loads(json.dumps(value))

    def delete(self, key):
        del self[key]


class DagRun:
    def __init__(self, project, document):
        self.options = {"release": RELEASE, "shape": shape_of(project.compile(document))}
        self.plan = project.root / "plan.json"
        self.logical_date = datetime(2024, 3, 8, 23, tzinfo=UTC)
        self.run_after = datetime(2024, 6, 2, 5, tzinfo=UTC)
        self.run_id = "manual"
        self.stores, self.clears = defaultdict(Store), defaultdict(int)
        self.states, self.xcom = {}, {}

    def run(self, task):
        self.xcom.pop(task, None)
        self.states[task] = "failed"
        instance = SimpleNamespace(
            dag_id="d",
            run_id=self.run_id,
            max_tries=self.clears[task],
            xcom_push=lambda key, value: self.xcom.update({task: json.dumps(value)}),
            xcom_pull=lambda other, key: json.loads(self.xcom.get(other, "null")),
            get_task_states=lambda dag, run_ids: {self.run_id: self.states},
        )
        context = {"ti": instance, "dag_run": self, "task_state_store": self.stores[task]}
        context["dag"] = SimpleNamespace(timezone=ZoneInfo("Europe/Berlin"))
        outcome = run_task(context, task, plan=self.plan, **self.options)
        self.states[task] = "success" if outcome.action == "succeed" else "failed"
        return outcome

    def clear(self, task):
        self.clears[task] += 1
        return self.run(task)

    def crash(self, task, *, before):
        self.stores[task].dies_before = before
        with pytest.raises(Killed):
            self.run(task)


@pytest.fixture
def database(postgres, monkeypatch):  # noqa: F811
    monkeypatch.setenv("PG", postgres.dsn)
    postgres.sql("CREATE TABLE t (n TEXT)")
    return postgres


def test_the_date_is_the_logical_one_in_the_dags_zone_or_else_yesterday(project, database):
    run = DagRun(project, etl(a="INSERT INTO t VALUES ('{YYYY-MM-DD}')", connection=SHARED))
    run.run("S.a")
    run.logical_date = None
    run.clear("S.a")
    assert database.sql("TABLE t") == ["2024-03-09", "2024-06-01"]
    assert {path.name for path in project.root.iterdir()} == {"pipeline.md", "plan.json"}


def test_a_retry_never_repeats_a_commit_and_a_clear_runs_a_finished_node_anew(project, database):
    run = DagRun(project, etl(a=APPEND, connection=SHARED))
    run.crash("S.a", before="done")
    assert [run.run("S.a").action for _ in range(2)] == ["succeed"] * 2
    assert database.sql("TABLE t") == ["1"]
    run.clear("S.a")
    assert database.sql("TABLE t") == ["1", "1"]


def test_a_step_in_doubt_waits_for_a_person(project, database):
    run = DagRun(project, etl(a=APPEND, connection=SHARED))
    run.crash("S.a", before="committed")
    for outcome in (run.run("S.a"), run.clear("S.a")):
        assert outcome.action == "fail"
        assert "S.a, step load: it is in doubt" in outcome.message
        assert "delete the key `etlx.load`" in outcome.message
    assert database.sql("TABLE t") == ["1"]
    run.stores["S.a"].delete("etlx.load")
    assert run.clear("S.a").action == "succeed"


def test_nothing_commits_when_airflow_cannot_note_it(project, database):
    class Down(Store):
        def set(self, key, value):
            if key != "etlx":
                raise ConnectionError("no answer")

    run = DagRun(project, etl(a=APPEND, connection=SHARED))
    run.stores["S.a"] = Down()
    assert "cannot keep the task's state" in run.run("S.a").message
    assert database.sql("TABLE t") == []


def test_a_retry_on_another_machine_writes_its_file_again(project, database):
    extract, load = "SELECT count(*) + 7 AS n FROM t", "INSERT INTO t SELECT n FROM '<fname>', late"
    node = item("a", to_csv=True, extract_sql=extract, load_sql=load)
    run = DagRun(project, etl(node, connection=SHARED))
    assert run.run("S.a").action == "retry"
    database.sql("CREATE TABLE late AS SELECT 1 AS one")
    assert run.run("S.a").action == "succeed"
    assert database.sql("TABLE t") == ["7"]


def test_a_file_is_not_written_again_from_a_table_that_the_next_step_replaced(project, database):
    database.sql(APPEND)
    extract, load = "SELECT n || 'x' AS n FROM t", "CREATE OR REPLACE TABLE t AS FROM '<fname>'"
    node = item("a", to_csv=True, extract_sql=extract, load_sql=load)
    run = DagRun(project, etl(node, connection=SHARED))
    run.run("S.a")
    # As if it had been killed just after the commit.
    run.stores["S.a"].delete("etlx.load")
    outcome = run.run("S.a")
    assert (outcome.action, "is not at hand" in outcome.message) == ("fail", True)
    assert database.sql("TABLE t") == ["1x"]


def test_logs_get_each_record_once_and_hear_of_a_task_that_was_killed(project, database):
    save = "INSERT INTO t SELECT name || ' ' || success FROM '<fname>' WHERE ':' NOT IN name"
    logs = section("LOG", runs_as="LOGS", connection=SHARED, save_log_sql=save)
    run = DagRun(project, etl(a="SELECT 1", b="SELECT 2", connection=SHARED) + logs)
    run.run("S.a")
    run.crash("S.b", before="done")
    run.run("LOG")
    run.clear("S.b")
    run.clear("LOG")
    assert database.sql("TABLE t") == ["S->a true", "S->b false", "S->b true"]


def test_what_is_refused_before_the_first_task_runs(project, database):
    run = DagRun(project, etl(a=APPEND, b="SELECT '@ENV.NOT_SET'", connection=SHARED))
    assert "NOT_SET is not set" in run.run("S.a").message
    project.compile(etl(a=APPEND, connection=SHARED))
    assert "export it again" in run.run("S.a").message
    run.plan.unlink()
    assert "cannot read" in run.run("S.a").message
    run.options["release"] = "0.0.1"
    assert "0.0.1 exported the DAG" in run.run("S.a").message
    assert database.sql("TABLE t") == []


def test_a_gate_is_a_task_that_does_nothing_and_is_not_logged(project, database):
    rules = [item(f"r{n}", query="SELECT count(*) FROM t WHERE n = 'bad'") for n in range(17)]
    readers = [item(f"m{n}", load_sql="FROM t") for n in range(17)]
    saving = "CREATE TABLE log AS SELECT name FROM read_json('<file>')"
    run = DagRun(
        project,
        section("QUALITY", *rules, connection=SHARED)
        + section("ETL", *readers, connection=SHARED)
        + section("LOGS", connection=SHARED, save_log_sql=saving),
    )
    assert run.run("after QUALITY.r16").action == "succeed"
    assert run.run("LOGS").action == "succeed"
    names = str(database.sql("SELECT name FROM log"))
    assert "r16" in names
    assert "after" not in names
