"""Share the binding of jobs among processes."""

from collections.abc import Iterator, Sequence

from etlxc.cache.records import LATER
from etlxc.cache.workers import turns_of_few
from etlxc.ir.footprints import Analysis

CHECKED = LATER + b"check"


def record_key(analysis: Analysis, position: int) -> bytes:
    """It is empty for a job that can have no record."""
    stamp = analysis.jobs.members[position].stamp
    return stamp and CHECKED + stamp


def shared_out(analysis: Analysis, order: Sequence[int]) -> Iterator[int]:
    """The jobs in this order. A worker changes it only among jobs that are independent."""
    for batch in _batches(analysis, order):
        yield from (batch[turn] for turn in turns_of_few(len(batch)))


def _batches(analysis: Analysis, order: Sequence[int]) -> Iterator[list[int]]:
    """Rows of jobs in which none writes a dataset that another uses."""
    batch: list[int] = []
    used: set[str] = set()
    written: set[str] = set()
    for position in order:
        job = analysis.footprints[position]
        if not (written.isdisjoint(job.reads) and used.isdisjoint(job.writes)):
            yield batch
            batch, used, written = [], set(), set()
        batch.append(position)
        used.update(job.reads, job.writes)
        written.update(job.writes)
    yield batch
