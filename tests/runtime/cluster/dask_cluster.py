"""A Dask scheduler and worker processes on loopback. Each worker has a folder of its own."""

import json
import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from support import BIN

# Without these Dask listens on every interface, for its HTTP routes too.
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def wait_until(condition):
    while not (found := condition()):
        time.sleep(0.02)
    return found


@dataclass(frozen=True)
class Member:
    process: subprocess.Popen
    folder: Path

    def wait_for(self, words):
        log = self.folder / "dask.log"
        wait_until(lambda: words in log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()


class Cluster:
    def __init__(self, root, environment=None, protocol="tcp"):
        self.root = root
        self.workers = []
        self._environment = environment or {}
        self._protocol = protocol
        self._count = 0
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", "at.json")
        self.scheduler.wait_for("Registering Worker plugin")
        self.address = json.loads((self.scheduler.folder / "at.json").read_text())["address"]

    def add_workers(self, count=1, environment=None):
        options = ("--no-nanny", "--nthreads", "1", "--local-directory", "spill")
        added = [
            self._start("worker", self.address, *options, environment=environment)
            for _ in range(count)
        ]
        self.workers += added
        for worker in added:
            worker.wait_for("Registered to")
        return added

    def remove(self, worker):
        """As in a power cut. Returns when the scheduler has noticed."""
        log = self.scheduler.folder / "dask.log"
        removed = log.read_text().count("Remove worker")
        self.workers.remove(worker)
        worker.kill()
        wait_until(lambda: log.read_text().count("Remove worker") > removed)

    def close(self):
        for member in (*self.workers, self.scheduler):
            member.kill()

    def _start(self, role, *arguments, environment=None):
        self._count += 1
        folder = self.root / f"{role}{self._count}"
        folder.mkdir(parents=True)
        command = [BIN / "dask", role, *arguments, "--protocol", self._protocol, *LOOPBACK]
        variables = os.environ | self._environment | (environment or {})
        with (folder / "dask.log").open("w") as log:
            process = subprocess.Popen(command, cwd=folder, env=variables, stdout=log, stderr=log)
        return Member(process, folder)
