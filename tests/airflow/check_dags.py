"""Exported DAGs under a real Airflow. `make test-airflow` installs one and runs this file."""

# ruff: noqa: F401, F811 - fixtures are imported by name
import json
import os
import sqlite3
import subprocess
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pytest

from etlx_exec.cluster.airflow_tasks import airflow_id
from servers import postgres, postgres_server
from support import etl, item, section

pytestmark = pytest.mark.extra

SHARED = "postgres:@ENV.PG"
ODD = 'it\'s {{ 1 / 0 }} "é" \\ ..$x'


@dataclass(frozen=True)
class Airflow:
    home: Path

    def call(self, *arguments, env=None):
        settings = {
            "AIRFLOW_HOME": str(self.home),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
            "AIRFLOW__CORE__HOSTNAME_CALLABLE": "socket.gethostname",
            "DO_NOT_TRACK": "1",
            # Its three starts share their bytecode.
            "PYTHONDONTWRITEBYTECODE": "",
        }
        return subprocess.run(
            [os.environ["AIRFLOW_PROGRAM"], *arguments],
            cwd=self.home,
            env=os.environ | settings | (env or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def test(self, project, name, document, env):
        project.compile(document)
        options = ("--dag-id", name, "--plan-path", project.root / "plan.json")
        dag = self.home / f"dags/{name}.py"
        exported = project.command("etlxc", "export", "airflow", "plan.json", *options, "-o", dag)
        assert exported.returncode == 0, exported.stderr
        done = self.call("dags", "test", name, "2024-03-09", env=env)
        print(done.stdout)
        return done

    def query(self, sql, *values):
        with closing(sqlite3.connect(self.home / "airflow.db")) as database:
            return database.execute(sql, values).fetchall()

    def tasks(self, dag):
        """Each task's state and number of tries."""
        sql = "SELECT task_id, state, try_number FROM task_instance WHERE dag_id = ?"
        return {task: (state, tries) for task, state, tries in self.query(sql, dag)}

    def state(self, dag):
        [(state,)] = self.query("SELECT state FROM dag_run WHERE dag_id = ?", dag)
        return state


@pytest.fixture(scope="module")
def airflow(tmp_path_factory):
    made = Airflow(tmp_path_factory.mktemp("airflow"))
    migrated = made.call("db", "migrate")
    assert migrated.returncode == 0, migrated.stdout
    return made


def logs(title, **options):
    create = f"CREATE TABLE {title} AS FROM read_json('<fname>')"
    return section(title, runs_as="LOGS", connection=SHARED, save_log_sql=create, **options)


def node_records(postgres, table):
    sql = f"SELECT key || '.' || item_key, success FROM {table} WHERE name NOT LIKE '%:%'"
    return sorted(postgres.sql(sql))


def test_a_dag_gives_the_tables_and_records_of_a_local_run(project, airflow, postgres):
    document = (
        etl(
            item("days", load_sql="CREATE TABLE days AS SELECT '{YYYY-MM-DD}' AS day, 1 AS n"),
            item("before", load_sql="CREATE TABLE seen_before AS FROM days"),
            item(ODD, load_sql="INSERT INTO days VALUES ('later', 2)"),
            item(
                "via_file",
                to_csv=True,
                extract_sql="SELECT sum(n) AS total FROM days",
                load_sql="CREATE TABLE seen_after AS FROM '<fname>'",
            ),
            item("skipped", load_condition="SELECT false", load_sql="DELETE FROM seen_after"),
            item("last", load_sql="CREATE TABLE last AS FROM seen_after"),
            connection=SHARED,
        )
        + logs("on_failure", when="failure")
        + logs("log")
    )

    def results():
        tables = [postgres.sql(f"TABLE {name}") for name in ("days", "seen_before", "last")]
        return tables, sorted(postgres.sql("SELECT name, ref, success, rows, msg FROM log"))

    done = airflow.test(project, "good", document, {"PG": postgres.dsn})
    assert (done.returncode, airflow.state("good")) == (0, "success")
    states = {task: state for task, (state, _) in airflow.tasks("good").items()}
    ran = ["S.days", "S.before", airflow_id(f"S.{ODD}"), "S.via_file", "S.last", "log"]
    skipped = ["S.skipped", "on_failure", "etlx_outcome"]
    assert states == dict.fromkeys(ran, "success") | dict.fromkeys(skipped, "skipped")
    tables, records = results()
    assert tables == [["2024-03-09|1", "later|2"], ["2024-03-09|1"], ["3"]]
    [(run_id,)] = airflow.query("SELECT run_id FROM dag_run WHERE dag_id = 'good'")
    assert postgres.sql("SELECT DISTINCT run_id FROM log") == [run_id]

    sql = "SELECT task_id, start_date, end_date FROM task_instance WHERE dag_id = 'good'"
    times = {task: (began, ended) for task, began, ended in airflow.query(sql)}
    for node in json.loads((project.root / "plan.json").read_text())["nodes"]:
        began = times[airflow_id(node["id"])][0]
        assert all(times[airflow_id(need)][1] <= began for need in node["needs"])

    postgres.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    assert project.run(date="2024-03-09", environment={"PG": postgres.dsn}).exit_status == 0
    assert results() == (tables, records)


def test_failures_retries_and_nodes_that_always_run(project, airflow, postgres):
    postgres.sql(
        """CREATE TABLE once (n INTEGER); CREATE TABLE partly (n INTEGER); CREATE SEQUENCE tries;
        CREATE TABLE flaky (n INTEGER CHECK (nextval('tries') > 1));
        CREATE TABLE staged (n INTEGER)"""
    )
    fail = "SELECT error('login @ENV.PG')"
    partly = ["INSERT INTO partly VALUES (1)", "CREATE TABLE memory.other AS SELECT 1", fail]
    document = (
        etl(
            item(
                "flaky",
                extract_sql="INSERT INTO staged VALUES (1)",
                load_sql="INSERT INTO flaky FROM staged",
                retries=2,
            ),
            item(
                "committed", load_sql="INSERT INTO once VALUES (1)", load_after_sql=fail, retries=2
            ),
            item("partly", load_sql=partly, retries=2),
            item("blocked", load_sql="CREATE TABLE never AS FROM once"),
            connection=SHARED,
        )
        + logs("log")
        + logs("on_success", when="success")
        + logs("on_failure", when="failure")
    )
    done = airflow.test(project, "bad", document, {"PG": postgres.dsn})
    assert (done.returncode, airflow.state("bad")) == (1, "failed")
    assert airflow.tasks("bad") == {
        "S.flaky": ("success", 2),
        "S.committed": ("failed", 1),
        "S.partly": ("failed", 1),
        "S.blocked": ("upstream_failed", 0),
        "log": ("success", 1),
        "on_success": ("skipped", 1),
        "on_failure": ("success", 1),
        "etlx_outcome": ("failed", 1),
    }
    for table in ("staged", "flaky", "once", "partly"):
        assert postgres.sql(f"TABLE {table}") == ["1"]
    above = ["S.blocked|f", "S.committed|f", "S.flaky|f", "S.flaky|t", "S.partly|f"]
    assert node_records(postgres, "log") == above
    assert node_records(postgres, "on_failure") == [*above, "log.|t", "on_success.|t"]

    assert "login host=*** port=***" in done.stdout
    kept = b"".join(path.read_bytes() for path in airflow.home.rglob("*") if path.is_file())
    assert postgres.server.password.encode() not in kept + done.stdout.encode()
