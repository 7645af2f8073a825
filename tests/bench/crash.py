"""Kill the runtime at random points, and check that nothing is lost or done twice.

    python tests/bench/crash.py [--kills 200] [--seed 1] [STORE ...]

The pipeline runs for one day after another. Each run is killed and resumed until it ends, so the
resumed runs are killed too. Half of the kills come at a random call into C code or out of it, and
so land in the microseconds around a commit. The others come a few milliseconds after such a call,
and so land inside DuckDB or a server.
"""

import argparse
import contextlib
import json
import multiprocessing.forkserver
import os
import random
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from datetime import date, timedelta
from pathlib import Path
from unittest import mock

sys.path.insert(0, str(Path(__file__).parent.parent))

from each_store import Store
from etlx_exec import UsageError, run_plan
from servers import MariaDBServer, PostgresServer
from support import Project, etl, item, section

STORES = ("duckdb", "sqlite", "postgres", "mariadb", "ducklake")
FIRST_DAY = date(2024, 1, 1)
WATCHED = {"execute", "write", "fsync", "replace", "rename", "mkdir", "close", "unlink", "rmdir"}
# Every table has the columns `id` and `day`.
DAY = "(DATE '{YYYY-MM-DD}' - DATE '2024-01-01')"
# A lake keeps up to ten rows in its catalog, and more in files.
FEW = 12
TABLES = ("facts", "history", "debits", "credits", "counter")


def pipeline(connection, rows):
    def model(title, query, kind="incremental", **keys):
        return item(title, materialize=kind, query=query, **keys)

    few = f"SELECT id, day FROM facts WHERE id < {FEW}"
    facts = f"SELECT range AS id, {DAY} AS day FROM range({rows})"
    backup = "CREATE OR REPLACE TABLE backup AS FROM facts"
    both = f"INSERT INTO debits {few}; INSERT INTO credits {few}"
    steps = etl(
        item("backup", load_sql=backup, reads_previous=["facts"]),
        item("replace", load_sql=f"CREATE OR REPLACE TABLE facts AS {facts}"),
        item("append", load_sql=f"INSERT INTO history {few}"),
        item("move", load_sql=f"DELETE FROM debits WHERE id % 2 = 0; {both}"),
        item("count", load_sql="UPDATE counter SET day = day + 1"),
        item(
            "first_or_next",
            load_sql=f"INSERT INTO days_seen SELECT 0 AS id, {DAY} AS day",
            load_on_err_match_patt="does not exist",
            load_on_err_match_sql=f"CREATE TABLE days_seen AS SELECT 0 AS id, {DAY} AS day",
        ),
        model("rebuilt", "FROM facts", "table"),
        model("keyed", f"SELECT id + day AS id, day FROM ({few})", unique_key=["id"]),
        model("parted", few, partition_by=["day"]),
        model("appended", few),
        connection=connection,
    )
    exports = section(
        "OUT",
        item("file", path="facts.csv", export_sql="COPY (FROM facts) TO '<fname>' (HEADER false)"),
        item(
            "folder",
            path="parts",
            export_sql="COPY (SELECT *, id % 3 AS part FROM facts) TO '<fname>'"
            " (FORMAT csv, HEADER false, PARTITION_BY part, OVERWRITE)",
        ),
        runs_as="EXPORTS",
        connection=connection,
        path="out",
    )
    records = "SELECT run_id, name, start_at::TEXT AS start_at FROM read_json('<fname>')"
    save = f"INSERT INTO run_log {records}"
    return (
        steps + exports + section("LOG", runs_as="LOGS", connection=connection, save_log_sql=save)
    )


def expected(day, rows):
    """Each node's tables and exports once this day has run. Those of one node change together."""
    facts = [(id, day) for id in range(rows)]
    history = sorted((id, each) for id in range(FEW) for each in range(day + 1))
    return {
        "S.backup": {"backup": [(id, day - 1) for id in range(rows) if day]},
        "S.replace": {"facts": facts},
        "S.append": {"history": history},
        "S.move": {
            "debits": [(id, each) for id, each in history if id % 2 or each == day],
            "credits": history,
        },
        "S.count": {"counter": [(0, day)]},
        "S.first_or_next": {"days_seen": [(0, each) for each in range(day + 1)]},
        "S.rebuilt": {"rebuilt": facts},
        "S.keyed": {"keyed": [(id, min(id, day)) for id in range(day + FEW)]},
        "S.parted": {"parted": history},
        "S.appended": {"appended": history},
        "OUT.file": {"out/facts.csv": facts},
        "OUT.folder": {"out/parts": facts},
    }


def victim(root, options, last_call, delay, answer):
    """Runs the plan, and kills itself `delay` seconds after its Nth call into or out of C."""
    calls = 0

    def count(frame, event, function):
        nonlocal calls
        if event in ("c_call", "c_return") and function.__name__ in WATCHED:
            calls += 1
            if calls == last_call and delay:
                signal.setitimer(signal.ITIMER_REAL, delay)  # with no handler, it kills outright
            elif calls == last_call:
                os.kill(os.getpid(), signal.SIGKILL)

    def listen(event):
        if hasattr(event, "nodes"):
            sys.setprofile(count)
            threading.setprofile(count)

    try:
        result = run_plan(root / "plan.json", directory=root, on_event=listen, **options)
        # After a kill between the last commit and the run's end, LOGS has nothing left to save.
        ended = (n for n in result.nodes.values() if (n.node, n.status) != ("LOG", "skipped"))
        outcome = {"failures": [node.message for node in ended if node.status != "ok"]}
    except UsageError as error:
        outcome = {"refusal": str(error), "asks": [question.node for question in error.questions]}
    signal.setitimer(signal.ITIMER_REAL, 0)
    sys.setprofile(None)
    answer.send(outcome | {"calls": calls})
    os._exit(0)


def forkserver():
    """Forking from a process that has done the imports makes a kill cheap."""
    processes = multiprocessing.get_context("forkserver")
    runtime = [f"etlx_exec.{name}" for name in ("api", "local", "statements.running")]
    processes.set_forkserver_preload(["bench.crash", *runtime])
    with mock.patch.dict(os.environ, PYTHONPATH=os.pathsep.join(sys.path)):
        multiprocessing.forkserver.ensure_running()
    return processes


class Experiment:
    """Any loss is an AssertionError."""

    def __init__(self, store, rows):
        self.store, self.root, self.rows = store, store.project.root, rows
        self.outcomes = Counter()
        # The kills, by how many nodes had their new rows.
        self.reached = Counter()
        self.processes = forkserver()
        store.sql(
            *(f"CREATE TABLE {table} (id BIGINT, day BIGINT)" for table in TABLES),
            "CREATE TABLE run_log (run_id TEXT, name TEXT, start_at TEXT)",
            "INSERT INTO counter VALUES (0, -1)",
        )
        store.project.compile(pipeline(store.connection, rows))
        for self.day in (0, 1):  # the first builds the models whole, so the second is typical
            outcome = self.launch({"date": str(FIRST_DAY + timedelta(self.day))})
            assert not outcome["failures"], outcome
            assert self.contents() == expected(self.day, rows)
        self.calls = outcome["calls"]

    def run_next_day(self, kills):
        """`kills` gives the share of a whole run's calls after which to kill, and the delay."""
        self.day += 1
        old, new = expected(self.day - 1, self.rows), expected(self.day, self.rows)
        options = {"date": str(FIRST_DAY + timedelta(self.day))}
        while True:
            share, delay = next(kills, (None, 0))
            outcome = self.launch(options, share and max(1, round(share * self.calls)), delay)
            if outcome is None:
                self.outcomes["kills"] += 1
                found = self.contents()
                self.reached[sum(found[node] == new[node] for node in found)] += 1
                for node in found:
                    assert found[node] in (old[node], new[node]), f"{node} is half written"
                options = {"resume": True}
            elif outcome.get("asks"):
                # Do what the message asks: look at the data, and say which way it went.
                [node] = outcome["asks"]
                committed = self.contents()[node] == new[node] if node in new else self.has_logged()
                options = {"resume": True, "assume_done" if committed else "repeat": node}
                doubt = f"in doubt, {'had' if committed else 'had not'} committed"
                self.outcomes[doubt if "in doubt" in outcome["refusal"] else "asked again"] += 1
            else:
                assert "nothing to resume" in outcome.get("refusal", "nothing to resume"), outcome
                assert not outcome.get("failures"), outcome
                break
        assert self.contents() == new, "the resumed run differs from a whole one"
        assert self.has_logged()

    def launch(self, options, last_call=None, delay=0):
        """What the run reported, or `None` if it was killed."""
        answer, theirs = self.processes.Pipe(duplex=False)
        arguments = (self.root, options, last_call, delay, theirs)
        process = self.processes.Process(target=victim, args=arguments)
        process.start()
        process.join()
        assert process.exitcode in (0, -signal.SIGKILL, -signal.SIGALRM)
        # A server may still be carrying out the dead client's COMMIT.
        while self.store.server and self.store.sql(OTHER_CLIENTS[self.store.kind]):
            time.sleep(0.005)
        return None if process.exitcode else answer.recv()

    def contents(self):
        names = [name for each in expected(0, 0).values() for name in each]
        tables = [name for name in names if not name.startswith("out/")]
        found = {name: [] for name in names}
        every = " UNION ALL ".join(f"SELECT '{table}', id, day FROM {table}" for table in tables)
        for table, *row in self.query(every):
            found[table].append(tuple(row))
        for name in found.keys() - tables:
            files = [self.root / name, *(self.root / name).rglob("*")]
            lines = (line for file in files if file.is_file() for line in file.read_text().split())
            found[name] = [tuple(map(int, line.split(","))) for line in lines]
        return {
            node: {name: sorted(found[name]) for name in each}
            for node, each in expected(0, 0).items()
        }

    def has_logged(self):
        log = self.query("SELECT run_id, name, start_at FROM run_log")
        assert len(log) == len(set(log)), "a log record was saved twice"
        return len({run_id for run_id, _, _ in log}) == self.day + 1

    def query(self, sql):
        """Opening a database file repairs it, as the resumed run must, so this reads a copy."""
        if self.store.server:
            return self.store.sql(sql)
        with tempfile.TemporaryDirectory() as folder:
            for file in self.root.glob("w.*"):
                shutil.copy(file, folder)
            Path(folder, "lake").symlink_to(self.root / "lake")
            return Store(self.store.kind, Project(Path(folder))).sql(sql)


OTHER_CLIENTS = {
    "postgres": "SELECT 1 FROM pg_stat_activity WHERE application_name LIKE 'etlx-exec%'",
    "mariadb": "SELECT 1 FROM information_schema.processlist"
    " WHERE id <> connection_id() AND db = database()",
}


@contextlib.contextmanager
def database_of(kind):
    """A database on a server of its own, if the store needs one."""
    with tempfile.TemporaryDirectory() as folder:
        if kind == "postgres":
            server = PostgresServer(max(Path("/usr/lib/postgresql").glob("*/bin")), Path(folder))
        elif kind == "mariadb":
            server = MariaDBServer(shutil.which("mariadbd") or "/usr/sbin/mariadbd", Path(folder))
        else:
            yield None
            return
        server.start()
        try:
            server.database("postgres" if kind == "postgres" else "mysql").sql(
                "CREATE DATABASE crash"
            )
            yield server.database("crash")
        finally:
            server.stop()


def measure(kind, kills, seed, rows):
    chance = random.Random(seed)
    with tempfile.TemporaryDirectory() as root, database_of(kind) as database:
        experiment = Experiment(Store(kind, Project(Path(root)), database), rows)

        def points():
            while experiment.outcomes["kills"] < kills:
                # Each resumed run gets further, so short runs reach every point too.
                yield chance.uniform(0.001, 0.45), chance.choice((0, chance.uniform(1e-5, 0.005)))

        while experiment.outcomes["kills"] < kills:
            experiment.run_next_day(points())
    reached = [experiment.reached[nodes] for nodes in range(len(expected(0, 0)) + 1)]
    return {**experiment.outcomes, "days": experiment.day - 1, "kills by nodes done": reached}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("stores", nargs="*", default=STORES, help=", ".join(STORES))
    parser.add_argument("--kills", type=int, default=200, help="for each kind of store")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rows", type=int, default=2000)
    options = parser.parse_args()
    for kind in options.stores:
        print(
            kind, json.dumps(measure(kind, options.kills, options.seed, options.rows)), flush=True
        )


if __name__ == "__main__":
    main()
