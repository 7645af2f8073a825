"""The executor that hands each step to a Dask worker."""

# mypy: allow-untyped-calls

import threading
import time
import uuid
from collections.abc import Sequence
from contextlib import closing

import msgspec
from distributed import Future, KilledWorker
from msgspec.structs import replace

from etlx_exec.cluster import handover
from etlx_exec.cluster.dask_link import Link
from etlx_exec.cluster.dask_orders import Order, Reply, Ticket
from etlx_exec.errors import StepError
from etlx_exec.executor import Checkpoint, Progress, StepRequest, StepResult
from etlx_exec.settings import Settings
from etlx_exec.stopping import Stop
from etlx_plan.placement import files_left
from etlx_plan.plan import Node

_POLL_SECONDS = 0.2
# A step that runs out of memory would otherwise kill every worker in turn.
_MOST_LOSSES = 3
_LOST = "its worker was lost"


class _NoResult(Exception):
    """The step will give no result. The argument says why."""

    # Whether the step may have begun. It has not if the caller took its ticket back.
    began = True
    # Whether it may have taken effect, and is unsafe to repeat.
    in_doubt = False


class DaskExecutor:
    def __init__(self, link: Link, nodes: Sequence[Node], settings: Settings) -> None:
        self.threads = sum(link.workers().values()) or 1
        self._link = link
        self._nodes = {node.id: node for node in nodes}
        self._settings = settings
        self._caller = uuid.uuid4().hex
        # By run and node, the worker that ran the last step and holds its files.
        self._last_workers: dict[tuple[str, str], str] = {}
        # Why the cluster can run nothing more.
        self._broken = ""

    def run(self, request: StepRequest, stop: Stop, checkpoint: Checkpoint) -> StepResult:
        for losses in range(_MOST_LOSSES):
            try:
                result = self._run_where_its_file_is(request, stop, checkpoint)
            except _NoResult as loss:
                self._last_workers.pop((request.run.run_id, request.node), None)
                if self._broken:
                    stop.request(self._broken)
                reason = str(loss)
                if loss.in_doubt or stop.reason:
                    return _failure(request, reason, in_doubt=loss.in_doubt)
            else:
                return self._with_remarks(request, result, repeated=losses > 0)
        return _failure(request, f"{reason}, {_MOST_LOSSES} times; does it need more memory?")

    def close(self) -> None:
        if not self._broken:
            self._link.finish(self._caller)
        self._link.close()

    def _with_remarks(self, request: StepRequest, result: StepResult, repeated: bool) -> StepResult:
        node = self._nodes[request.node]
        remarks = [result.message, f"repeated, because {_LOST}" if repeated else ""]
        is_last = result.status == "ok" and request.step is node.steps[-1]
        if (
            is_last
            and request.step.name not in (node.maintenance or {})
            and (files := files_left(node))
        ):
            worker = self._last_workers[request.run.run_id, node.id]
            remarks.append(f"left {', '.join(files)} on the worker {worker}")
        return replace(result, message="; ".join(filter(None, remarks)))

    def _run_where_its_file_is(
        self, request: StepRequest, stop: Stop, checkpoint: Checkpoint
    ) -> StepResult:
        node, node_key = self._nodes[request.node], (request.run.run_id, request.node)
        if not handover.needs_file(node, request):
            return self._send(request, None, stop, checkpoint)
        if node_key not in self._last_workers:
            made = self._send(handover.remake(node, request), None, stop, checkpoint)
            if made.status == "failed":
                del self._last_workers[node_key]
                return handover.not_remade(made)
        return self._send(request, self._last_workers[node_key], stop, checkpoint)

    def _send(
        self, request: StepRequest, worker: str | None, stop: Stop, checkpoint: Checkpoint
    ) -> StepResult:
        if reason := self._broken or stop.reason:
            raise _NoResult(reason)
        if not request.step.repeatable:
            checkpoint("in_doubt")
        key = f"etlx-{uuid.uuid4().hex}"
        order = Order(caller=self._caller, key=key, settings=self._settings, request=request)
        try:
            reply = self._exchange(order, worker, stop)
        except _NoResult as loss:
            loss.in_doubt = loss.began and not request.step.repeatable
            raise
        assert reply.result
        self._last_workers[request.run.run_id, request.node] = reply.worker
        return reply.result

    def _exchange(self, order: Order, worker: str | None, stop: Stop) -> Reply:
        try:
            with closing(Ticket(self._link.client, order.key)) as ticket:
                ticket.issue()
                future = self._link.submit(order, worker)
                try:
                    self._wait(future, ticket, worker, stop)
                    return self._reply(future, ticket)
                except _NoResult as loss:
                    loss.began = loss.began and not ticket.take()
                    raise
                finally:
                    future.release()
        except (_NoResult, StepError):
            raise
        # Dask has many ways to say that it has lost its connection.
        except Exception as error:
            self._broken = f"the Dask scheduler was lost ({type(error).__name__}: {error})"
            raise _NoResult(self._broken) from error

    def _wait(
        self, future: "Future[bytes | str]", ticket: Ticket, worker: str | None, stop: Stop
    ) -> None:
        """Wait for the task. A stop withdraws it or, if it has begun, asks it to end."""
        asked, deadline = False, time.monotonic() + self._link.timeout
        ended = threading.Event()
        future.add_done_callback(lambda _: ended.set())
        while not ended.wait(_POLL_SECONDS):
            if stop.reason and not asked:
                if ticket.take():
                    withdrawn = _NoResult(stop.reason)
                    withdrawn.began = False
                    raise withdrawn
                ticket.ask_to_stop(stop.reason)
                asked = True
            workers = self._link.workers()
            if worker and worker not in workers:
                raise _NoResult(_LOST)
            if workers:
                deadline = time.monotonic() + self._link.timeout
            elif time.monotonic() > deadline:
                self._broken = f"the cluster has had no worker for {self._link.timeout:g} s"
                raise _NoResult(self._broken)

    def _reply(self, future: "Future[bytes | str]", ticket: Ticket) -> Reply:
        try:
            answer = future.result(timeout=self._link.timeout)
        except (KilledWorker, TimeoutError) as error:
            raise _NoResult(_LOST) from error
        except Exception as error:
            answer = f"{type(error).__name__}: {error}"
        if isinstance(answer, str):
            # With the ticket gone, the step began: here, or on a worker that was lost.
            if not ticket.take():
                raise _NoResult(f"its worker gave no result ({answer})")
            raise StepError(f"a worker refused the step: {answer}")
        reply = msgspec.json.decode(answer, type=Reply)
        if reply.result is None:
            raise _NoResult(_LOST)
        return reply


def _failure(request: StepRequest, message: str, *, in_doubt: bool = False) -> StepResult:
    progress: Progress = "committed" if request.hooks_only else "untouched"
    if in_doubt:
        progress = "in_doubt"
        message += ", so the step is in doubt: it may have taken effect, and is unsafe to repeat"
    return StepResult(status="failed", progress=progress, message=message)
