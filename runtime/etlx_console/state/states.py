"""What the items' states mean for a run, and for a whole pipeline."""

from datetime import date
from functools import lru_cache
from typing import NamedTuple

from etlx_console.clock import Clock
from etlx_console.errors import Refused
from etlx_console.plans import Workflows
from etlx_console.registry import Registry
from etlx_console.registry.pipelines import Pipeline
from etlx_console.registry.runs import FELL_SHORT, Run
from etlx_console.state.day import Day, ItemState
from etlx_console.state.staleness import Question, Staleness
from etlx_plan.plan import Node

# A pipeline has the first of these that any of its items has.
_WORST_FIRST = (
    *("failed", "interrupted", "cancelled", "blocked"),
    *("dropped", "cleaned", "stale", "", "warned"),
)


class Standing(NamedTuple):
    """A pipeline's status, and the run and the item that it comes from."""

    status: str
    run: Run | None = None
    item: str = ""


class States:
    def __init__(
        self, registry: Registry, workflows: Workflows, staleness: Staleness, clock: Clock
    ) -> None:
        self._registry = registry
        self._workflows = workflows
        self._staleness = staleness
        self._clock = clock
        # The list of pipelines would otherwise read every plan at each redraw.
        self._standing = lru_cache(maxsize=1024)(self._work_out_standing)

    def on(self, pipeline: int, day: date, *, ask: bool = False) -> Day:
        """With `ask`, the runtime checks what is stale, and a later call has its answer."""
        recorded = self._recorded(pipeline, day)
        last = self._registry.runs.last_to_change_data(pipeline)
        if last is None or self._registry.runs.active(pipeline):
            return recorded
        question = Question(pipeline, recorded.workflow.version, day, last.id, recorded.provable())
        recorded.verdicts = self._staleness.verdicts(question, ask=ask)
        return recorded

    def items_of(self, run: Run) -> list[Node]:
        """What the run was asked for, in the latest version. Empty if that is gone."""
        workflow = self._workflows.latest(self._registry.pipelines.get(run.pipeline))
        target = self._registry.pipelines.target_now(run.pipeline, run.target, run.version)
        return workflow.select(target) if workflow.has(target) else []

    def made_up(self, run: Run) -> dict[date, int]:
        """The dates of a run that fell short or was missed, each with the run that finished it."""
        is_short = run.status in (*FELL_SHORT, "refused", "missed")
        if run.mode != "run" or run.from_terminal or not is_short:
            return {}
        later = self._registry.runs.dates(run.pipeline, after=run.id)
        try:
            found = {day: self._finisher(run, day) for day in run.dates if day in later}
        except Refused:  # Its plan cannot be read, which its own page explains.
            return {}
        return {day: id for day, id in found.items() if id > run.id}

    def can_resume(self, run: Run) -> bool:
        fell_short = run.mode == "run" and run.status in FELL_SHORT and not run.from_terminal
        return bool(fell_short and run.runtime_id and not self.made_up(run))

    def run_to_resume(self, pipeline: int, day: date) -> Run | None:
        """The last run for the date that is still unfinished."""
        runs = self._registry.runs.newest(10, pipeline=pipeline, statuses=FELL_SHORT, date=day)
        return next(filter(self.can_resume, runs), None)

    def standing(self, pipeline: Pipeline) -> Standing:
        runs = self._registry.runs
        if active := runs.active(pipeline.id):
            return Standing(active[0].status, active[0])
        if not (newest := runs.newest(1, pipeline=pipeline.id)):
            return Standing("")
        today = self._clock().astimezone().date()
        try:
            return self._standing(pipeline, newest[0], today, self._staleness.changes)
        except Refused:  # Its plan cannot be read, which its own page explains.
            return Standing(newest[0].status, newest[0])

    def _work_out_standing(self, pipeline: Pipeline, newest: Run, today: date, _: int) -> Standing:
        runs, last = self._registry.runs, self._recorded(pipeline.id, None)
        for run in runs.newest(1, pipeline=pipeline.id, mode="run", statuses=("refused",)):
            if not run.resumes and (run == newest or not self._has_run_since(run, last)):
                return Standing(run.status, run)
        if not (dates := runs.dates(pipeline.id)):
            return Standing("")
        current = self.on(pipeline.id, max(dates, key=dates.__getitem__)).items
        states = [(id, current[id] if current[id].result else it) for id, it in last.items.items()]
        # Making up an earlier date must not hide what went wrong on the latest one.
        if latest := max((day for day in dates if day <= today), default=None):
            items = self.on(pipeline.id, latest).items
            states += [(id, state) for id, state in items.items() if state.result]
        id, worst = min(states, key=lambda pair: _rank(pair[1]), default=("", ItemState()))
        if worst.status not in _WORST_FIRST:
            return Standing("ok", runs.get(max(dates.values())))
        cause = runs.get(worst.result.run) if worst.result else None
        return Standing(worst.status or "partial", cause, id)

    def _has_run_since(self, run: Run, last: Day) -> bool:
        results = (last.last_results.get(node.id) for node in self.items_of(run))
        return all(result and result.run > run.id for result in results)

    def _finisher(self, run: Run, day: date) -> int:
        """The last run that the items needed to get through the date, or 0 if some have not."""
        items = self._recorded(run.pipeline, day)
        states = [items.recorded(node.id) for node in self.items_of(run) if not node.saves_records]
        runs = [state.result.run if state.result and state.is_done else 0 for state in states]
        # What a run did before it fell short counts. One that never began needs all done again.
        oldest = 1 if run.runtime_id else run.id
        return max(runs) if min(runs, default=0) >= oldest else 0

    def _recorded(self, pipeline: int, day: date | None) -> Day:
        workflow = self._workflows.latest(self._registry.pipelines.get(pipeline))
        return Day(self._registry, workflow, day)


def _rank(state: ItemState) -> int:
    return _WORST_FIRST.index(state.status) if state.status in _WORST_FIRST else len(_WORST_FIRST)
