"""Time whole processes side by side."""

import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

ENVIRONMENT = os.environ | {"DO_NOT_TRACK": "1"}


@dataclass
class Command:
    arguments: list
    folder: Path
    # Makes the run cold.
    reset: Callable[[], None] = lambda: None
    # Its workers' memory is only seen by watching them.
    has_workers: bool = False
    status: int = 0
    # Keeps the compile cache between runs. Without it, each run has an empty one.
    cache: Path | None = None


@dataclass
class Cost:
    seconds: float
    mebibytes: float
    cpu_seconds: float


def measure(command):
    command.reset()
    peak, done = [0], threading.Event()
    with tempfile.TemporaryFile() as output, tempfile.TemporaryDirectory() as empty:
        environment = ENVIRONMENT | {"XDG_CACHE_HOME": str(command.cache or empty)}
        start = time.perf_counter()
        process = subprocess.Popen(
            command.arguments, cwd=command.folder, env=environment, stdout=output, stderr=output
        )
        if command.has_workers:
            threading.Thread(target=_watch, args=(process.pid, peak, done)).start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        done.set()
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != command.status:
            output.seek(0)
            sys.exit(f"{command.arguments} failed:\n{output.read()[-2000:].decode()}")
    return Cost(
        seconds, max(usage.ru_maxrss / 1024, peak[0] / 2**20), usage.ru_utime + usage.ru_stime
    )


def _watch(pid, peak, done):
    while not done.wait(0.2):
        with suppress(psutil.Error):
            parent = psutil.Process(pid)
            family = [parent, *parent.children(recursive=True)]
            peak[0] = max(peak[0], sum(member.memory_info().rss for member in family))


def side_by_side(commands, rounds):
    """The median cost of each named command. They take turns, so that all meet the same machine."""
    costs = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            costs[name].append(measure(command))
    return {
        name: Cost(
            statistics.median(cost.seconds for cost in runs),
            max(cost.mebibytes for cost in runs),
            statistics.median(cost.cpu_seconds for cost in runs),
        )
        for name, runs in costs.items()
    }


def row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))
