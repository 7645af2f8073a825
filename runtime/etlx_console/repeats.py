"""Find the items that a run would do a second time, on top of their own earlier work."""

from collections.abc import Iterable, Iterator
from datetime import date
from typing import NamedTuple

from msgspec.structs import replace

from etlx_console.effects import UNKNOWN
from etlx_console.errors import Refused
from etlx_console.plans import Workflow, Workflows
from etlx_console.registry import Registry
from etlx_console.registry.results import DONE, Result
from etlx_console.registry.runs import Run
from etlx_console.state.day import Day
from etlx_plan.plan import Node


class Earlier(NamedTuple):
    """Work for a date that is done or under way, and that an item would do again."""

    item: str
    datasets: frozenset[str]
    run: int
    # It follows "and", as in "and run #3 did so for 2024-05-15".
    text: str


class Repeat(NamedTuple):
    item: str
    run: int
    text: str


def find(workflow: Workflow, items: list[Node], earlier: Iterable[Earlier]) -> list[Repeat]:
    """An append to a table that the same run first builds anew repeats nothing."""
    by_item: dict[str, list[Earlier]] = {}
    for work in sorted(earlier, key=lambda work: -work.run):
        by_item.setdefault(work.item, []).append(work)
    found, replaced = [], set[str]()
    for node in items:
        effects = workflow.effects[node.id]
        for work in by_item.get(node.id, ()):
            if harmed := work.datasets & effects.unsafe.keys() - replaced:
                harms = " and ".join(_harm(workflow, node.id, id) for id in sorted(harmed))
                found.append(Repeat(node.id, work.run, f"{node.id} {harms}, and {work.text}."))
                break
        else:  # One that is asked about may be left out, and then replaces nothing.
            replaced.update(effects.replaced)
    return found


def committed(day: Day) -> list[Earlier]:
    return [_done(load, day.standing(load)) for load in day.committed.values()]


def in_hooks(day: Day, ids: Iterable[str]) -> list[Earlier]:
    """What these items repeat when they go on at the step that was rolled back."""
    results = filter(None, (day.items[id].result for id in ids))
    return [
        _done(result, day.workflow.effects[result.item].unsafe_in_hooks(result.rolled_back))
        for result in results
    ]


def moved(day: Day, registry: Registry, workflows: Workflows) -> Iterator[Earlier]:
    """Work of an item that no longer does it, where an item that was edited since now does."""
    now, effects = day.workflow, day.workflow.effects
    heirs = [id for id in now.edited if id in now.nodes and effects[id].unsafe]
    dates = {
        other
        for other in registry.runs.dates(now.pipeline)
        if day.date and any(effects[id].is_same_load(day.date, other) for id in heirs)
    }
    wanted = [(id, other) for id in now.edited for other in dates]
    for load in registry.results.latest(now.pipeline, wanted, wrote=True):
        if load.version >= now.edited[load.item]:
            continue
        still_done = effects[load.item].unsafe if load.item in effects else ()
        given_up = _left_by(load, registry, workflows).difference(still_done)
        for id in heirs:
            is_same = day.date and effects[id].is_same_load(day.date, load.date)
            if is_same and now.edited[id] > load.version:
                inherited = replace(load, item=id)
                yield _done(inherited, day.standing(inherited) & given_up)


def _left_by(load: Result, registry: Registry, workflows: Workflows) -> frozenset[str]:
    """By the plan that it ran with: what it did that is unsafe to repeat, and was not undone."""
    try:
        then = workflows.get(load.pipeline, load.version).effects[load.node]
    except Refused:  # An upgrade has made that plan unreadable.
        return frozenset()
    left = frozenset(then.unsafe)
    for undo in registry.results.undos(load.pipeline):
        is_later = undo.item == load.item and undo.run > load.run
        if is_later and then.undoes(undo.mode, undo.date, load.date):
            left &= then.kept_by(undo.mode)
    return left


def under_way(workflow: Workflow, run: Run, items: list[Node], day: date) -> list[Earlier]:
    text = f"run #{run.id} is about to do so for {run.date}"
    return [
        Earlier(node.id, frozenset(workflow.effects[node.id].unsafe), run.id, text)
        for node in items
        if workflow.effects[node.id].is_same_load(run.date, day)
    ]


def _done(load: Result, datasets: frozenset[str]) -> Earlier:
    did = "did" if load.status in DONE else "may have done"
    return Earlier(load.item, datasets, load.run, f"run #{load.run} {did} so for {load.date}")


def _harm(workflow: Workflow, item: str, dataset: str) -> str:
    if dataset == UNKNOWN:
        return "runs SQL that cannot be analysed"
    name = workflow.dataset_names.get(dataset, dataset)
    appends = workflow.effects[item].unsafe[dataset] == "appends"
    return f"appends to {name}" if appends else f"changes {name}"
