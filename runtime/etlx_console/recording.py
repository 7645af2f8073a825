"""Keep the events of one run as the results of its items."""

from collections import defaultdict

from etlx_console.errors import Refused
from etlx_console.plans import Workflows
from etlx_console.registry import Registry
from etlx_console.registry.results import Result
from etlx_console.registry.runs import Ending, Run, RunStatus
from etlx_plan.events import (
    Event,
    NodeEnded,
    NodeStarted,
    Refusal,
    RunEnded,
    RunStarted,
    Status,
    StepEnded,
)


class Recording:
    """Adding the events again from the start gives the same results."""

    def __init__(self, registry: Registry, workflows: Workflows) -> None:
        self.ended: RunEnded | None = None
        self.refusal: Refusal | None = None
        self._registry = registry
        self._workflows = workflows
        # By node: how each step that was tried has ended.
        self._steps: dict[str, dict[str, Status]] = defaultdict(dict)

    def add(self, run: Run, event: Event) -> None:
        match event:
            case RunStarted():
                renames = self._registry.pipelines.renames_since(run.pipeline, run.version)
                self._registry.results.begin_run(run, event, renames)
                self._registry.runs.set_runtime_id(run.id, event.run_id)
            case NodeStarted():
                self._registry.results.begin_node(run, event)
            case StepEnded():
                self._steps[event.node][event.step] = event.status
            case NodeEnded():
                self._end_node(run, event)
            case RunEnded():
                self.ended = event
            case Refusal():
                self.refusal = event

    def close(self, run: Run, *, lost: str) -> None:
        """Record how the run ended. `lost` is the message if it never said so."""
        self._registry.results.abandon(run.id)
        if run.stop:
            self._registry.results.mark_cancelled(run.id)
        if self.ended:
            ending = self._reported_ending(run, self.ended)
        elif run.stop:
            ending = Ending("cancelled")
        elif self.refusal and not run.runtime_id:
            ending = Ending("refused", self.refusal.message, refusal=self.refusal)
        else:
            ending = Ending("interrupted", lost)
        self._registry.runs.end(run, ending)

    def _end_node(self, run: Run, ended: NodeEnded) -> None:
        steps = self._steps[ended.node]
        try:
            effects = self._workflows.get(run.pipeline, run.version).effects[ended.node]
            wrote = effects.has_written(ended, steps)
        except Refused:  # an upgrade during the run has made its plan unreadable
            wrote = True
        failed = (name for name, status in steps.items() if status == "failed")
        rolled_back = next((name for name in failed if name not in ended.committed), "")
        self._registry.results.end_node(run, ended, wrote=wrote, rolled_back=rolled_back)

    def _reported_ending(self, run: Run, ended: RunEnded) -> Ending:
        results = self._registry.results.of_run(run.id)
        status: RunStatus = ended.status
        if status == "ok" and ended.counts.get("warned"):
            status = "warned"
        elif status == "interrupted" and run.stop:
            status = "cancelled"
        wanted = "warned" if status == "warned" else "failed"
        notable = [result for result in results if result.status == wanted]
        message = "\n".join(f"{result.node}: {result.headline}" for result in notable[:3])
        return Ending(status, message, ended.duration, self._rows(run, results))

    def _rows(self, run: Run, results: list[Result]) -> int | None:
        """The sum over the run's items, less the records that LOGS saves."""
        try:
            nodes = self._workflows.get(run.pipeline, run.version).plan.nodes
        except Refused:  # an upgrade during the run has made its plan unreadable
            return None
        logs = {node.id for node in nodes if node.saves_records}
        counts = [each.rows for each in results if each.rows is not None and each.node not in logs]
        return sum(counts) if counts else None
