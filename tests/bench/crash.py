"""Kill the runtime at random points, and check that nothing is lost or done twice.

    python tests/bench/crash.py [--kills 150] [--seed 1]

Half of the kills come after a random time, so they also land inside DuckDB. The others come at a
random call into C code or out of it, so they also land in the microseconds around a commit.
"""

import argparse
import json
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import duckdb

from etlx_exec import UsageError, run_plan
from etlx_plan.storage import to_json
from etlxc import compile_pipeline

CONNECTIONS = {"duckdb": "duckdb:store.db", "sqlite": "sqlite3:store.db"}
OLD, NEW = "2024-01-01", "2024-01-02"
# What each node writes. The tables of one node change together.
OUTPUTS = {
    "S.backup": ["backup"],
    "S.replace": ["facts"],
    "S.append": ["history"],
    "S.move": ["debits", "credits"],
    "S.count": ["counter"],
    "S.first_or_next": ["days_seen"],
    "OUT.file": ["out/facts.csv"],
    "OUT.folder": ["out/parts"],
}
PIPELINE = """
# S
```yaml
runs_as: ETL
connection: "%(connection)s"
```
## backup
```yaml
load_sql: CREATE OR REPLACE TABLE backup AS FROM facts
reads_previous: [facts]
```
## replace
```yaml
load_sql: |
  CREATE OR REPLACE TABLE facts AS
  SELECT range AS id, range %% 3 AS part, md5(range || '{DD}') AS v FROM range(%(rows)s)
```
## append
```yaml
load_sql: INSERT INTO history FROM facts
```
## move
```yaml
load_sql: |
  DELETE FROM debits WHERE id %% 2 = 0;
  INSERT INTO debits FROM facts;
  INSERT INTO credits FROM facts
```
## count
```yaml
load_sql: UPDATE counter SET id = id + 1
```
## first_or_next
```yaml
load_sql: INSERT INTO days_seen SELECT '{DD}' AS seen
load_on_err_match_patt: does not exist
load_on_err_match_sql: CREATE TABLE days_seen AS SELECT '{DD}' AS seen
```
# OUT
```yaml
runs_as: EXPORTS
connection: "%(connection)s"
path: out
```
## file
```yaml
path: facts.csv
export_sql: COPY (FROM facts ORDER BY id) TO '<fname>'
```
## folder
```yaml
path: parts
export_sql: COPY (FROM facts ORDER BY id) TO '<fname>' (FORMAT csv, PARTITION_BY part, OVERWRITE)
```
# LOG
```yaml
runs_as: LOGS
connection: "%(connection)s"
save_log_sql: INSERT INTO run_log BY NAME FROM read_json('<fname>')
save_on_err_patt: does not exist
save_on_err_sql: CREATE TABLE run_log AS FROM read_json('<fname>')
```
"""
# Runs the plan, and kills itself at its Nth call into or out of C in a step or in the journal.
VICTIM = """
import os, signal, sys, threading
from etlx_exec import run_plan

calls, last = 0, int(sys.argv[1])
WATCHED = {"execute", "write", "fsync", "replace", "rename", "mkdir", "close", "unlink", "rmdir"}

def count(frame, event, function):
    global calls
    if event in ("c_call", "c_return") and function.__name__ in WATCHED:
        calls += 1
        if calls == last:
            os.kill(os.getpid(), signal.SIGKILL)

def listen(event):
    if hasattr(event, "nodes"):
        print(flush=True)
        sys.setprofile(count)
        threading.setprofile(count)

result = run_plan("plan.json", date=sys.argv[2], on_event=listen)
print(calls, flush=True)
os._exit(result.exit_status)
"""


class Experiment:
    def __init__(self, root, store, rows):
        self.root, self.store = root, store
        self.start = root / "start"
        self.start.mkdir()
        source = self.start / "pipeline.md"
        source.write_text(PIPELINE % {"connection": CONNECTIONS[store], "rows": rows})
        plan = compile_pipeline(source, project=self.start).plan
        (self.start / "plan.json").write_bytes(to_json(plan))
        with closing(self.connect(self.start)) as database:
            for table in ("facts", "history", "debits", "credits", "counter"):
                database.execute(f"CREATE TABLE {table} (id BIGINT, part BIGINT, v TEXT)")
            database.execute("INSERT INTO counter VALUES (0, 0, '')")
            database.commit()
        assert run_plan(plan, directory=self.start, date=OLD).exit_status == 0
        self.old = self.contents(self.start)
        with self.launch() as undisturbed:
            began = time.perf_counter()
            self.calls = int(undisturbed.stdout.readline())
            self.seconds = time.perf_counter() - began
        assert undisturbed.returncode == 0
        self.new = self.contents(self.work)
        assert all(self.old[node] != self.new[node] for node in self.old)

    def connect(self, folder):
        return (sqlite3 if self.store == "sqlite" else duckdb).connect(folder / "store.db")

    def launch(self, last_call=0):
        """Start a run on a new copy of the old state, and wait until it has begun."""
        self.work = self.copy(self.start, "work")
        command = [sys.executable, "-c", VICTIM, str(last_call), NEW]
        process = subprocess.Popen(command, cwd=self.work, stdout=subprocess.PIPE)
        assert process.stdout.readline()
        return process

    def copy(self, folder, name):
        shutil.rmtree(self.root / name, ignore_errors=True)
        return shutil.copytree(folder, self.root / name, symlinks=True)

    def contents(self, folder):
        """Each node's outputs. Opening a database repairs it, so this reads a copy."""
        folder = self.copy(folder, "inspected")
        with closing(self.connect(folder)) as database:

            def read(name):
                if not name.startswith("out/"):
                    return sorted(database.execute(f"SELECT * FROM {name}").fetchall())
                files = sorted([folder / name, *(folder / name).rglob("*")])
                return [sorted(file.read_text().splitlines()) for file in files if file.is_file()]

            found = {node: list(map(read, names)) for node, names in OUTPUTS.items()}
            log = database.execute("SELECT run_id, name, start_at FROM run_log").fetchall()
        assert len(log) == len(set(log)), "a log record was saved twice"
        return found | {"LOG": len({run_id for run_id, _, _ in log})}

    def kill(self, share, by_clock=False):
        """Kill a run after this share of its calls or time. Returns whether it was still going."""
        with self.launch(0 if by_clock else max(1, round(share * self.calls))) as process:
            if by_clock:
                time.sleep(share * self.seconds)
                process.kill()
            process.wait()
        assert process.returncode in (0, -signal.SIGKILL)
        return process.returncode != 0

    def recover(self):
        crashed = self.contents(self.work)
        for node, found in crashed.items():
            assert found in (self.old[node], self.new[node]), f"{node} is half written"
        outcome = "resumed"
        try:
            self.resume()
        except UsageError as error:
            if "nothing to resume" in str(error):
                outcome = "had finished"
            else:
                # Do what the message asks: look at the data, and say which way it went.
                [node] = [question.node for question in error.questions]
                assert self.contents(self.work) == crashed
                committed = crashed[node] == self.new[node]
                self.resume(**{"assume_done" if committed else "repeat": node})
                outcome = f"in doubt, {'had' if committed else 'had not'} committed"
        assert self.contents(self.work) == self.new, "the resumed run differs from a whole one"
        return outcome

    def resume(self, **options):
        result = run_plan(self.work / "plan.json", directory=self.work, resume=True, **options)
        assert result.exit_status == 0, result


def measure(root, store, kills, seed, rows=20000):
    """How often each outcome came about. Any loss is an AssertionError."""
    experiment, chance, outcomes = Experiment(root, store, rows), random.Random(seed), Counter()
    for _ in range(10 * kills):
        if experiment.kill(chance.random(), by_clock=chance.random() < 0.5):
            outcomes[experiment.recover()] += 1
        if outcomes.total() == kills:
            return outcomes
    raise AssertionError("most runs ended before they could be killed")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=150, help="for each kind of store")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    for store in CONNECTIONS:
        with tempfile.TemporaryDirectory() as root:
            print(store, json.dumps(measure(Path(root), store, options.kills, options.seed)))


if __name__ == "__main__":
    main()
