"""Run a node under `--stale`: first ask whether it is fresh, and afterwards record what it gave."""

import time
from typing import TYPE_CHECKING, Literal

from msgspec.structs import replace

from etlx_exec.executor import StepRequest, StepResult
from etlx_exec.scheduling.node_run import NodeRun
from etlx_exec.scheduling.run import RunContext
from etlx_plan.events import NodeEnded, Status
from etlx_plan.plan import Node, Step

if TYPE_CHECKING:
    from etlx_exec.freshness.tracker import Tracker

_LOOKED = StepResult(status="ok", progress="done")


class StaleRun(NodeRun):
    """Both may open the node's stores, so the scheduler sees them as steps with all its locks."""

    def __init__(self, run: RunContext, node: Node, tracker: "Tracker") -> None:
        super().__init__(run, node)
        self._tracker = tracker
        self._phase: Literal["check", "run", "record", "over"] = "check"
        self._look = Step("look", locks=tuple(lock for step in node.steps for lock in step.locks))
        whole_steps = (step for step in self._left if self._before(step) != "committed")
        self._to_run = replace(node, steps=tuple(whole_steps))

    def next_step(self) -> Step | None:
        if self._phase == "run":
            if step := super().next_step():
                return step
            self._phase = "record"
        return None if self._phase == "over" else self._look

    def request(self) -> StepRequest:
        if self._phase == "run":
            return super().request()
        return StepRequest(run=self._facts, node=self.node.id, step=self._look)

    def attempt(self, request: StepRequest) -> tuple[StepResult, float]:
        if self._phase == "run":
            return super().attempt(request)
        began = time.perf_counter()
        if self._phase == "record":
            succeeded = all(result.status == "ok" for _, result in self._results)
            self._tracker.after_run(self._to_run, succeeded=succeeded)
        else:
            self._reasons = self._tracker.why_run(self._to_run)
            self._notice = self._tracker.before_run(self._to_run) if self._reasons else ""
        return _LOOKED, time.perf_counter() - began

    def finish(self, result: StepResult, seconds: float) -> None:
        if self._phase == "run":
            super().finish(result, seconds)
            return
        self._seconds += seconds
        self._phase = "run" if self._phase == "check" and self._reasons else "over"

    def end(self, status: Status | None = None, message: str = "") -> NodeEnded:
        if status or self._reasons:
            return super().end(status, message)
        # For `--resume`, a fresh node is as good as done.
        for step in self._left:
            self._run.journal.add(self._mark(step, "done"))
        return super().end("fresh")


def node_run(run: RunContext, node: Node) -> NodeRun:
    return StaleRun(run, node, run.tracker) if run.tracker and node.steps else NodeRun(run, node)
