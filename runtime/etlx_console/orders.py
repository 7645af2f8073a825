"""Take people's requests for runs, and refuse those that no longer make sense."""

from collections.abc import Sequence
from datetime import date

from msgspec.structs import replace

from etlx_console.clock import Clock
from etlx_console.errors import Conflict, Refused
from etlx_console.plans import Workflows
from etlx_console.registry import Registry
from etlx_console.registry.pipelines import Pipeline
from etlx_console.registry.runs import Order, Resumption, Run


class Orders:
    def __init__(self, registry: Registry, workflows: Workflows, clock: Clock) -> None:
        self._registry = registry
        self._workflows = workflows
        self._clock = clock

    def place(self, order: Order) -> int:
        """Queue a run, and return its id."""
        self._workflows.get(order.pipeline, order.version).select(order.target)
        with self._registry.database.transaction():
            latest = self._registry.pipelines.get(order.pipeline).version
            if order.version != latest:
                raise Conflict(f"Version {latest} was saved just now. Look at it, and try again.")
            for run in self._registry.runs.active(order.pipeline):
                if _as_order(run) == order and not run.stop:
                    raise Conflict(f"Run {run.id} is doing just that already.")
            id = self._registry.runs.add(order, self._clock())
        assert id is not None
        return id

    def repeat(self, run: Run) -> int:
        """The same again, with the latest version."""
        if run.mode in ("clean", "drop"):
            raise Refused("Cleaning and dropping need a new confirmation.")
        return self.place(replace(self._renewed(run), resumes=None))

    def resume(self, run: Run, assume_done: Sequence[str] = (), repeat: Sequence[str] = ()) -> int:
        """Continue where it stopped, with the latest version."""
        if not self.can_resume(run):
            raise Conflict("Only a pipeline's last run can be resumed, and only if it fell short.")
        order = self._renewed(run)
        nodes = self._workflows.get(order.pipeline, order.version).nodes
        if unknown := {*assume_done, *repeat} - nodes.keys():
            raise Conflict(f"The pipeline has no item “{min(unknown)}”.")
        resumes = Resumption(run.id, run.runtime_id, tuple(assume_done), tuple(repeat))
        return self.place(replace(order, resumes=resumes))

    def can_resume(self, run: Run) -> bool:
        fell_short = run.mode == "run" and run.status in ("failed", "cancelled", "interrupted")
        return fell_short and run == self._registry.runs.last_to_change_data(run.pipeline)

    def next_step(self, pipeline: Pipeline, day: date) -> str | None:
        """The first node, in the order of a run, that is not yet done for the date."""
        order = self._workflows.latest(pipeline).order
        return self._registry.results.first_not_done(pipeline.id, order, day)

    def _renewed(self, run: Run) -> Order:
        return replace(_as_order(run), version=self._registry.pipelines.get(run.pipeline).version)


def _as_order(run: Run) -> Order:
    return Order(**{field: getattr(run, field) for field in Order.__struct_fields__})
