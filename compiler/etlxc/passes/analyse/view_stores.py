"""Attach, for a step that reads a view, the other stores that the view reads."""

from collections import defaultdict
from collections.abc import Iterator

from etlxc.diagnostics import Problem, Report, codes
from etlxc.ir.effects import AnalysedJob, AnalysedStep, Read
from etlxc.sql.attachments import Attachment


class _Views:
    """By dataset id: what each stored view reads, and the stores that its `ref()`s attach."""

    def __init__(self, steps: list[AnalysedStep]) -> None:
        self.reads: dict[str, list[str]] = defaultdict(list)
        self.stores: dict[str, list[Attachment]] = defaultdict(list)
        for step in steps:
            for effects in step.statements():
                for write in effects.writes:
                    if write.kind == "view" and not write.relation.local:
                        view, read = (
                            write.relation.id,
                            [each.relation for each in effects.all_reads()],
                        )
                        used = {relation.store for relation in read}
                        self.reads[view] += (relation.id for relation in read)
                        self.stores[view] += (
                            each for each in step.borrowed if each.store and each.store.id in used
                        )

    def needed_by(self, reads: list[Read]) -> Iterator[tuple[Read, Attachment]]:
        seen = set()
        for read in reads:
            pending = [read.relation.id]
            while pending:
                if (view := pending.pop()) in self.reads and view not in seen:
                    seen.add(view)
                    pending += self.reads[view]
                    yield from ((read, attachment) for attachment in self.stores[view])


def attach_for_views(jobs: list[AnalysedJob], report: Report) -> None:
    """Add to each step's `borrowed`."""
    steps = [step for job in jobs for step in job.steps]
    if not any(step.borrowed for step in steps):
        return
    views = _Views(steps)
    if not any(views.stores.values()):
        return
    for step in steps:
        reads = [read for effects in step.statements() for read in effects.all_reads()]
        attached = {each.key: each for each in step.attachments()}
        with report:
            for read, wanted in views.needed_by(reads):
                if wanted.key not in attached:
                    attached[wanted.key] = wanted
                    step.borrowed.append(wanted)
                elif attached[wanted.key].store != wanted.store:
                    label = f"a store of this view and another here are both `{wanted.alias}`"
                    advice = "write one of the connections as `ATTACH '...' AS other_name`"
                    raise Problem(codes.BAD_CONNECTION, read.place, label, advice)
