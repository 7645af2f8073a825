"""Find the stored datasets that each statement reads, and that each written dataset is built from.

Column lineage cannot tell this: `SELECT count(*) FROM orders` uses no column of `orders`.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from etlxc.ir.effects import AnalysedJob, Effects


def stored_reads(statements: Iterable[Effects]) -> Iterator[tuple[Effects, set[str]]]:
    """Each of a step's statements, with the ids of the stored datasets that it reads.

    A TEMP or in-memory table stands for the datasets that it was filled from.
    """
    behind: dict[str, set[str]] = defaultdict(set)
    for effects in statements:
        used = [read.relation for read in effects.all_reads()]
        # A rename drops one name and creates another.
        used += [write.relation for write in effects.writes if write.change == "drop"]
        found = {relation.id for relation in used if not relation.local}
        found.update(*(behind[relation.id] for relation in used if relation.local))
        for write in (write for write in effects.writes if write.relation.local):
            if write.change in ("replace", "drop"):
                behind[write.relation.id] = set()
            if write.change != "drop":
                behind[write.relation.id] |= found
        yield effects, found


def sources_of(job: AnalysedJob, reads: Iterable[str]) -> dict[str, tuple[str, ...]]:
    """The node's `sources`. It leaves out each dataset that is built from all of `reads`."""
    sources: dict[str, set[str]] = {dataset: set() for dataset in sorted(job.writes)}
    for step in job.steps:
        in_step = {read.relation.id for read in step.file_reads}
        in_variables: set[str] = set()
        for effects, found in stored_reads(step.statements()):
            in_step |= found
            if effects.statement.words[:2] == ("SET", "VARIABLE"):
                in_variables |= found
            for write in effects.writes:
                if write.relation.id in sources and write.change != "drop":
                    sources[write.relation.id] |= found | in_variables
        # A template, a workbook or a transfer writes its file from all that its step reads.
        for write in step.file_writes:
            sources[write.relation.id] |= in_step
    everything = set(reads)
    return {
        dataset: tuple(sorted(found - {dataset}))
        for dataset, found in sources.items()
        if found - {dataset} != everything - {dataset}
    }
