"""Attach, for a step that reads a view, the other stores that the view reads."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from etlxc.diagnostics import Problem, Report, codes
from etlxc.ir.effects import AnalysedJob, Read
from etlxc.ir.footprints import Footprint
from etlxc.sql.attachments import Attachment


class ViewStores:
    """By dataset id: what each stored view reads, and the stores that its `ref()`s attach."""

    def __init__(self, jobs: Iterable[AnalysedJob], footprints: Sequence[Footprint]) -> None:
        """`jobs` must include each job that defines a view in a step that borrows a store."""
        self._footprints = footprints
        self._stores: dict[str, list[Attachment]] = defaultdict(list)
        for step in (step for job in jobs for step in job.steps if step.borrowed):
            for effects in step.statements():
                used = {read.relation.store for read in effects.all_reads()}
                for view in effects.new_views():
                    self._stores[view] += (
                        a for a in step.borrowed if a.store and a.store.id in used
                    )
        self._reads: dict[str, list[str]] = defaultdict(list)
        for footprint in footprints if any(self._stores.values()) else ():
            for view, reads in footprint.views.items():
                self._reads[view] += reads

    def readers(self) -> list[int]:
        """The positions of the jobs that read a view which needs another store."""
        jobs = enumerate(self._footprints if self._reads else ())
        return [position for position, job in jobs if any(self._needed_by(job.reads.values()))]

    def attach_for(self, job: AnalysedJob, report: Report) -> None:
        """Add to each step's `borrowed`."""
        for step in job.steps:
            reads = [read for effects in step.statements() for read in effects.all_reads()]
            attached = {each.key: each for each in step.attachments()}
            with report:
                for read, wanted in self._needed_by(reads):
                    if wanted.key not in attached:
                        attached[wanted.key] = wanted
                        step.borrowed.append(wanted)
                    elif attached[wanted.key].store != wanted.store:
                        label = f"a store of this view and another here are both `{wanted.alias}`"
                        advice = "write one of the connections as `ATTACH '...' AS other_name`"
                        raise Problem(codes.BAD_CONNECTION, read.place, label, advice)

    def _needed_by(self, reads: Iterable[Read]) -> Iterator[tuple[Read, Attachment]]:
        seen = set()
        for read in reads:
            pending = [read.relation.id]
            while pending:
                if (view := pending.pop()) in self._reads and view not in seen:
                    seen.add(view)
                    pending += self._reads[view]
                    yield from ((read, attachment) for attachment in self._stores[view])
