"""What runs on a Dask worker: the local executor, on that worker's DuckDB and environment."""

import os
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec
from distributed import Status, Worker, get_worker
from msgspec.structs import replace

from etlx_exec.cluster import check_worker
from etlx_exec.cluster.dask_orders import Inspection, Order, Reply, Ticket
from etlx_exec.errors import UsageError
from etlx_exec.executor import StepRequest, StepResult
from etlx_exec.local import LocalExecutor
from etlx_exec.settings import Settings
from etlx_exec.state.folder import added_variables
from etlx_exec.stopping import Stop
from etlx_plan.walk import variables_of

_POLL_SECONDS = 0.2
# Dask pauses a worker at 80% of its memory and kills it at 95%; DuckDB should spill before that.
_MEMORY_SHARE = 0.6
# A caller that was killed never says that it has finished.
_ABANDONED_SECONDS = 86400


class _Workspace:
    """One caller's DuckDB and folder. Callers cannot share these, as they share no locks."""

    def __init__(self, worker: Worker, settings: Settings) -> None:
        os.environ.update(added_variables())
        self._folder = tempfile.TemporaryDirectory(prefix="etlx-", dir=worker.local_directory)
        limit = worker.memory_manager.memory_limit
        if limit and not settings.memory_limit:
            settings = replace(settings, memory_limit=f"{int(limit * _MEMORY_SHARE)}B")
        self._executor = LocalExecutor(replace(settings, instances=self._folder.name))
        self._running: set[Stop] = set()
        self._last_used = time.monotonic()

    @property
    def is_abandoned(self) -> bool:
        return not self._running and time.monotonic() - self._last_used > _ABANDONED_SECONDS

    def run(self, request: StepRequest, stop: Stop) -> StepResult:
        facts = replace(request.run, scratch=Path(self._folder.name, request.run.run_id).as_posix())
        self._running.add(stop)
        try:
            # No checkpoints are needed: the caller already recorded an unsafe step as in doubt.
            return self._executor.run(replace(request, run=facts), stop, lambda progress: None)
        finally:
            self._last_used = time.monotonic()
            self._running.remove(stop)

    def close(self) -> None:
        self._executor.close()
        self._folder.cleanup()


_workspaces: dict[str, _Workspace] = {}
_workspaces_lock = threading.Lock()


def inspect(message: bytes, worker: Worker) -> bytes:
    """Raises a UsageError that says what this worker lacks."""
    inspection = msgspec.json.decode(message, type=Inspection)
    _Workspace(worker, inspection.settings).close()
    check_worker(inspection.plan)
    return b""


def perform(message: bytes, _: None) -> bytes:
    order, worker = msgspec.json.decode(message, type=Order), get_worker()
    with _workspaces_lock:
        if order.caller not in _workspaces:
            _workspaces[order.caller] = _Workspace(worker, order.settings)
        workspace = _workspaces[order.caller]
    # This worker may have joined after the inspection.
    if missing := [name for name in variables_of(order.request.step) if name not in os.environ]:
        raise UsageError(f"{missing[0]} is not set on the worker {worker.address}")
    result = None
    with closing(Ticket(worker.client, order.key)) as ticket:
        if ticket.take():
            with _watching(worker, order.key, ticket) as stop:
                result = workspace.run(order.request, stop)
    return msgspec.json.encode(Reply(worker=worker.address, result=result))


def finish(caller: bytes, _: Worker) -> bytes:
    with _workspaces_lock:
        for name, workspace in list(_workspaces.items()):
            if name == caller.decode() or workspace.is_abandoned:
                _workspaces.pop(name).close()
    return b""


@contextmanager
def _watching(worker: Worker, key: str, ticket: Ticket) -> Iterator[Stop]:
    """Stop the step if the caller asks, or if its result could no longer be delivered."""
    stop, ended = Stop(), threading.Event()

    def watch() -> None:
        while not stop.reason and not ended.wait(_POLL_SECONDS):
            try:
                stop.request(_why_unwanted(worker, key) or ticket.reason_to_stop())
            except Exception:
                stop.request("the worker has lost its scheduler")

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield stop
    finally:
        ended.set()


def _why_unwanted(worker: Worker, key: str) -> str:
    if worker.status in (Status.closing, Status.closed, Status.failed):
        return "the worker is shutting down"
    task = worker.state.tasks.get(key)
    return "the caller has gone" if task is None or task.state == "cancelled" else ""
