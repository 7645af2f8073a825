"""Order the jobs that may conflict, though they name no dataset in common.

Such a pair always gets an edge, but never closes a cycle. The usual rules choose its direction,
unless the certain edges demand the opposite.
"""

from bisect import bisect_left
from collections import defaultdict
from itertools import pairwise

from msgspec import Struct

from etlx_plan.plan import EdgeReason
from etlxc.passes.link.access import Timeline, Writers, schema_creators
from etlxc.passes.link.barriers import prefer_writers_above
from etlxc.passes.link.checks import follow_earlier_checks, only_checks, order_after_checks
from etlxc.passes.link.dag import FAN, Dag
from etlxc.passes.link.declared import Declarations
from etlxc.passes.link.usage import Usage


class _Conflict(Struct):
    """The users of one dataset, or of a macro, sequence or schema, for which `dataset` is empty."""

    dataset: str = ""
    # The jobs that write it, and those that check it, by this very name.
    writers: list[int] = []
    checks: list[int] = []
    # The jobs that may read it, and those that may write it, by another name.
    readers: list[int] = []
    rivals: list[int] = []


def order_possible_conflicts(
    dag: Dag, usage: Usage, declared: Declarations, timelines: list[Timeline]
) -> list[int] | None:
    """Add the edges, and return the order that was chosen if there was anything to choose."""
    conflicts = _of_datasets(usage, timelines) + _of_definitions(usage) + _of_schemas(dag, usage)
    if not conflicts and not any(possible.barriers for possible in usage.possible):
        return None
    preferred = dag.copy()
    checked = [_prefer(conflict, preferred, usage, declared) for conflict in conflicts]
    order_after_checks(preferred, checked)
    prefer_writers_above(preferred, usage)
    preferred.break_cycles(dag)
    order = preferred.order()
    rank = {job: index for index, job in enumerate(order)}
    by_readers = defaultdict(list)
    for conflict in conflicts:
        _add_edges(conflict, dag, rank)
        by_readers[tuple(conflict.readers)].append(conflict)
    for alike in by_readers.values():
        _order_readers(alike, dag, rank)
    return order


def _of_datasets(usage: Usage, timelines: list[Timeline]) -> list[_Conflict]:
    conflicts: dict[str, _Conflict] = defaultdict(_Conflict)
    for position, (job, possible) in enumerate(zip(usage.jobs, usage.possible, strict=True)):
        for dataset in possible.writes - job.writes.keys():
            conflicts[dataset].rivals.append(position)
        for dataset in {*possible.reads, *possible.parents} - job.writes.keys():
            conflicts[dataset].readers.append(position)
    for timeline in (timeline for timeline in timelines if timeline.dataset in conflicts):
        conflict = conflicts[timeline.dataset]
        conflict.dataset, conflict.writers = timeline.dataset, timeline.writers
        readers = (reader for readers in timeline.readers for reader in readers)
        conflict.checks = [reader for reader in readers if usage.jobs[reader].job.checks_data]
    return [conflicts[dataset] for dataset in sorted(conflicts)]


def _of_definitions(usage: Usage) -> list[_Conflict]:
    """CREATE writes a definition, and its users read it. `nextval` writes a sequence's value."""
    definitions: dict[str, _Conflict] = defaultdict(_Conflict)
    values: dict[str, _Conflict] = defaultdict(_Conflict)
    for position, (job, possible) in enumerate(zip(usage.jobs, usage.possible, strict=True)):
        defined = {effects.defines for effects in job.unusual if effects.defines}
        for name in sorted(defined):
            definitions[name].writers.append(position)
        for name, advances in possible.calls.items():
            if advances:
                values[name].writers.append(position)
            elif name not in defined:
                values[name].readers.append(position)
            if name not in defined:
                definitions[name].readers.append(position)
    for name, conflict in values.items():
        # The job that creates a sequence takes its values first.
        creator = definitions[name].writers[:1]
        conflict.writers.sort(key=creator.count, reverse=True)
    return [conflict for conflict in (*definitions.values(), *values.values()) if conflict.writers]


def _of_schemas(dag: Dag, usage: Usage) -> list[_Conflict]:
    """A job that writes in a schema that nothing creates by name, and those that may create it."""
    creators = schema_creators(dag)
    users = defaultdict(list)
    for position, job in enumerate(dag.jobs) if creators else ():
        for relation in (writes[0].relation for writes in job.writes.values()):
            if relation.schema_id not in creators and relation.schema not in ("main", "public"):
                users[relation.schema_id].append((position, relation))
    return [
        _Conflict(writers=[creator], readers=[position for position, _ in uses])
        for uses in users.values()
        for creator, schema in creators.values()
        if usage.aliases.may_be_same_schema(uses[0][1], schema)
    ]


def _prefer(conflict: _Conflict, dag: Dag, usage: Usage, declared: Declarations) -> Timeline:
    """Add the edges that the usual rules give. They may close cycles."""
    dataset, ordered = conflict.dataset, conflict.writers
    writers = Writers(dag, ordered)
    timeline = Timeline(dataset, ordered, [[] for _ in range(len(ordered) + 1)])
    for earlier, later in pairwise(ordered):
        dag.add(later, earlier, "writes_after")
    for job in {*conflict.readers, *conflict.checks}:
        wants_previous = dataset in declared.previous[job]
        count = writers.count_before(job, wants_previous=wants_previous)
        if ordered and not count and not wants_previous and _needs_producer(job, dataset, usage):
            count = 1
        timeline.readers[count].append(job)
        if job not in conflict.checks:
            _put_between(dag, job, ordered, count)
    loading = {dag.file_of(w) for w in ordered if dataset and usage.is_loader(w, dataset)}
    files = {dag.file_of(writer) for writer in ordered}
    for job in conflict.rivals if ordered else ():
        # Between files, loaders come first, and then path order decides.
        loads = any(usage.is_loader(job, other) for other in _aliases_written(job, dataset, usage))
        if dag.file_of(job) in files or (not loads, job) > (not loading, ordered[0]):
            _put_between(dag, job, ordered, writers.count_before(job))
    return timeline


def _needs_producer(job: int, dataset: str, usage: Usage) -> bool:
    """A managed model follows a writer below it, unless one above may write the same dataset."""
    is_model = usage.jobs[job].job.managed
    return is_model and (not dataset or usage.alias_writer_above(dataset, job) is None)


def _aliases_written(job: int, dataset: str, usage: Usage) -> list[str]:
    aliases = (alias.relation.id for alias in usage.aliases.of(usage.written[dataset]))
    return [alias for alias in aliases if alias in usage.jobs[job].writes]


def _put_between(
    dag: Dag,
    job: int,
    writers: list[int],
    count: int,
    dataset: str = "",
    reasons: tuple[EdgeReason, EdgeReason] = ("writes_after", "writes_after"),
) -> None:
    if count:
        dag.add(job, writers[count - 1], reasons[0], dataset)
    if count < len(writers):
        dag.add(writers[count], job, reasons[1], dataset)


def _add_edges(conflict: _Conflict, dag: Dag, rank: dict[int, int]) -> None:
    dataset, rank_of = conflict.dataset, rank.__getitem__
    writers = sorted(conflict.writers, key=rank_of)
    for earlier, later in pairwise(writers):
        dag.add(later, earlier, "writes_after", dataset)
    for job in conflict.rivals:
        _put_between(dag, job, writers, bisect_left(writers, rank[job], key=rank_of), dataset)
    readers = [job for job in conflict.readers if not only_checks(dag.jobs[job])]
    follow_earlier_checks(dag, readers, conflict.checks, rank_of, dataset)


def _order_readers(alike: list[_Conflict], dag: Dag, rank: dict[int, int]) -> None:
    """These conflicts have the same readers, as the files that one glob matches have."""
    rank_of = rank.__getitem__
    readers = sorted(alike[0].readers, key=rank_of)
    if min(len(alike), len(readers)) > FAN:
        writers = sorted({writer for each in alike for writer in each.writers}, key=rank_of)
        follow: list[tuple[list[int], list[int], EdgeReason]]
        follow = [(readers, writers, "reads"), (writers, readers, "overwrites")]
        for jobs, leaders, reason in follow:
            counts = {job: bisect_left(leaders, rank[job], key=rank_of) for job in jobs}
            dag.follow_first(counts, leaders, reason, "")
        return
    for conflict in alike:
        writers = sorted(conflict.writers, key=rank_of)
        for job in readers:
            count = bisect_left(writers, rank[job], key=rank_of)
            _put_between(dag, job, writers, count, conflict.dataset, ("reads", "overwrites"))
