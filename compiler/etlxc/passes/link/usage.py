"""Who reads and writes each dataset, counting what is reached through views and aliases."""

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from etlx_plan.datasets import FILE_STORE
from etlx_plan.graph import invert, reachable
from etlxc.ir.effects import MAKES, Effects, Read, Write
from etlxc.ir.footprints import Analysis, Footprint
from etlxc.ir.links import Indirect
from etlxc.passes.link.aliases import Access, Aliases, key_of_access, path_of


class Possible(NamedTuple):
    """What a job may touch besides the datasets that it names."""

    # By id: datasets that its reads and writes may be, under another name.
    reads: dict[str, Read]
    writes: set[str]
    # The tables that the foreign keys of its targets refer to.
    parents: set[str]
    # Its own `Effects.calls` and `Effects.barriers`, and those of the views and defaults it uses.
    calls: dict[str, bool]
    barriers: dict[str, bool]


class Usage:
    def __init__(self, analysis: Analysis) -> None:
        self.jobs = jobs = analysis.footprints
        self.store_aliases = analysis.store_aliases
        self.writers: dict[str, list[int]] = defaultdict(list)
        self.written: dict[str, Write] = {}
        # For each view, what its definitions read; for each table, what declares its columns.
        self._views: dict[str, dict[str, Read]] = {}
        self._declarations: dict[str, list[Effects]] = defaultdict(list)
        self._view_definitions: list[tuple[str, Effects]] = []
        # By id and spelling: one path can be written both as a file and as a folder.
        targets: dict[tuple[str, str], Access] = {}
        for position, job in enumerate(jobs):
            self._note_definitions(job)
            for dataset, writes in job.writes.items():
                self.writers[dataset].append(position)
                self.written.setdefault(dataset, writes[0])
                targets |= {key_of_access(write): write for write in writes}
        # The views that may also be defined under another name.
        written = Aliases(targets.values(), analysis) if self._views else None
        self._aliased = {v for v in self._views if written and written.of(self.written[v])}
        self._bases: dict[str, dict[str, Read]] = {}
        # For each job, what it certainly reads.
        self.reads = [self._with_bases(job.reads, job.ignored) for job in jobs]
        for job, reads in zip(jobs, self.reads, strict=True):
            for dataset in reads.keys() - self.written.keys() if job.job.checks_data else ():
                targets[key_of_access(reads[dataset])] = reads[dataset]
        self.aliases = Aliases((targets[key] for key in sorted(targets)), analysis)
        self._run_by_reading = self._statements_behind_views()
        self.possible = [self._possible(*pair) for pair in zip(jobs, self.reads, strict=True)]

    def is_loader(self, position: int, dataset: str) -> bool:
        """Whether a job creates or loads a dataset, rather than repairing or logging into it."""
        job = self.jobs[position]
        changes = (write.change for write in job.writes[dataset])
        return job.job.loads and any(change in MAKES or change == "append" for change in changes)

    def alias_writer_above(self, dataset: str, position: int) -> int | None:
        """A job above this one that may write the dataset under another name."""
        aliases = (alias.relation.id for alias in self.aliases.of(self.written[dataset]))
        writers = (writer for alias in aliases for writer in self.writers.get(alias, ()))
        return next((writer for writer in writers if writer < position), None)

    def all_reads(self, position: int) -> dict[str, Read]:
        """What a job certainly reads, and the written datasets that it may read."""
        possible = self.possible[position].reads
        if not possible:
            return self.reads[position]
        return self.reads[position] | {d: r for d, r in possible.items() if d in self.written}

    def indirect(self, position: int) -> Indirect:
        job, possible = self.jobs[position], self.possible[position]
        reads = {read.relation.id for e in job.unusual for read in e.indirect_reads}
        for dataset, read in self.reads[position].items():
            reads.update(self._bases.get(dataset, ()))
            # A job that attaches two stores and copies a table between them means two stores.
            for alias in self.aliases.of(read):
                if alias.relation.store == read.relation.store:
                    reads.add(alias.relation.id)
        return Indirect(
            reads & job.writes.keys(),
            (possible.writes & self.written.keys()) - job.writes.keys(),
            possible.calls,
            {s: self._in_schema[s] for e in job.unusual if (s := e.dropped_schema)},
            [store for store in possible.barriers if store not in job.barriers],
        )

    @cached_property
    def _in_schema(self) -> dict[str, list[str]]:
        datasets = defaultdict(list)
        for dataset, write in self.written.items():
            datasets[write.relation.schema_id].append(dataset)
        return datasets

    def _note_definitions(self, job: Footprint) -> None:
        for view, reads in job.views.items():
            self._views.setdefault(view, {}).update(reads)
        for effects in job.unusual:
            views = effects.new_views()
            self._view_definitions += ((view, effects) for view in views)
            if effects.declares_columns and (effects.calls or effects.reads):
                for dataset in {write.relation.id for write in effects.writes}.difference(views):
                    self._declarations[dataset].append(effects)

    def _with_bases(self, reads: dict[str, Read], ignored: set[str]) -> dict[str, Read]:
        found = dict(reads)
        for dataset, read in reads.items():
            if dataset in self._views and dataset not in ignored:
                for base, inner in self._bases_of(dataset).items():
                    found.setdefault(base, inner._replace(place=read.place))
        return found

    def _bases_of(self, view: str) -> dict[str, Read]:
        """What a view reads in the end. A view in between counts only if it may be redefined."""
        pending, entered = [view], set()
        while pending:
            current = pending[-1]
            inner = self._views[current]
            if current not in self._bases and current not in entered:
                entered.add(current)
                pending += [name for name in inner if name in self._views and name not in entered]
                continue
            pending.pop()
            bases = self._bases.setdefault(current, {})
            for name, read in inner.items():
                if name not in self._views or len(self.writers[name]) > 1 or name in self._aliased:
                    bases[name] = read
                bases |= self._bases.get(name, {})
        return self._bases[view]

    def _statements_behind_views(self) -> dict[str, list[Effects]]:
        """For each view, the definitions with calls or barriers that reading it runs."""
        telling = [(view, e) for view, e in self._view_definitions if e.calls or e.barriers]
        readers = invert(self._views) if telling else {}
        behind: dict[str, list[Effects]] = defaultdict(list)
        for view, effects in telling:
            for outer in reachable(readers, [view]):
                behind[outer].append(effects)
        return behind

    def _possible(self, job: Footprint, reads: dict[str, Read]) -> Possible:
        possible = Possible({}, set(), set(), {}, dict(job.barriers))
        pending = [read for dataset, read in reads.items() if dataset not in job.ignored]
        for read in pending:
            for alias in self.aliases.of(read):
                dataset = alias.relation.id
                if dataset not in reads and dataset not in possible.reads:
                    found = self._with_bases({dataset: _as_read(alias, read)}, set())
                    new = [name for name in found if not (name in reads or name in possible.reads)]
                    possible.reads.update((name, found[name]) for name in new)
                    # Follow a view's bases, but not an alias's own aliases, which may differ.
                    pending += [found[name] for name in new if name != dataset]
        for writes in job.writes.values():
            possible.writes.update([a.relation.id for w in writes for a in self.aliases.of(w)])
        if not (job.unusual or self._declarations or self._run_by_reading):
            return possible
        declarations = [
            effects
            for dataset in (*job.writes, *sorted(possible.writes))
            for effects in self._declarations.get(dataset, ())
        ]
        for parent in (read for effects in declarations for read in effects.reads):
            if parent.relation.id not in job.writes:
                possible.parents.update(a.relation.id for a in (parent, *self.aliases.of(parent)))
        views = [e for d in (*reads, *possible.reads) for e in self._run_by_reading.get(d, ())]
        for effects in (*job.unusual, *views, *declarations):
            _merge(possible.calls, effects.calls)
        for effects in views:
            _merge(possible.barriers, effects.barriers)
        return possible


def _as_read(alias: Access, read: Read) -> Read:
    """Only a path under the same root keeps its own spelling, which tells lineage to follow it."""
    is_file = alias.relation.store == FILE_STORE
    keeps_spelling = is_file and path_of(alias).root == path_of(read).root
    return Read(alias.relation, read.place, read.spelling if keeps_spelling else alias.spelling)


def _merge(into: dict[str, bool], more: dict[str, bool]) -> None:
    for name, flag in more.items():
        into[name] = into.get(name, False) or flag
