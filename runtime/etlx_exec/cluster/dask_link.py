"""The caller's connection to a Dask scheduler and its workers."""

# mypy: allow-untyped-calls

import logging
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from textwrap import indent
from typing import Any

import dask.config
import msgspec
from dask.utils import parse_timedelta
from distributed import Client, Future
from distributed.utils import silence_logging_cmgr
from distributed.versions import VersionMismatchWarning
from msgspec.structs import replace

from etlx_exec.cluster import RELEASE
from etlx_exec.cluster.dask_orders import Inspection, Order
from etlx_exec.errors import UsageError
from etlx_exec.settings import Settings
from etlx_exec.stopping import Stop
from etlx_plan.plan import Node, Plan


class _Client(Client):
    def __del__(self) -> None:
        """Dask's own would hang, and print a traceback, for a client that never connected."""


class Link:
    def __init__(self, address: str) -> None:
        if not address.strip():
            raise UsageError("--cluster needs a scheduler's address, such as tcp://host:8786")
        # Seconds to wait for the scheduler, and for a worker when there is none.
        self.timeout: float = parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
        self._quiet = ExitStack()
        # Dask logs a traceback for each fault that the run reports in its own words.
        self._quiet.enter_context(silence_logging_cmgr(logging.CRITICAL))
        try:
            with warnings.catch_warnings():
                # The scheduler does not need our libraries, and `check_workers` checks the workers.
                warnings.simplefilter("ignore", VersionMismatchWarning)
                self.client = _Client(address, name="etlx-exec", set_as_default=False)
        except Exception as error:
            self._quiet.close()
            cause = f"{error}: {error.__cause__}" if error.__cause__ else error
            raise UsageError(f"cannot connect to the Dask scheduler {address}: {cause}") from error

    def workers(self) -> dict[str, int]:
        """Each worker's address, and how many steps it runs at a time."""
        return dict(self.client.nthreads())

    def check_workers(
        self, plan: Plan, nodes: Sequence[Node], settings: Settings, stop: Stop
    ) -> None:
        """Report at once all that any worker lacks."""
        datasets = tuple(replace(each, columns=(), influences=()) for each in plan.datasets)
        chosen = replace(plan, nodes=tuple(nodes), datasets=datasets, conf=None)
        message = msgspec.json.encode(Inspection(plan=chosen, settings=settings))
        try:
            self._wait_for_a_worker(stop)
            answers = self.client.run(_on_worker("inspect"), message, on_error="return")
        except OSError as error:
            raise UsageError(f"the Dask scheduler has gone: {error}") from error
        unfit = defaultdict(list)
        for worker, answer in sorted(answers.items()):
            if not isinstance(answer, bytes):
                unfit[str(answer)].append(worker)
        if unfit:
            raise UsageError("\n".join(_on(workers, fault) for fault, workers in unfit.items()))

    def submit(self, order: Order, worker: str | None) -> "Future[bytes | str]":
        """The future gives a Reply as bytes, or as text the reason why the worker refuses."""
        future: Future[bytes | str] = self.client.submit(
            _on_worker("perform"), msgspec.json.encode(order), key=order.key, workers=worker
        )
        return future

    def finish(self, caller: str) -> None:
        with suppress(OSError):
            self.client.run(_on_worker("finish"), caller.encode(), on_error="ignore")

    def close(self) -> None:
        with self._quiet, suppress(OSError):
            self.client.close()

    def _wait_for_a_worker(self, stop: Stop) -> None:
        deadline = time.monotonic() + self.timeout
        while not self.workers():
            if stop.reason or time.monotonic() > deadline:
                raise UsageError(stop.reason or f"no worker has joined in {self.timeout:g} s")
            stop.sleep(0.2)


def _on(workers: list[str], fault: str) -> str:
    more = f" and {len(workers) - 1} more" if workers[1:] else ""
    return f"on the worker {workers[0]}{more}:\n{indent(fault, '  ')}"


def _on_worker(name: str) -> Callable[..., bytes | str]:
    """Wrap a function of `dask_worker` for Dask.

    Dask pickles a nested function by value. So the wrapper runs even where etlxc is missing or is
    another release, and can report that.
    """
    wanted = RELEASE

    def call(message: bytes, dask_worker: Any = None) -> bytes | str:
        from importlib import import_module

        try:
            found = import_module("etlx_exec.cluster").RELEASE
        except ImportError:
            return f"etlxc is not installed; install {wanted}, with its `cluster` extra"
        if found != wanted:
            return f"it runs etlxc {found}, and the caller {wanted}; install one release on both"
        try:
            function = getattr(import_module("etlx_exec.cluster.dask_worker"), name)
            return bytes(function(message, dask_worker))
        except import_module("etlx_exec").UsageError as error:
            return str(error)

    return call
