import json
import os
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest

from support import BIN


class Background:
    """`etlx-exec plan.json --json`, running while the test goes on."""

    def __init__(self, project, arguments, env, options):
        self.root = project.root
        self.process = subprocess.Popen(
            [BIN / "etlx-exec", "plan.json", "--json", *arguments],
            cwd=project.root,
            env=os.environ | (env or {}),
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options,
        )

    def wait_until(self, condition):
        while not condition():
            assert self.process.poll() is None, self.process.communicate()
            time.sleep(0.01)

    def wait_for_file(self, pattern):
        self.wait_until(lambda: any(self.root.glob(pattern)))

    def finish(self):
        """Returns the exit status, and each node's last event."""
        output, self.stderr = self.process.communicate()
        self.events = [json.loads(line) for line in output.splitlines()]
        nodes = {event["node"]: event for event in self.events if event["event"] == "node"}
        return self.process.returncode, nodes


@pytest.fixture
def start(project):
    started = []

    def start(*arguments, env=None, **options):
        started.append(Background(project, arguments, env, options))
        return started[-1]

    yield start
    for each in started:
        each.process.kill()
        each.process.wait()


@pytest.fixture
def sqlite(project):
    def query(sql, database="s.db"):
        with closing(sqlite3.connect(project.root / database)) as connection, connection:
            return connection.execute(sql).fetchall()

    return query


@pytest.fixture
def warehouse(project):
    """An empty w.duckdb: a store that no node writes must exist."""
    project.query("SELECT 1")
