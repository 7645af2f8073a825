"""Find the items that a run would do a second time, on top of their own earlier work."""

from datetime import date
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from etlx_console import tools
from etlx_console.effects import UNKNOWN
from etlx_console.plans import Workflow
from etlx_console.registry.results import DONE
from etlx_console.registry.runs import Order, Run
from etlx_console.state.day import Day
from etlx_console.tools import PastRun
from etlx_plan.plan import Node


class Earlier(NamedTuple):
    """An item's work for a date, which is done or under way."""

    # The console's run, or 0 for one that it did not start.
    run: int
    # It follows "and", as in "and run #3 did so for 2024-05-15".
    text: str


class Repeat(NamedTuple):
    item: str
    run: int
    text: str


def find(workflow: Workflow, order: Order, earlier: dict[str, Earlier]) -> list[Repeat]:
    """An append to a table that the same run first builds anew repeats nothing."""
    found, replaced = [], set[str]()
    for node in workflow.chosen(order):
        effects = workflow.effects[node.id]
        if node.id in earlier and (harmed := sorted(effects.unsafe.keys() - replaced)):
            run, text = earlier[node.id]
            harm = _harm(workflow, node.id, harmed[0])
            found.append(Repeat(node.id, run, f"{node.id} {harm}, and {text}."))
        else:  # One that is asked about may be left out, and then replaces nothing.
            replaced.update(effects.replaced)
    return found


def committed(day: Day) -> dict[str, Earlier]:
    return {
        id: Earlier(load.run, _did(f"run #{load.run}", load.date, is_sure=load.status in DONE))
        for id, load in day.committed.items()
    }


def under_way(workflow: Workflow, run: Run, items: list[Node], day: date) -> dict[str, Earlier]:
    work = Earlier(run.id, f"run #{run.id} is about to do so for {run.date}")
    return {
        node.id: work for node in items if workflow.effects[node.id].is_same_load(run.date, day)
    }


class History:
    """The runtime's record of the last runs in a folder, which has those from a terminal too."""

    def __init__(self, workflow: Workflow, folder: Path, own: set[str]) -> None:
        """`own` are the runtime's ids of this pipeline's runs in the console."""
        self._workflow = workflow
        self._folder = folder
        self._own = own
        self._nodes = cache(partial(tools.past_nodes, folder))

    def done_by_others(self, order: Order) -> dict[str, Earlier]:
        """The work that the order would repeat, unless a later clean or drop has removed it."""
        effects = self._workflow.effects
        unsafe = [node.id for node in self._workflow.chosen(order) if effects[node.id].unsafe]
        found: dict[str, Earlier] = {}
        undos: list[PastRun] = []
        for past in tools.history(self._folder) if unsafe and self._folder.is_dir() else ():
            if past.mode in ("clean", "drop"):
                undos.append(past)
            elif past.mode == "run" and past.run_id not in self._own:
                for id in unsafe:
                    is_open = id not in found and effects[id].is_same_load(past.day, order.date)
                    if is_open and (work := self._work(id, past, undos)):
                        found[id] = work
        return found

    def _work(self, id: str, past: PastRun, later_undos: list[PastRun]) -> Earlier | None:
        effects, nodes = self._workflow.effects[id], self._nodes(past.run_id)
        if id not in nodes or ((ended := nodes[id]) and not effects.has_written(ended)):
            return None
        for undo in later_undos:
            if effects.undoes(undo.mode, undo.day, past.day):
                result = self._nodes(undo.run_id).get(id)
                if result and result.status == "ok":
                    return None
        who = f"run {past.run_id}, which was started elsewhere,"
        return Earlier(0, _did(who, past.day, is_sure=bool(ended and ended.status in DONE)))


def _did(who: str, day: date, *, is_sure: bool) -> str:
    return f"{who} {'did' if is_sure else 'may have done'} so for {day}"


def _harm(workflow: Workflow, item: str, dataset: str) -> str:
    if dataset == UNKNOWN:
        return "runs SQL that cannot be analysed"
    name = workflow.dataset_names.get(dataset, dataset)
    appends = workflow.effects[item].unsafe[dataset] == "appends"
    return f"appends to {name}" if appends else f"changes {name}"
