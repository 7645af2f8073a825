"""Order each dataset's readers and writers."""

from bisect import bisect_left
from collections import defaultdict
from functools import cached_property
from itertools import pairwise

from msgspec import Struct

from etlx_plan.graph import run_order
from etlxc.diagnostics import Report, codes
from etlxc.passes.link.dag import Dag
from etlxc.passes.link.declared import Declarations
from etlxc.passes.link.usage import Usage
from etlxc.sql.relations import Relation


class Timeline(Struct, frozen=True):
    """A dataset's writers in order. `readers[n]` are those that see it after n writers."""

    dataset: str
    writers: list[int]
    readers: list[list[int]]


class Writers:
    """The writers of one dataset in order, and where another job stands among them."""

    def __init__(self, dag: Dag, ordered: list[int]) -> None:
        self.ordered = ordered
        self.rank = {writer: rank for rank, writer in enumerate(ordered)}
        self._dag = dag
        self._by_file: dict[str, list[int]] = {}
        for writer in sorted(ordered):
            self._by_file.setdefault(dag.file_of(writer), []).append(writer)

    def count_before(self, job: int, *, wants_previous: bool = False) -> int:
        """In its own file a job keeps its place. With no writer there, it follows them all."""
        if not (own := self._by_file.get(self._dag.file_of(job))):
            return 0 if wants_previous else len(self.ordered)
        above = bisect_left(own, job)
        count = self.rank[own[above]] if above < len(own) else len(self.ordered)
        return max(count, self.rank[own[above - 1]] + 1) if above else count


def order_by_access(
    dag: Dag, usage: Usage, declared: Declarations, report: Report
) -> list[Timeline]:
    readers: dict[str, list[int]] = defaultdict(list)
    for position, job in enumerate(dag.jobs):
        for dataset in usage.reads[position].keys() | declared.needed[position].keys():
            if dataset not in job.writes and dataset not in job.ignored:
                readers[dataset].append(position)
    datasets = sorted(usage.written.keys() | readers.keys())
    orderings = [_Ordering(dataset, dag, usage, declared, report) for dataset in datasets]
    # Declared edges go in first, because each replaces the opposite one.
    timelines = [ordering.place(readers.get(ordering.dataset, [])) for ordering in orderings]
    for timeline in timelines:
        _add_edges(timeline, dag, usage)
    _order_after_schemas(dag)
    return timelines


class _Ordering:
    def __init__(
        self, dataset: str, dag: Dag, usage: Usage, declared: Declarations, report: Report
    ) -> None:
        self.dataset = dataset
        self._dag, self._usage, self._declared, self._report = dag, usage, declared, report
        writers = usage.writers.get(dataset, [])
        self._writers = self._in_order(writers) if len(writers) > 1 else writers
        self._places = Writers(dag, self._writers)
        self._rank = self._places.rank

    @cached_property
    def _loader(self) -> int | None:
        writers = self._usage.writers.get(self.dataset, ())
        return next((w for w in writers if self._usage.is_loader(w, self.dataset)), None)

    def _in_order(self, positions: list[int]) -> list[int]:
        """Files that load the dataset come first, then path order; declared edges override both."""
        dag, loader = self._dag, self._loader
        loading = {dag.file_of(w) for w in positions if self._usage.is_loader(w, self.dataset)}
        writers = dict.fromkeys(sorted(positions, key=lambda w: dag.file_of(w) not in loading))
        first = next(iter(writers))
        if loader is not None and self.dataset in self._declared.needed[first]:
            dag.add(first, loader, "declared", self.dataset)
        needs = {w: [needed for needed in dag.needs[w] if needed in writers] for w in writers}
        ordered = run_order(needs)
        return ordered if len(ordered) == len(writers) else list(writers)

    def place(self, readers: list[int]) -> Timeline:
        timeline = Timeline(
            self.dataset, self._writers, [[] for _ in range(len(self._writers) + 1)]
        )
        for reader in readers:
            seen = self._writers_seen_by(reader) if self._writers else 0
            timeline.readers[seen].append(reader)
            if seen and self.dataset in self._declared.needed[reader]:
                for writer in _first_and_last(self._writers, seen):
                    self._dag.add(reader, writer, "declared", self.dataset)
        return timeline

    def _writers_seen_by(self, reader: int) -> int:
        wants_previous = self.dataset in self._declared.previous[reader]
        seen = self._places.count_before(reader, wants_previous=wants_previous)
        for needed in self._dag.needs[reader] if seen < len(self._writers) else ():
            seen = max(seen, self._rank.get(needed, -1) + 1)
        if seen or wants_previous:
            return seen
        if self._loader is not None and self._dag.jobs[reader].job.managed:
            return self._writers_seen_by_model(reader, self._loader)
        if (place := self._declared.needed[reader].get(self.dataset)) and self._loader is not None:
            loader = self._dag.jobs[self._loader].job.id
            label = f"`{self._dag.jobs[reader].job.id}` waits for `{loader}`, which is below it"
            advice = f"move the item below that one, or {self._suggest_reads_previous()}"
            self._report.add(codes.MOVED_DOWN, place, label, advice)
            return self._rank[self._loader] + 1
        self._warn_of_previous_data(reader)
        return 0

    def _writers_seen_by_model(self, model: int, loader: int) -> int:
        """A model moves below its producer. That is a guess if a step above may be the producer."""
        dag, above = self._dag, self._usage.alias_writer_above(self.dataset, model)
        read = self._usage.reads[model].get(self.dataset)
        if above is not None and read and not dag.jobs[loader].job.managed:
            one, other = dag.jobs[above].job.id, dag.jobs[loader].job.id
            label = f"this may mean what `{one}` writes above it, or what `{other}` writes below it"
            advice = "spell the location alike in both, or move the model below both"
            self._report.add(codes.AMBIGUOUS, read.place, label, advice)
        return self._rank[loader] + 1

    def _warn_of_previous_data(self, reader: int) -> None:
        read = self._dag.jobs[reader].reads.get(self.dataset)
        if read and len(self._writers) == 1:
            writer = self._dag.jobs[self._writers[0]].job.id
            label = f"this sees the previous run's data: only `{writer}`, below, writes it"
            advice = f"move the item below that one, or {self._suggest_reads_previous()}"
            self._report.add(codes.READS_PREVIOUS, read.place, label, advice)

    def _suggest_reads_previous(self) -> str:
        name = self._usage.written[self.dataset].relation.name
        return f"add `reads_previous: [{name}]` if it should read the old data"


def _add_edges(timeline: Timeline, dag: Dag, usage: Usage) -> None:
    dataset, writers = timeline.dataset, timeline.writers
    for earlier, later in pairwise(writers):
        dag.add(
            later, earlier, "reads" if dataset in usage.reads[later] else "writes_after", dataset
        )
    for seen, readers in enumerate(timeline.readers):
        for reader in readers:
            for writer in _first_and_last(writers, seen):
                dag.add(reader, writer, "reads", dataset)
            if seen < len(writers) and dataset in usage.reads[reader]:
                dag.add(writers[seen], reader, "overwrites", dataset)


def _first_and_last(writers: list[int], count: int) -> list[int]:
    """Of the first so many writers. Those between these two follow from their own chain."""
    return [writers[0], writers[count - 1]] if count > 1 else writers[:count]


def schema_creators(dag: Dag) -> dict[str, tuple[int, Relation]]:
    """By the id of each schema that is created: the first job to do so, and the schema."""
    creators: dict[str, tuple[int, Relation]] = {}
    for position, job in enumerate(dag.jobs):
        for schema in job.schemas:
            creators.setdefault(schema.schema_id, (position, schema))
    return creators


def _order_after_schemas(dag: Dag) -> None:
    """A job that writes in a schema without creating it follows the first that creates it."""
    creators = schema_creators(dag)
    for position, job in enumerate(dag.jobs) if creators else ():
        schemas = {writes[0].relation.schema_id for writes in job.writes.values()}
        for schema in (schemas & creators.keys()) - {own.schema_id for own in job.schemas}:
            creator = creators[schema][0]
            if creator < position or dag.file_of(creator) != dag.file_of(position):
                dag.add(position, creator, "writes_after")
