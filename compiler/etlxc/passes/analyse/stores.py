"""The stores that a pipeline uses, and which of them it writes."""

from collections.abc import Iterator

import msgspec

from etlx_plan.datasets import FILE_STORE, Store
from etlxc.ir.effects import ANY_STORE, AnalysedJob, Effects
from etlxc.sql import holes
from etlxc.sql.attachments import Attachment
from etlxc.sql.file_patterns import may_overlap


def stores_of(jobs: list[AnalysedJob]) -> dict[str, Store]:
    stores: dict[str, Store] = {}
    for store in (store for job in jobs for store in _attached(job)):
        if store.id not in stores or store.data_path:
            stores[store.id] = store
    written: set[str] = set()
    for job in jobs:
        _guard_stores_handled_as_files(job, stores)
        written.update(store for store, may_write in job.barriers.items() if may_write)
        for effects in [*job.statements(), *_chores(job)]:
            written |= effects.written_stores()
    return {
        name: msgspec.structs.replace(store, written=name in written or ANY_STORE in written)
        for name, store in sorted(stores.items())
    }


def _chores(job: AnalysedJob) -> list[Effects]:
    return [effects for script in job.maintenance.values() for effects in script]


def _attached(job: AnalysedJob) -> Iterator[Store]:
    in_steps = (attachment for step in job.steps for attachment in step.attachments())
    for attachment in [*in_steps, *(effects.operation for effects in _chores(job))]:
        if isinstance(attachment, Attachment) and attachment.store:
            yield attachment.store


def _guard_stores_handled_as_files(job: AnalysedJob, stores: dict[str, Store]) -> None:
    """An action that uploads a database reads all of it, and one that downloads it writes all."""
    uses = [(read.spelling, False) for step in job.steps for read in step.file_reads]
    uses += [(write.spelling, True) for step in job.steps for write in step.file_writes]
    for read in job.reads.values():
        if read.relation.store == FILE_STORE and f"duckdb:{read.relation.name}" in stores:
            uses.append((read.spelling, False))  # as by `read_duckdb`
    for path, writes in uses:
        for store in stores.values():
            if store.path is not None and may_overlap(path, holes.from_text(store.path)):
                job.barriers[store.id] = job.barriers.get(store.id, False) or writes
