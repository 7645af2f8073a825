"""Walk the DAG: start each step when its node's needs have ended and its locks are free."""

import heapq
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue

from etlx_exec.call import show_date
from etlx_exec.executor import StepResult
from etlx_exec.scheduling.locks import Locks
from etlx_exec.scheduling.node_run import NodeRun
from etlx_exec.scheduling.run import RunContext, timestamp
from etlx_exec.scheduling.selection import real_needs, why_not_maintained
from etlx_exec.scheduling.stale_run import node_run
from etlx_plan.events import NodeEnded, RunEnded, RunStarted, Status
from etlx_plan.graph import invert
from etlx_plan.plan import Node, Step

# How many waiting steps to look past for one whose locks are free.
_LOOKAHEAD = 32
_DEFERRED = "it runs once, on the last date"


class Scheduler:
    """Nodes that are not selected stay in the graph, so their neighbours keep their order."""

    def __init__(
        self,
        run: RunContext,
        graph: Sequence[Node],
        selected: Sequence[Node],
        elsewhere: Mapping[str, NodeEnded] | None = None,
    ) -> None:
        """`elsewhere` says how nodes ended that another process ran."""
        self._elsewhere = elsewhere or {}
        self._run = run
        self._graph = graph
        self._selected = {node.id: node_run(run, node) for node in selected}
        self._position = {node.id: position for position, node in enumerate(graph)}
        self._dependants = invert({node.id: node.needs for node in graph})
        self._unmet = {node.id: len(node.needs) for node in graph}
        self._ready = [position for position, node in enumerate(graph) if not node.needs]
        self._locks = Locks()
        self._running: dict[Future[tuple[StepResult, float]], tuple[NodeRun, Step]] = {}
        self._finished: SimpleQueue[Future[tuple[StepResult, float]]] = SimpleQueue()
        # For a node that failed or was blocked, the failed node that is the cause.
        self._broken_by: dict[str, str] = {}
        # Nodes that failed, and all that come after them, if only by waiting.
        self._after_failure: set[str] = set()
        self.nodes: dict[str, NodeEnded] = {}

    def run(self) -> RunEnded:
        run, began = self._run, time.perf_counter()
        run_id, date = run.facts.run_id, show_date(run.facts.date)
        run.emit(RunStarted(run_id=run_id, at=timestamp(), date=date, nodes=tuple(self._selected)))
        # The calling thread only waits, so it is always free to take a signal.
        with ThreadPoolExecutor(run.jobs + 1) as pool:
            try:
                pool.submit(self._walk, pool).result()
            except BaseException:
                run.stop.request()
                raise
        counts = Counter(node.status for node in self.nodes.values())
        unfinished = counts["failed"] or counts["blocked"]
        interrupted = run.stop.reason not in ("", run.journal.trouble)
        ended = RunEnded(
            run_id=run_id,
            at=timestamp(),
            date=date,
            status="ok" if not unfinished else "interrupted" if interrupted else "failed",
            duration=time.perf_counter() - began,
            counts=dict(counts),
        )
        run.emit(ended)
        return ended

    def _walk(self, pool: ThreadPoolExecutor) -> None:
        self._start_what_can(pool)
        while self._running:
            future = self._finished.get()
            task, step = self._running.pop(future)
            self._locks.release(step.locks)
            task.finish(*future.result())
            if task.next_step():
                heapq.heappush(self._ready, self._position[task.node.id])
            else:
                self._settle(task.node, task.end())
            self._start_what_can(pool)

    def _start_what_can(self, pool: ThreadPoolExecutor) -> None:
        locked_out: list[int] = []
        while self._ready and len(self._running) < self._run.jobs and len(locked_out) < _LOOKAHEAD:
            position = heapq.heappop(self._ready)
            node = self._graph[position]
            task = self._selected.get(node.id)
            if task is None:
                self._settle(node, self._elsewhere.get(node.id))
            elif not task.has_begun and (verdict := self._why_not(node, task.node)):
                self._settle(node, task.end(*verdict))
            elif (step := task.next_step()) is None:
                self._settle(node, task.end())
            elif self._locks.acquire(step.locks):
                self._start(task, step, pool)
            else:
                locked_out.append(position)
        for position in locked_out:
            heapq.heappush(self._ready, position)

    def _start(self, task: NodeRun, step: Step, pool: ThreadPoolExecutor) -> None:
        if self._run.jobs > 1:
            future = pool.submit(task.attempt, task.request())
        else:
            # Handing the step to another thread and back would cost as much as a small step does.
            future = Future()
            future.set_result(task.attempt(task.request()))
        self._running[future] = (task, step)
        future.add_done_callback(self._finished.put)

    def _why_not(self, node: Node, selected: Node) -> tuple[Status, str] | None:
        if self._run.stop.reason and not node.saves_records:
            return "blocked", self._run.stop.reason
        if not selected.steps and (task := self._run.journal.header.call.maintenance):
            return "skipped", why_not_maintained(selected, task)
        if node.when is None:
            if cause := self._cause(node):
                return "blocked", f"{cause} failed"
            return ("skipped", _DEFERRED) if node.id in self._run.deferred else None
        trouble = not self._after_failure.isdisjoint(node.needs)
        if node.when == ("success" if trouble else "failure"):
            return "skipped", f"it runs only on {node.when}"
        return None

    def _cause(self, node: Node) -> str:
        if not self._broken_by:
            return ""
        return min(filter(None, map(self._broken_by.get, real_needs(node))), default="")

    def _settle(self, node: Node, ended: NodeEnded | None) -> None:
        if ended:
            self.nodes[node.id] = ended
        if ended and ended.status == "failed":
            self._broken_by[node.id] = node.id
        elif node.when is None and (cause := self._cause(node)):
            self._broken_by[node.id] = cause
        if node.id in self._broken_by or not self._after_failure.isdisjoint(node.needs):
            self._after_failure.add(node.id)
        for dependant in self._dependants[node.id]:
            self._unmet[dependant] -= 1
            if not self._unmet[dependant]:
                heapq.heappush(self._ready, self._position[dependant])
