"""Work out the state of each of a pipeline's items for one date."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Literal, NamedTuple

from etlx_console.plans import Workflow
from etlx_console.registry import Registry
from etlx_console.registry.results import DONE, Result, ResultStatus
from etlx_console.state.staleness import Verdicts

ItemStatus = ResultStatus | Literal["", "cleaned", "dropped", "stale"]
# These edges only keep an order: the later item uses nothing that the earlier one makes.
_ORDER_ONLY = ("waits", "overwrites")
_UNLOADED = ("stale", "cleaned", "dropped")
_UNDONE: dict[str, ItemStatus] = {"clean": "cleaned", "drop": "dropped"}


@dataclass(frozen=True)
class ItemState:
    # Empty if it has not run for the date.
    status: ItemStatus = ""
    # Its last run for the date, or the clean or drop that has undone that run.
    result: Result | None = None
    # Why it is stale.
    reason: str = ""
    # If it failed after earlier steps whose work stands: the step that Resume starts at.
    resumes_at: str = ""

    @property
    def is_done(self) -> bool:
        return self.status in DONE


class _Event(NamedTuple):
    run: int = 0
    text: str = ""


class _Upstream(NamedTuple):
    """The last event of each kind, among an item and all the items that it uses."""

    # For the date.
    undone: _Event = _Event()
    written: _Event = _Event()
    # A write, a clean or a drop, for any date.
    changed: _Event = _Event()
    # One of them that is stale.
    stale: str = ""


def _latest(each: Iterable[_Upstream]) -> _Upstream:
    return _Upstream._make(map(max, zip(_Upstream(), *each, strict=True)))


class Day:
    """A pipeline's items for one date. With no date, each is as its own last run left it."""

    def __init__(self, registry: Registry, workflow: Workflow, date: date | None) -> None:
        self.workflow = workflow
        self.date = date
        self._registry = registry
        # The runtime's word. Set it before `items` is read.
        self.verdicts: Verdicts = {}

    @cached_property
    def items(self) -> dict[str, ItemState]:
        """In the order of a run."""
        items: dict[str, ItemState] = {}
        passed_on: dict[str, _Upstream] = {}
        for node in self.workflow.nodes_in_order:
            used = (edge.node for edge in node.edges if edge.reason not in _ORDER_ONLY)
            passed_on[node.id] = upstream = _latest(map(passed_on.__getitem__, used))
            if not node.is_gate:
                items[node.id] = state = self._judged(node.id, upstream)
                passed_on[node.id] = _latest((upstream, self._own_events(node.id, state)))
        return items

    def next_step(self, passed_over: Collection[str] = ()) -> str | None:
        """The first item that needs to run. A load whose rows are in is not one, unless stale."""
        for id, state in self.items.items():
            load = self.committed.get(id)
            is_loaded = load and load.status in DONE and state.status not in _UNLOADED
            if not (state.is_done or is_loaded or id in passed_over):
                return id
        return None

    @cached_property
    def committed(self) -> dict[str, Result]:
        """For each item that is unsafe to repeat, the run whose effect for this date stands."""
        if (day := self.date) is None:
            return {}
        effects, results = self.workflow.effects, self._registry.results
        dates = self._registry.runs.dates(self.workflow.pipeline)
        wanted = [
            (id, other)
            for id in self.workflow.nodes
            if effects[id].unsafe
            for other in dates
            if effects[id].is_same_load(day, other)
        ]
        loads = results.latest(self.workflow.pipeline, wanted, wrote=True)
        return {load.item: load for load in loads if self.standing(load)}

    def standing(self, load: Result) -> frozenset[str]:
        """The datasets that still hold what a run did to them, and would get it a second time."""
        effects = self.workflow.effects
        unsafe = set(effects[load.item].unsafe)
        for undo in self._undos.get(load.item, ()):
            if undo.run > load.run and effects[undo.item].undoes(undo.mode, undo.date, load.date):
                unsafe &= effects[undo.item].kept_by(undo.mode)
        return frozenset(id for id in unsafe if not self._is_overwritten(id, load))

    @cached_property
    def last_results(self) -> dict[str, Result]:
        """Each item's last run, for any date."""
        return self._last(None)

    @cached_property
    def last_writes(self) -> dict[str, Result]:
        """Each item's last run that took effect, for any date."""
        return self._last(None, wrote=True)

    @cached_property
    def counts(self) -> dict[str, Result]:
        """The results of Count rows that nothing has outdated."""
        wanted = [(id, None) for id in self.workflow.nodes]
        return {
            count.item: count
            for count in self._registry.results.latest(self.workflow.pipeline, wanted, mode="rows")
            if count.rows is not None and count.run >= (self._last_change(count.item) or count).run
        }

    def work(self, id: str) -> Result | None:
        """The result that has the item's rows and SQL. A run that found it fresh has neither."""
        result = self.items[id].result
        return self.last_writes.get(id, result) if result and result.status == "fresh" else result

    def provable(self) -> tuple[str, ...]:
        """The items to ask the runtime about. It remembers only each item's last run."""
        return tuple(
            id
            for id, node in self.workflow.nodes.items()
            if node.freshness and not node.freshness.always and self.recorded(id).is_done
            if self._results[id] == self.last_results[id]
            or self.workflow.effects[id].holds_one_date
        )

    def recorded(self, id: str) -> ItemState:
        """The item's state by its own results alone, which is never stale."""
        if (result := self._results.get(id)) is None:
            return ItemState()
        if (undo := self._undo(id, result.date)) and undo.run > result.run:
            return ItemState(_UNDONE[undo.mode], undo)
        return ItemState(result.status, result)

    def _judged(self, id: str, upstream: _Upstream) -> ItemState:
        state = self.recorded(id)
        if state.result and self._can_go_on(state.result, upstream):
            return ItemState(state.status, state.result, resumes_at=state.result.rolled_back)
        if not (state.result and state.is_done) or self.workflow.nodes[id].saves_records:
            return state
        reason = self._why_stale(state.result, upstream)
        return ItemState("stale", state.result, reason) if reason else state

    def _can_go_on(self, result: Result, upstream: _Upstream) -> bool:
        """Whether it would be harmful to repeat the steps before the failed one, and needless."""
        id = result.item
        return (
            bool(result.rolled_back)
            and id in self.committed
            and result == self.last_results[id]
            and self.workflow.edited.get(id, 0) <= result.version
            and upstream.changed.run <= result.run
            and not any(self._is_overwritten(d, result) for d in self.workflow.nodes[id].writes)
        )

    def _why_stale(self, result: Result, upstream: _Upstream) -> str:
        """The runtime's word counts where it has one. Elsewhere the order of the runs decides."""
        id, effects = result.item, self.workflow.effects[result.item]
        if upstream.undone.run > result.run:
            return upstream.undone.text
        verdict = self.verdicts.get(id)
        if verdict == ():
            return ""
        if found := [each.text for each in verdict or () if self.workflow.is_news(id, each)]:
            return "; ".join(found)
        if (edited := self.workflow.edited.get(id, 0)) > result.version:
            return f"it was changed in version {edited}"
        if upstream.written.run > result.run:
            return upstream.written.text
        # A table that every date replaces must follow its inputs, whichever date changed them.
        runs = (result, self.last_results[id], self.last_writes.get(id))
        built = max(each.run for each in runs if each and each.status in DONE)
        if effects.holds_one_date and upstream.changed.run > built:
            return upstream.changed.text
        if upstream.stale and not effects.unsafe:
            return f"it uses {upstream.stale}, which is out of date"
        return ""

    def _own_events(self, id: str, state: ItemState) -> _Upstream:
        def event(result: Result | None) -> _Event:
            if result is None or not self.workflow.effects[id].changes_data:
                return _Event()
            verb = "ran" if result.mode == "run" else f"was {_UNDONE[result.mode]}"
            return _Event(result.run, f"{result.item} {verb} after it, in run #{result.run}")

        return _Upstream(
            undone=event(self._undo(id, self.date)),
            written=event(self._writes.get(id)),
            changed=event(self._last_change(id)),
            stale=id if state.status == "stale" else "",
        )

    def _is_overwritten(self, dataset: str, load: Result) -> bool:
        workflow = self.workflow
        return any(
            build.status in DONE
            and (build.run, workflow.position[build.item])
            > (load.run, workflow.position[load.item])
            and build.version >= workflow.edited.get(build.item, 0)
            and workflow.effects[build.item].overwrites(dataset, build.date, load.date)
            for build in filter(None, map(self.last_writes.get, workflow.writers.get(dataset, ())))
        )

    def _undo(self, id: str, day: date | None) -> Result | None:
        """The last clean or drop that removed the item's rows of that date, or of any."""
        effects = self.workflow.effects
        for undo in self._undos.get(id, ()):
            if day is None or effects[undo.item].undoes(undo.mode, undo.date, day):
                return undo
        return None

    def _last_change(self, id: str) -> Result | None:
        changes = filter(None, (self.last_writes.get(id), self._undo(id, None)))
        return max(changes, key=lambda change: change.run, default=None)

    @cached_property
    def _writes(self) -> dict[str, Result]:
        return self._last(self.date, wrote=True)

    @cached_property
    def _undos(self) -> dict[str, list[Result]]:
        """By item, newest first: its own cleans and drops, and others' that emptied its table."""
        workflow, found = self.workflow, defaultdict(list)
        for undo in self._registry.results.undos(workflow.pipeline):
            if node := workflow.nodes.get(undo.item):
                empties = workflow.effects[node.id].empties
                others = {id for each in node.writes for id in workflow.writers[each]}
                for id in {
                    node.id,
                    *(id for id in others if empties(undo.mode, workflow.effects[id])),
                }:
                    found[id].append(undo)
        return found

    @cached_property
    def _results(self) -> dict[str, Result]:
        return self._last(self.date)

    def _last(self, day: date | None, *, wrote: bool = False) -> dict[str, Result]:
        wanted = [(id, day) for id in self.workflow.nodes]
        found = self._registry.results.latest(self.workflow.pipeline, wanted, wrote=wrote)
        return {result.item: result for result in found}
