"""Who reads and writes each dataset, counting what views and globs reach."""

from collections import defaultdict
from functools import cache

from etlx_plan.datasets import FILE_STORE
from etlxc.ir.effects import MAKES, AnalysedJob, Read, Write
from etlxc.sql.file_patterns import PathIndex


class Usage:
    def __init__(self, jobs: list[AnalysedJob]) -> None:
        self.jobs = jobs
        self.writers: dict[str, list[int]] = defaultdict(list)
        self.written: dict[str, Write] = {}
        for position, job in enumerate(jobs):
            for dataset, writes in job.writes.items():
                self.writers[dataset].append(position)
                self.written.setdefault(dataset, writes[0])
        self._files = {w.spelling: w.relation for w in self.written.values() if w.kind == "file"}
        self._overlapping = cache(PathIndex(self._files).overlapping)
        self._views = _views(jobs)
        self._bases: dict[str, dict[str, Read]] = {}
        self.indirect = [self._indirect_reads(job) for job in jobs]
        self.reads = [more | job.reads for more, job in zip(self.indirect, jobs, strict=True)]

    def is_loader(self, position: int, dataset: str) -> bool:
        """Whether a job creates or loads a dataset, rather than repairing or logging into it."""
        job = self.jobs[position]
        changes = (write.change for write in job.writes[dataset])
        return job.job.loads and any(change in MAKES or change == "append" for change in changes)

    def _indirect_reads(self, job: AnalysedJob) -> dict[str, Read]:
        reads: dict[str, Read] = {}
        for dataset, read in job.reads.items():
            if dataset in self._views and dataset not in job.ignored:
                for base, inner in self._bases_of(dataset).items():
                    reads.setdefault(base, inner._replace(place=read.place))
        for read in [*job.reads.values(), *reads.values()] if self._files else ():
            if read.relation.store == FILE_STORE:
                for relation in map(self._files.__getitem__, self._overlapping(read.spelling)):
                    if relation.id != read.relation.id:
                        reads.setdefault(relation.id, read._replace(relation=relation))
        return reads

    def _bases_of(self, view: str) -> dict[str, Read]:
        """What a view reads in the end. A view in between counts only if it is ever redefined."""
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
                if name not in self._views or len(self.writers[name]) > 1:
                    bases[name] = read
                bases |= self._bases.get(name, {})
        return self._bases[view]


def _views(jobs: list[AnalysedJob]) -> dict[str, dict[str, Read]]:
    views: dict[str, dict[str, Read]] = {}
    for job in jobs:
        for effects in job.statements():
            for write in effects.writes:
                if write.kind == "view" and write.change in MAKES and not write.relation.local:
                    reads = {r.relation.id: r for r in effects.reads if not r.relation.local}
                    views.setdefault(write.relation.id, {}).update(reads)
    return views
