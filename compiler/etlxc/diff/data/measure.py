"""Build the affected nodes of both sides on the same inputs, and compare what they write."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from etlx_exec.call import Call, Day, parse_date, yesterday
from etlx_exec.engine.instance import CursorLink, Instance
from etlx_exec.environments.baseline import differing_from_plan
from etlx_exec.environments.folder import Item, throwaway
from etlx_exec.environments.running import EnvironmentRun
from etlx_exec.errors import UsageError
from etlx_exec.settings import Settings
from etlx_exec.state.folder import working_in
from etlx_exec.stopping import Stop, stopping_on_signals
from etlx_plan.datasets import Store
from etlx_plan.operations import Attach
from etlx_plan.plan import Node, Plan
from etlx_plan.statement import Sql
from etlx_plan.text import display_lines
from etlx_plan.walk import find_all
from etlx_stores import Link
from etlxc.diff.data.checks import failed_checks, with_checks_as_warnings
from etlxc.diff.data.comparison import MEMORY_LIMIT, Comparison, unstable_columns
from etlxc.diff.data.keys import Keys
from etlxc.diff.data.side import BuiltSide
from etlxc.diff.result import FailedBuild, FailedCheck, TableDiff
from etlxc.sql.stability import stability_of

_Build = Literal["old", "new", "old again", "new again", "new reversed"]


class _Built(NamedTuple):
    side: BuiltSide
    tables: dict[Item, str]


class Measurement(NamedTuple):
    data: tuple[TableDiff, ...]
    failed_checks: tuple[FailedCheck, ...]
    failed_builds: tuple[FailedBuild, ...]


def measure(
    old: Plan,
    new: Plan,
    *,
    directory: str | Path = ".",
    date: Day | None = None,
    samples: int | None = None,
    lock_wait: float | None = None,
) -> Measurement:
    """With `samples` of None, the result holds counts alone, and no value from the data."""
    started = datetime.now().astimezone()
    day = parse_date(date) if date else yesterday(started)
    call, stop = Call(first=day, last=day), Stop()
    settings = Settings() if lock_wait is None else Settings(lock_wait=lock_wait)
    with ExitStack() as stack:
        stack.enter_context(working_in(Path(directory), {}))
        nodes = _affected(old, new, call)
        if not nodes:
            return Measurement((), (), ())
        builds = _builds(old, new, nodes)
        plans = [old if build in ("old", "old again") else new for build in builds]
        environments = [stack.enter_context(throwaway()) for _ in plans]
        environments[-1].reverses_rows = "new reversed" in builds
        spill = Settings(instances=str(environments[0].path), memory_limit=MEMORY_LIMIT)
        link = CursorLink(stack.enter_context(closing(Instance(spill))).cursor())
        with stopping_on_signals(stop):
            runs = (
                EnvironmentRun(with_checks_as_warnings(plan), call, settings, stop, started=started)
                for plan in plans
            )
            sides = [BuiltSide(*each, nodes) for each in zip(runs, environments, strict=True)]
            wanted = _written(sides[:2])
            tables = [side.tables(link, wanted) for side in sides]
            built = dict(zip(builds, map(_Built, sides, tables), strict=True))
        if stop.reason:
            raise UsageError(f"the measurement was stopped: {stop.reason}")
        return Measurement(
            tuple(_Tables(link, (old, new), built, samples).compare(list(wanted))),
            tuple(_newly_failed(*sides[:2])),
            tuple(_failed_builds(sides[:2], with_messages=samples is not None)),
        )


def _affected(old: Plan, new: Plan, call: Call) -> set[str]:
    """Both sides run the same nodes, so that neither shows a table that is merely out of date."""
    nodes: set[str] = set()
    while True:
        found = differing_from_plan(new, old, call, nodes) | differing_from_plan(
            old, new, call, nodes
        )
        found |= {id for plan in (old, new) for id in _views_over(plan, found)}
        if found <= nodes:
            return nodes - {
                node.id for plan in (old, new) for node in plan.nodes if node.saves_records
            }
        nodes |= found


def _views_over(plan: Plan, nodes: set[str]) -> Iterator[str]:
    """A view changes with what it reads, even if that is written after the view is created."""
    written = {dataset for node in plan.nodes if node.id in nodes for dataset in node.writes}
    written |= {each.id for each in plan.datasets if not written.isdisjoint(each.may_be)}
    views = {each.id for each in plan.datasets if each.kind == "view"}
    for node in plan.nodes:
        if not (views.isdisjoint(node.writes) or written.isdisjoint(node.reads)):
            yield node.id


def _builds(old: Plan, new: Plan, nodes: set[str]) -> list[_Build]:
    """Further builds show which columns differ by chance, and which with the order of the rows."""
    before, after = (
        [stability_of(display_lines(each.sql)) for each in find_all(Sql, steps)]
        for steps in ([n.steps for n in plan.nodes if n.id in nodes] for plan in (old, new))
    )
    builds: list[_Build] = ["old", "new"]
    if any(each.unstable for each in (*before, *after)):
        builds += ["old again", "new again"]
    if any(each.ordered for each in after):
        builds.append("new reversed")
    return builds


def _written(sides: Sequence[BuiltSide]) -> dict[Item, tuple[Node, list[Store]]]:
    """What either side has written, with a node that did, and its stores: the item's first."""
    found: dict[Item, tuple[Node, list[Store]]] = {}
    for side in reversed(sides):
        for item, node in side.written.items():
            ids = side.stores.get(item.place, ())
            attached = {each.store for each in find_all(Attach, node.steps)}
            stores = sorted(side.plan.stores, key=lambda s: (s.id not in ids, s.id not in attached))
            found.setdefault(item, (node, stores))
    return found


class _Tables:
    def __init__(
        self,
        link: Link,
        plans: tuple[Plan, Plan],
        built: Mapping[_Build, _Built],
        samples: int | None,
    ) -> None:
        self._link, self._built, self._samples = link, built, samples
        self._keys = [Keys(plan) for plan in reversed(plans)]
        self._names = {each.id: each.name for plan in plans for each in plan.datasets}
        self._unbuilt = {build: each.side.unbuilt() for build, each in built.items()}

    def compare(self, items: Sequence[Item]) -> Iterator[TableDiff]:
        for item in items:
            stores = (
                id for each in self._built.values() for id in each.side.stores.get(item.place, ())
            )
            ids = list(dict.fromkeys(f"{store}#{item.schema}.{item.name}" for store in stores))
            tables = {
                build: each.tables.get(item, "")
                for build, each in self._built.items()
                if self._unbuilt[build].isdisjoint(ids) and item not in each.side.unread
            }
            if "old" in tables and "new" in tables and (tables["old"] or tables["new"]):
                yield self._compare(item, ids, tables)

    def _compare(self, item: Item, ids: list[str], tables: Mapping[_Build, str]) -> TableDiff:
        old, new = tables["old"], tables["new"]
        id = next((id for id in ids if id in self._names), "")
        keys = list(dict.fromkeys(key for each in self._keys for id in ids for key in each.of(id)))
        before, after, by_order = (
            unstable_columns(self._link, first, again, keys) if first and again else set()
            for first, again in (
                (old, tables.get("old again")),
                (new, tables.get("new again")),
                (new, tables.get("new reversed")),
            )
        )
        # A column that has only now become unstable has changed all the same. One that depends on
        # the order of rows is counted too, since both sides have read them in the same order.
        comparison = Comparison(
            self._link,
            old or f"(FROM {new} LIMIT 0)",
            new or f"(FROM {old} LIMIT 0)",
            before & after,
        )
        counts, rows = comparison.count(keys), comparison.rows
        diff = TableDiff(
            name=self._names.get(id) or f"{item.schema}.{item.name}",
            dataset=id,
            status="both" if old and new else "added" if new else "removed",
            rows_before=rows[0],
            rows_after=rows[1],
            added=counts.added,
            removed=counts.removed,
            changed=counts.changed,
            columns=counts.columns,
            key=tuple(re.sub(r'^"([^"]*)"$', r"\1", part) for part in counts.key),
            columns_added=comparison.added_columns,
            columns_removed=comparison.removed_columns,
            columns_retyped=tuple(p.new.name for p in comparison.pairs if p.old.type != p.new.type),
            not_deterministic=tuple(sorted(after | by_order)),
        )
        if self._samples is None or not (counts.added or counts.removed or counts.changed):
            return diff
        samples = comparison.samples(counts, self._samples) if self._samples else []
        return replace(diff, totals=comparison.totals(), samples=tuple(samples))


def _newly_failed(old: BuiltSide, new: BuiltSide) -> Iterator[FailedCheck]:
    before, after = (
        [c for n in side.ended.values() for c in failed_checks(n)] for side in (old, new)
    )
    known = {(check.node, check.check) for check in before}
    return (check for check in after if (check.node, check.check) not in known)


def _failed_builds(sides: Sequence[BuiltSide], *, with_messages: bool) -> Iterator[FailedBuild]:
    """A message may quote the data."""
    for name, side in zip(("old", "new"), sides, strict=True):
        for node in (node for node in side.ended.values() if node.status == "failed"):
            yield FailedBuild(node.node, name, node.message if with_messages else UNSET)
