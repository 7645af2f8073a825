"""Use the other cores to make records ahead of the compile.

Each worker compiles a share of the jobs as if they were the whole pipeline, and hands back only its
records. The compile itself still does every job, in order, and finds much of the work recorded. So
neither the number of workers nor the failure of one can change a result.
"""

import logging
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import pairwise
from typing import IO, NoReturn

from etlxc.cache.records import Records
from etlxc.ir.jobs import Pipeline

# With fewer jobs than this, a worker costs more than it saves.
LEAST_JOBS = 100
_MOST_PROCESSES = 8
# The compile resolves this many jobs while a worker takes one through all the passes.
_OWN_SHARE = 1.5


def usable_cores() -> int:
    """Workers are forked, which is safe only on Linux and while there is one thread."""
    if sys.platform != "linux":
        return 1
    return min(len(os.sched_getaffinity(0)), _MOST_PROCESSES)


def shares(
    pipeline: Pipeline, processes: int, records: Records, rehearse: Callable[[Pipeline], object]
) -> Iterator[Pipeline]:
    """The pipeline in consecutive parts. Each is given once its worker's records have come."""
    total = len(pipeline.jobs)
    # With the records of an earlier compile, little is left to share.
    workers = 0 if records.has_earlier else min(processes, total // LEAST_JOBS) - 1
    size = int(total / (max(workers, 0) + _OWN_SHARE))
    cuts = [0, *(total - size * n for n in range(workers, 0, -1)), total]
    own, *others = [replace(pipeline, jobs=pipeline.jobs[a:b]) for a, b in pairwise(cuts)]
    with ExitStack() as running:
        pipes = [_start(share, rehearse, running) for share in others]
        yield own
        for share, pipe in zip(others, pipes, strict=True):
            records.add(pipe.read())
            yield share


def _start(
    share: Pipeline, rehearse: Callable[[Pipeline], object], running: ExitStack
) -> IO[bytes]:
    reading, writing = os.pipe()
    reader = running.enter_context(os.fdopen(reading, "rb"))
    with (
        os.fdopen(writing, "wb") as writer,
        suppress(OSError),
    ):  # there may be no room for a process
        if not (worker := os.fork()):
            reader.close()  # or a write would wait forever after the compile has died
            _work(share, rehearse, writer)
        running.callback(_stop, worker)
    return reader


def _stop(worker: int) -> None:
    with suppress(ChildProcessError):  # where SIGCHLD is ignored, it is gone already
        if os.waitpid(worker, os.WNOHANG) == (0, 0):
            os.kill(worker, signal.SIGKILL)
            os.waitpid(worker, 0)


def _work(share: Pipeline, rehearse: Callable[[Pipeline], object], writer: IO[bytes]) -> NoReturn:
    try:
        logging.disable()  # the compile itself prints `console.log`
        records = Records()
        # A share is not a whole pipeline, so a pass may fail. What was recorded by then is right.
        with suppress(Exception), records.in_use():
            rehearse(share)
        writer.write(records.to_bytes())
        writer.flush()
    finally:
        os._exit(0)
