"""Dependencies that the author states: `source`, `derived_from`, `depends_on` and `ref()`."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from etlxc.diagnostics import Place, Problem, Report, codes, did_you_mean
from etlxc.ir.effects import Read
from etlxc.ir.footprints import Footprint
from etlxc.ir.jobs import Pipeline
from etlxc.passes.link.dag import Dag
from etlxc.passes.link.usage import Usage
from etlxc.sql.names import matcher, matching
from etlxc.sql.relations import Finder, Relation


class Declarations(NamedTuple):
    """For each job, by dataset id."""

    needed: list[dict[str, Place]]
    previous: list[set[str]]


def add_declared(dag: Dag, usage: Usage, pipeline: Pipeline, report: Report) -> Declarations:
    """Add the edges that name nodes, and return the datasets that are named."""
    find_written = matcher((write.relation for write in usage.written.values()), Relation.keys)
    _add_depends_on(dag, pipeline, report)
    _add_refs(dag)
    _add_assertions(dag)
    declarations = Declarations([], [])
    for position, job in enumerate(dag.jobs):
        previous, needed = set(), _needed(job, find_written, report)
        if job.reads_previous:
            previous = _previous(job, usage.all_reads(position), find_written, report)
            needed = {d: place for d, place in needed.items() if d not in previous}
        declarations.previous.append(previous)
        declarations.needed.append(needed)
    return declarations


def prefer_stated_order(dag: Dag, stated: Dag) -> None:
    """Break the cycles that inferred edges close between Dataform's actions.

    Dataform may run them in any order that keeps the `stated` edges, so any such order is right.
    """
    free = {position for position, job in enumerate(dag.jobs) if job.job.states_its_order}
    for job, needs in dag.needs.items():
        fixed = {needed: needs[needed] for needed in needs if not {job, needed} <= free}
        stated.needs.setdefault(job, {}).update(fixed)
    dag.break_cycles(stated)


def _needed(job: Footprint, find_written: Finder, report: Report) -> dict[str, Place]:
    needed: dict[str, Place] = {}
    if job.job.managed:
        needed = {dataset: read.place for dataset, read in job.reads.items()}
    needed |= job.named_files
    for name, place in job.named_tables:
        with report:
            if relation := _relation_named(name, place, job, job.reads.values(), find_written):
                needed.setdefault(relation.id, place)
    return needed


def _previous(
    job: Footprint, reads: dict[str, Read], find_written: Finder, report: Report
) -> set[str]:
    previous = set()
    for mention in job.reads_previous:
        with report:
            if relation := _relation_named(
                mention.text, mention, job, reads.values(), find_written
            ):
                previous.add(relation.id)
            else:
                advice = did_you_mean(mention.text, [read.relation.name for read in reads.values()])
                report.add(
                    codes.UNKNOWN_DEPENDENCY, mention, "the item reads no such table", advice
                )
    return previous


def _relation_named(
    written: str,
    place: Place,
    job: Footprint,
    reads: Collection[Read],
    find_written: Finder,
) -> Relation | None:
    """A dataset that the SQL reads, else any that the pipeline writes."""
    named = matching(written, reads, Read.keys)
    # The qualifier may be an alias that the author's SQL does not use.
    named = named or matching(written.rpartition(".")[2], reads, Read.keys)
    found = [read.relation for read in named] or find_written(written)
    if len(found) > 1:
        found = [relation for relation in found if relation.id not in job.writes]
    if len(found) > 1:
        label = f"`{written}` may mean {' or '.join(f'`{relation.id}`' for relation in found)}"
        raise Problem(codes.AMBIGUOUS, place, label, "put the alias or the schema before the name")
    return found[0] if found else None


def _add_refs(dag: Dag) -> None:
    positions = {job.job.id: position for position, job in enumerate(dag.jobs)}
    for position, job in enumerate(dag.jobs):
        datasets = {read.spelling: dataset for dataset, read in job.reads.items()}
        for need in job.needs:
            if need.node in positions:
                dag.add(position, positions[need.node], "declared", datasets.get(need.spelling, ""))


def _add_assertions(dag: Dag) -> None:
    """Order a job after the assertions on what it refers to, where it asks for that."""
    assertions = defaultdict(list)
    for position, job in enumerate(dag.jobs):
        for need in job.needs if job.job.asserts else ():
            assertions[need.table].append(position)
    for position, job in enumerate(dag.jobs if assertions else ()):
        for need in () if job.job.asserts else job.needs:
            waits = need.with_assertions
            if job.job.waits_for_assertions if waits is None else waits:
                for assertion in assertions[need.table]:
                    dag.add(position, assertion, "declared")


def _add_depends_on(dag: Dag, pipeline: Pipeline, report: Report) -> None:
    if not any(job.depends_on for job in dag.jobs):
        return
    ids: dict[str, list[int]] = defaultdict(list)
    titles: dict[str, list[int]] = defaultdict(list)
    sections: dict[str, list[int]] = defaultdict(list)
    for position, analysed in enumerate(dag.jobs):
        ids[analysed.job.id.lower()].append(position)
        titles[analysed.job.item.lower()].append(position)
        if not analysed.job.is_late_check:
            sections[analysed.job.section.lower()].append(position)
    for position, analysed in enumerate(dag.jobs):
        for mention in analysed.depends_on:
            name = mention.text.strip().lower()
            items = [other for other in titles.get(name, ()) if other != position]
            siblings = [i for i in items if dag.jobs[i].job.section == analysed.job.section]
            found = ids.get(name) or siblings or items or sections.get(name)
            if name and found:
                for needed in _outside_own_section(dag, position, found, name):
                    dag.add(position, needed, "declared")
            elif name not in pipeline.dormant.get() and not report.broken:
                known = [name for job in dag.jobs for name in (job.job.id, job.job.item) if name]
                label = "no section or item has this name"
                report.add(codes.UNKNOWN_DEPENDENCY, mention, label, did_you_mean(name, known))


def _outside_own_section(dag: Dag, position: int, found: list[int], name: str) -> list[int]:
    """An item that names its own section means the items above it."""
    is_own = dag.jobs[position].job.section.lower() == name and position in found
    return [other for other in found if other < position] if is_own else found
