"""`etlx-exec` as a process: its output, signals, history and exit status."""

import json
import os
import pickle
import pty
import signal
import subprocess
import sys

import msgspec
import pytest

from etlx_exec.scheduling.dry_run import DryRunExecutor
from etlx_plan.events import Event
from runtime.parts import ENDLESS, SAY_STARTED, logs, statuses
from support import etl, item

pytestmark = pytest.mark.usefixtures("warehouse")
# Endless until the file `go.csv` says 1.
GATED = "INSERT INTO t SELECT count(*) FROM range(getvariable('n')) WHERE hash(range) = 1"


@pytest.fixture
def slow(project):
    project.query("CREATE TABLE t (n BIGINT)")
    project.write("go.csv", "n\n10000000000000\n")
    node = item(
        "b",
        load_before_sql=["SET VARIABLE n = (FROM 'go.csv')", SAY_STARTED],
        load_sql=["INSERT INTO t VALUES (2)", GATED],
        load_after_sql="COPY (SELECT 1) TO 'after.csv'",
    )
    project.compile(
        etl(item("a", load_sql="INSERT INTO t VALUES (1)"), node, c="SELECT 1") + logs()
    )


def history(project, *arguments):
    done = project.command("etlx-exec", "--json", "--history", *arguments)
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_rolls_back_saves_the_logs_and_can_be_resumed(project, slow, start, number):
    run = start()
    run.wait_for_file("started.csv")
    run.process.send_signal(number)
    status, nodes = run.finish()
    assert (status, run.events[-1]["status"]) == (1, "interrupted")
    assert [node["status"] for node in nodes.values()] == ["ok", "failed", "blocked", "ok"]
    assert [node["committed"] for node in nodes.values()] == [["load"], [], [], ["main"]]
    assert project.query("FROM t") == [(1,)]
    assert number.name in project.query("SELECT msg FROM run_log WHERE name = 'S->b'")[0][0]
    assert (project.root / "after.csv").exists()
    project.write("go.csv", "n\n1\n")
    assert statuses(project.run(resume=True)) == {"b": "ok", "c": "ok", "LOG": "ok"}
    assert project.query("FROM t") == [(1,), (2,), (0,)]


def test_a_second_run_names_the_first_until_that_one_dies(project, slow, start):
    first = start()
    first.wait_for_file("started.csv")
    [running] = history(project)
    second = project.command("etlx-exec", "plan.json")
    assert (second.returncode, running["status"]) == (2, "running")
    assert f"{running['run_id']} (process {first.process.pid})" in second.stderr
    first.process.kill()
    first.finish()
    assert [run["status"] for run in history(project)] == ["crashed"]
    assert project.run(only="c").exit_status == 0


def test_events_go_to_standard_output_and_come_back_as_history(project):
    project.compile(etl(a="CREATE TABLE a AS FROM range(1200)", b="FROM nope"))
    plan = (project.root / "plan.json").read_text()
    (project.root / "work").mkdir()
    done = project.command("etlx-exec", "-", "--json", "-C", "work", input=plan)
    events = [msgspec.json.decode(line, type=Event) for line in done.stdout.splitlines()]
    assert done.returncode == 1
    assert (events[3].node, events[3].status, events[3].rows) == ("S.a", "ok", 1200)
    assert "1,200 rows" in done.stderr
    assert "1 ok, 1 failed" in done.stderr
    [run] = history(project, "-C", "work")
    assert (run["status"], run["counts"]) == ("failed", {"ok": 1, "failed": 1})
    replayed = history(project, run["run_id"], "-C", "work")
    assert replayed == [json.loads(line) for line in done.stdout.splitlines()]
    assert "nope" in project.command("etlx-exec", "-C", "work", "--history", "last").stdout
    assert project.command("etlx-exec", "--history", "unknown").returncode == 2


def test_old_state_is_removed(project):
    node = item("a", extract_sql="SELECT 1", to_csv=True)
    project.run(etl(node), date="2020-01-01")
    for path in project.root.glob(".etlx/**/*"):
        os.utime(path, (0, 0))
    project.run(date="2020-01-02")
    assert len(list(project.root.glob(".etlx/runs/*"))) == 1
    assert len(list(project.root.glob(".etlx/scratch/*"))) == 1


def test_a_run_outlives_the_reader_of_its_output(project, start):
    project.compile(etl(a="CREATE TABLE a AS SELECT 1"))
    reader, writer = os.pipe()
    os.close(reader)
    run = start(stdout=writer, stderr=writer)
    os.close(writer)
    assert run.process.wait() == 0
    assert project.query("FROM a") == [(1,)]


def test_a_terminal_shows_a_bar_for_a_long_statement(project, start):
    project.compile(etl(a=ENDLESS))
    terminal, device = pty.openpty()
    run = start(stderr=device)
    os.close(device)
    shown = b""
    while b" s S.a" not in shown:
        shown += os.read(terminal, 1000)
    run.process.terminate()
    assert run.finish()[0] == 1
    os.close(terminal)


def test_help_does_not_load_duckdb():
    code = (
        "import sys, etlx_exec.cli; sys.exit('duckdb' in sys.modules or 'msgspec' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_requests_and_results_can_travel_to_another_process(project):
    class Travelling(DryRunExecutor):
        def run(self, request, stop, checkpoint):
            result = super().run(pickle.loads(pickle.dumps(request)), stop, checkpoint)
            return pickle.loads(pickle.dumps(result))

    result = project.run(
        etl(a="SELECT '{YYYY}'") + logs(), date="2020-01-01", executor=Travelling()
    )
    assert statuses(result) == {"a": "ok", "LOG": "ok"}
    assert "SELECT '2020';" in result.nodes["S.a"].sql
