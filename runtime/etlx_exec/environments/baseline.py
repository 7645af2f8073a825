"""Find the nodes whose results would differ from what the real stores hold.

The answer comes from the rule that `--changed-since` and `--resume` use. What has been done is
taken from an old plan, or else from the journals of the real runs in this folder.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager, closing
from datetime import datetime
from itertools import islice
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from etlx_exec.call import Call
from etlx_exec.executor import StepRequest
from etlx_exec.freshness import memory
from etlx_exec.freshness.tracker import Tracker
from etlx_exec.freshness.unprovable import Unprovable
from etlx_exec.local import LocalExecutor
from etlx_exec.scheduling.dry_run import DryRunExecutor
from etlx_exec.scheduling.revision import inherited_marks, revise
from etlx_exec.scheduling.series import Series
from etlx_exec.settings import Settings
from etlx_exec.state.journal import FORMAT, Header, Journal, newest_journals, read_journal
from etlx_exec.state.marks import Mark
from etlx_exec.state.resume import is_finished
from etlx_exec.stopping import Stop
from etlx_plan.filling import format_date
from etlx_plan.operations import Attach
from etlx_plan.plan import Node, Plan
from etlx_plan.text import DateHole
from etlx_plan.walk import find_all
from etlx_stores import Link

# A node that has not run in this many runs counts as never run.
_MOST_JOURNALS = 200


class _Inspector(LocalExecutor):
    """Looks only into stores that are attached read-only. For the others, the journals decide."""

    def inspect(self, request: StepRequest, stop: Stop) -> AbstractContextManager[Link]:  # type: ignore[override]
        if not all(each.read_only for each in find_all(Attach, request.step)):
            raise Unprovable("is in a store that would be opened for writing")
        return super().inspect(request, stop)


def differing_from_plan(plan: Plan, old: Plan, call: Call, also: Collection[str] = ()) -> set[str]:
    """`also` are nodes that count as changed."""
    return _must_run(plan, call, inherited_marks(old, plan, ()), also)


def differing_from_state(
    plan: Plan, call: Call, also: Collection[str], settings: Settings, stop: Stop
) -> set[str]:
    """With no run in this folder, that is every node."""
    dates = [call.first, *call.dates_after(call.first)] if call.first else []
    runs = list(_last_runs(plan))[::-1]
    nodes = {node.id: node for node in plan.nodes}
    changed = {id for id, date, _ in runs if id in nodes and _minds_date(nodes[id], date, dates)}
    if memory.load().records:
        changed |= _with_changed_data(plan, call, settings, stop)
    return _must_run(plan, call, (mark for *_, marks in runs for mark in marks), {*changed, *also})


def _must_run(plan: Plan, call: Call, done: Iterable[Mark], changed: Collection[str]) -> set[str]:
    """Nothing real is at stake, so nobody is asked whether a step may be repeated."""
    assert call.first
    marks = tuple(
        replace(mark, inherited=True, fingerprint="" if mark.node in changed else mark.fingerprint)
        for mark in done
    )
    day = call.first
    journal = Journal(
        Header(format=FORMAT, run_id="", date=day, started=day, call=call, inherited=marks)
    )
    nodes = [node for node in plan.nodes if node.steps]
    revise(journal, plan, nodes, None)
    return {node.id for node in nodes if not is_finished(journal, node)}


def _last_runs(plan: Plan) -> Iterator[tuple[str, datetime, list[Mark]]]:
    """The run date and the marks of each node's latest run that had any effect, newest first."""
    seen: set[str] = set()
    wanted = {node.id for node in plan.nodes if node.steps}
    for path in islice(newest_journals(), _MOST_JOURNALS):
        header, entries = read_journal(path)
        journal = Journal(header)
        for entry in entries:
            journal.recall(entry)
        by_node: dict[str, list[Mark]] = {}
        for mark in reversed(journal.marks.history().values()):
            if (
                mark.progress != "untouched"
                and journal.marks.current.get((mark.node, mark.step)) is mark
            ):
                by_node.setdefault(mark.node, []).insert(0, mark)
        for node, marks in by_node.items() if header.call.maintenance != "rows" else ():
            if node not in seen:
                seen.add(node)
                yield node, header.date, marks
        if wanted <= seen:
            return


def _minds_date(node: Node, last: datetime, dates: list[datetime]) -> bool:
    """Whether one of the dates would fill its holes differently."""
    if node.date or dates == [last]:
        return False
    formats = {hole.format for hole in find_all(DateHole, node.steps)}
    return any(
        format_date(day, each) != format_date(last, each) for day in dates for each in formats
    )


def _with_changed_data(plan: Plan, call: Call, settings: Settings, stop: Stop) -> set[str]:
    """The nodes with an input or an output that `--stale` finds changed since they ran."""
    series = Series(plan, stop, 0, stored=False)
    series.begin(
        Call(first=call.first, last=call.first, stale=True, full_refresh=call.full_refresh)
    )
    with (
        TemporaryDirectory() as spill,
        closing(_Inspector(replace(settings, instances=spill))) as inspector,
    ):
        tracker = Tracker(plan, inspector, stop, force=False, dry=True)
        ended = series.run(DryRunExecutor(), 1, tracker).nodes
    # Each later writer of a table changes what the earlier ones left, and that is no news.
    writers = Counter(dataset for node in plan.nodes for dataset in node.writes)
    return {
        id
        for id, node in ended.items()
        for reason in node.reasons
        if reason.kind in ("values", "input", "output") and writers[reason.dataset] < 2
    }
