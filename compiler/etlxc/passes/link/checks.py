"""A check that can fail comes before the readers of what it checks."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable

from etlx_plan.graph import invert, reachable
from etlxc.ir.footprints import Footprint
from etlxc.passes.link.access import Timeline
from etlxc.passes.link.dag import FAN, Dag


def order_after_checks(dag: Dag, timelines: Iterable[Timeline]) -> None:
    """Later writers already follow a check, so only readers of the same version need an edge."""
    for timeline in timelines if any(each.job.checks_data for each in dag.jobs) else ():
        for readers in timeline.readers:
            checks = [position for position in readers if dag.jobs[position].job.checks_data]
            others = [position for position in readers if not only_checks(dag.jobs[position])]
            if checks and others:
                _order_version(dag, sorted(checks), others, timeline)


def only_checks(job: Footprint) -> bool:
    """Checks do not block each other, so that one run reports them all."""
    return (job.job.checks_data or job.job.kind == "data_quality") and not job.writes


def follow_earlier_checks(
    dag: Dag, readers: list[int], checks: list[int], rank: Callable[[int], int], dataset: str = ""
) -> None:
    checks = sorted(checks, key=rank)
    counts = {reader: bisect_left(checks, rank(reader), key=rank) for reader in readers}
    dag.follow_first(counts, checks, "checked", dataset)


def _order_version(dag: Dag, checks: list[int], readers: list[int], timeline: Timeline) -> None:
    """An edge can close a cycle only between a reader that some check needs and such a check."""
    # The dataset's writers cannot need one of these readers, so they need no search.
    starts = {needed for check in checks for needed in dag.needs[check]} - {*timeline.writers}
    upstream = reachable(dag.needs, starts) | {*checks}
    needed = [reader for reader in readers if reader in upstream]
    downstream = reachable(invert({n: dag.needs[n] for n in upstream}), needed) if needed else set()
    _follow_all(dag, [r for r in readers if r not in upstream], checks, timeline.dataset)
    _follow_all(dag, needed, [c for c in checks if c not in downstream], timeline.dataset)
    _follow_unless_needed(dag, needed, [c for c in checks if c in downstream], timeline.dataset)


def _follow_all(dag: Dag, readers: list[int], checks: list[int], dataset: str) -> None:
    """Each reader follows the checks above it, and those in later files."""
    follow_earlier_checks(dag, readers, checks, int, dataset)
    last_of_file = {dag.file_of(check): check for check in checks}
    below = {
        reader: len(checks) - bisect_right(checks, max(reader, last_of_file.get(file, 0)))
        for reader in readers
        for file in [dag.file_of(reader)]
    }
    dag.follow_first(below, checks[::-1], "checked", dataset)


def _follow_unless_needed(dag: Dag, readers: list[int], checks: list[int], dataset: str) -> None:
    previous = -1
    for check in checks:
        upstream = reachable(dag.needs, [check])
        # A failure of the previous check already blocks this one, so its edges can go.
        takes_over = len(checks) > FAN and previous in upstream
        takes_over = takes_over and not any(job.job.when for job in _jobs(dag, upstream))
        for reader in readers:
            is_later = reader > check or dag.file_of(reader) != dag.file_of(check)
            if is_later and reader not in upstream:
                dag.add(reader, check, "checked", dataset)
                if takes_over and dag.needs[reader].get(previous) == [("checked", dataset)]:
                    del dag.needs[reader][previous]
        previous = check


def _jobs(dag: Dag, nodes: set[int]) -> Iterable[Footprint]:
    return (dag.jobs[node] for node in nodes if node < len(dag.jobs))
