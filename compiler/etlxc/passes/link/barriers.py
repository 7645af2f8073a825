"""Edges that come from a job's place alone. They follow the order so far, and close no cycle."""

from bisect import bisect_left
from collections.abc import Iterable
from typing import NamedTuple

from etlx_plan.changes import ANY_STORE
from etlx_plan.graph import invert, reachable
from etlxc.diagnostics import Report, codes
from etlxc.ir.effects import Effects
from etlxc.ir.footprints import Footprint
from etlxc.passes.link.checks import follow_earlier_checks, only_checks
from etlxc.passes.link.dag import FAN, Dag
from etlxc.passes.link.usage import Usage


class _Use(NamedTuple):
    """How a job touches a store."""

    job: int
    writes: bool
    # It may read any of the store's tables, or also write any.
    reads_all: bool
    writes_all: bool


def order_around_barriers(dag: Dag, usage: Usage, order: list[int], report: Report) -> None:
    """SQL that cannot be analysed keeps its place among the jobs that may touch the same store."""
    stores = _uses(usage, order)
    _report_unplaced_models(dag, stores, report)
    rank = {job: index for index, job in enumerate(order)} if stores else {}
    for uses in stores.values():
        _keep_places(dag, uses)
        checks = [use.job for use in uses if dag.jobs[use.job].job.checks_data]
        blind = (use.job for use in uses if use.reads_all and not use.writes_all)
        readers = [job for job in blind if _may_read_rows(dag.jobs[job])]
        follow_earlier_checks(dag, readers, checks, rank.__getitem__)


def prefer_writers_above(dag: Dag, usage: Usage) -> None:
    """A job that may read a whole store follows the writers above it, even those that run late."""
    for uses in _uses(usage, range(len(dag.jobs))).values():
        writers = [use.job for use in uses if use.writes and not dag.jobs[use.job].job.waits]
        readers = (use.job for use in uses if use.reads_all and not use.writes_all)
        dag.follow_first({r: bisect_left(writers, r) for r in readers}, writers, "unanalysed", "")


def _may_read_rows(job: Footprint) -> bool:
    """A query of the catalog sees no rows, so a failed check need not block it."""
    reads_catalog_only = job.barriers and not any(effects.unanalysed for effects in job.unusual)
    return not (reads_catalog_only or only_checks(job) or job.job.waits)


def _uses(usage: Usage, order: Iterable[int]) -> dict[str, list[_Use]]:
    """For each store that has a barrier, the jobs that touch it, in the given order."""
    barred = sorted({store for possible in usage.possible for store in possible.barriers})
    uses: dict[str, list[_Use]] = {store: [] for store in barred}
    for job in order if uses else ():
        barriers = usage.possible[job].barriers
        for store, writes in _touched(usage, job).items():
            if store in uses:
                uses[store].append(_Use(job, writes, store in barriers, barriers.get(store, False)))
    return uses


def _touched(usage: Usage, position: int) -> dict[str, bool]:
    """The stores that a job may touch, and whether it may write each."""
    job, possible = usage.jobs[position], usage.possible[position]
    reads = (*usage.reads[position].values(), *possible.reads.values())
    stores = {read.relation.store: False for read in reads} | possible.barriers
    stores |= {writes[0].relation.store: True for writes in job.writes.values()}
    stores |= dict.fromkeys(sorted(job.written_stores), True)
    for store, writes in list(stores.items()):
        for other in (*usage.store_aliases.get(store, ()), ANY_STORE):
            stores[other] = stores.get(other, False) or writes
    return stores


def _keep_places(dag: Dag, uses: list[_Use]) -> None:
    """Order unanalysed SQL against all users of the store if it may write, else its writers."""
    is_crowded = min(sum(use.writes for use in uses), sum(use.reads_all for use in uses)) > FAN
    last_barrier: list[int] = []
    users: list[int] = []
    writers: list[int] = []
    blind_readers: list[int] = []
    for job, writes, reads_all, writes_all in uses:
        if is_crowded and not writes_all:
            writers = dag.bundle(writers, "unanalysed") if reads_all else writers
            blind_readers = dag.bundle(blind_readers, "unanalysed") if writes else blind_readers
        conflicts = (blind_readers if writes else []) + (writers if reads_all else [])
        for needed in last_barrier + (users if writes_all else conflicts):
            _follow(dag, job, needed)
        if writes_all:
            last_barrier, users, writers, blind_readers = [job], [], [], []
            continue
        if writes and reads_all:
            # It follows all of these, so later jobs need only follow it.
            writers, blind_readers = [], []
        users.append(job)
        writers += [job] if writes else []
        blind_readers += [job] if reads_all else []


def _follow(dag: Dag, position: int, needed: int) -> None:
    reasons = dag.needs[position].get(needed)
    # Mail that may read what the other writes must be blocked if that fails, not only wait.
    if reasons is None or (reasons == [("waits", "")] and not dag.jobs[position].job.when):
        dag.needs[position][needed] = [("unanalysed", "")]


def _report_unplaced_models(dag: Dag, stores: dict[str, list[_Use]], report: Report) -> None:
    """A model must run after what it reads, so no writer of what it may read can come later."""
    dependants: dict[int, list[int]] = {}
    reported = set()
    for uses in stores.values():
        later: list[int] = []
        for use in reversed(uses):
            job = dag.jobs[use.job]
            is_blind = use.reads_all and job.job.managed and not job.depends_on
            if is_blind and later and use.job not in reported and (cause := _blind_statement(job)):
                dependants = dependants or invert(dag.needs)
                downstream = reachable(dependants, [use.job])
                if (
                    writer := next((w for w in later[::-1] if w not in downstream), None)
                ) is not None:
                    reported.add(use.job)
                    _report_unplaced(job, cause, dag.jobs[writer], report)
            # A model's own SQL is a query, even if a table function in it could write.
            writes = use.writes and (not job.job.managed or not use.writes_all)
            later += [use.job] if writes and not job.job.waits else []


def _blind_statement(job: Footprint) -> Effects | None:
    """The query that hides its reads, as opposed to a CALL or a CREATE MACRO around it."""
    blind = (effects for effects in job.unusual if effects.barriers)
    return next((e for e in blind if e.writes or not all(e.barriers.values())), None)


def _report_unplaced(job: Footprint, cause: Effects, writer: Footprint, report: Report) -> None:
    reason = cause.unanalysed or "a query of the catalog"
    label = f"`{job.job.id}` has {reason}, and may read what `{writer.job.id}` writes later"
    advice = "list the items that it reads under `depends_on`, or move it below them all"
    report.add(codes.UNKNOWN_READS, job.place, label, advice)


def order_waiters(dag: Dag) -> None:
    """LOGS and mail wait for all jobs above them, and for the work of the other files."""
    waiters = [position for position, job in enumerate(dag.jobs) if job.job.waits]
    dependants = invert(dag.needs) if waiters else {}
    previous, awaited = -1, set[int]()
    for waiter in waiters:
        later = reachable(dependants, [waiter])
        file = dag.file_of(waiter)
        # With many waiters, each waits for the previous one in place of all that this waits for.
        covered = awaited if len(waiters) > FAN and previous not in later else set()
        previous, awaited = (
            waiter,
            {
                other
                for other, job in enumerate(dag.jobs)
                if other not in later
                and (other < waiter or (dag.file_of(other) != file and not job.job.waits))
            },
        )
        for other in sorted(awaited - covered - dag.needs[waiter].keys()):
            dag.add(waiter, other, "waits")
            dependants[other].append(waiter)
