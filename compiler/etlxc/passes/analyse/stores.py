"""The stores that a pipeline uses, and which of them it writes."""

from collections.abc import Iterable, Iterator, Sequence

import msgspec
from sqlglot import exp

from etlx_plan.changes import ANY_STORE
from etlx_plan.datasets import FILE_STORE, Store
from etlxc.ir.effects import AnalysedJob, Read
from etlxc.ir.footprints import Footprint
from etlxc.sql import holes
from etlxc.sql.attachments import Attachment
from etlxc.sql.file_patterns import PathIndex, parse_path
from etlxc.sql.references import NodePlace, function_name
from etlxc.sql.store_identity import store_aliases


def stores_of(jobs: Sequence[Footprint]) -> tuple[dict[str, Store], dict[str, set[str]]]:
    """The attached stores by id, and for each id the other stores that it may be."""
    attachments = _attachments(jobs)
    scans = [scan for job in jobs for effects in job.unusual for scan in effects.scans]
    aliases = store_aliases(attachments + scans)
    written = {store for job in jobs for store in (*job.written_stores, *job.maintained_stores)}
    written.update(store for job in jobs for store, may_write in job.barriers.items() if may_write)
    if aliases:
        # A read-only ATTACH needs the file to exist. Where no table is read, nothing ensures that.
        read = {each.relation.store for job in jobs for each in job.reads.values()}
        read.update(store for job in jobs for store in job.barriers)
        written |= {s for s, others in aliases.items() if s not in read and others & written}
    return {
        name: msgspec.structs.replace(store, written=name in written or ANY_STORE in written)
        for name, store in sorted(_stores(attachments).items())
    }, aliases


def _attachments(jobs: Sequence[Footprint]) -> list[Attachment]:
    return list({each.sql: each for job in jobs for each in job.attachments}.values())


def _stores(attachments: Iterable[Attachment]) -> dict[str, Store]:
    stores: dict[str, Store] = {}
    for store in (attachment.store for attachment in attachments if attachment.store):
        if store.id not in stores or store.data_path:
            stores[store.id] = store
    return stores


def guard_stores_handled_as_files(jobs: Iterable[AnalysedJob], every: Sequence[Footprint]) -> None:
    """An action that uploads a database reads all of it, and one that downloads it writes all."""
    uses = [(job, *use) for job in jobs for use in whole_files(job)]
    stores = _stores(_attachments(every)).values() if uses else ()
    files = [store for store in stores if store.path is not None]
    index = PathIndex([parse_path(holes.from_text(s.path or ""), is_file=True) for s in files])
    for job, path, writes in uses if files else ():
        for position in index.overlapping(parse_path(path, written=writes)):
            store = files[position].id
            job.barriers[store] = job.barriers.get(store, False) or writes


def whole_files(job: AnalysedJob) -> Iterator[tuple[str, bool]]:
    """The paths at which a job may handle a database as a file, and whether it writes there."""
    for step in job.steps:
        yield from ((read.spelling, False) for read in step.file_reads)
        yield from ((write.spelling, True) for write in step.file_writes)
    for read in job.reads.values():
        if read.relation.store == FILE_STORE and _may_read_database(read):
            yield read.spelling, False


def _may_read_database(read: Read) -> bool:
    node = read.place.node if isinstance(read.place, NodePlace) else None
    function = function_name(node.this) if isinstance(node, exp.Table) else ""
    return function == "read_duckdb" or read.relation.name.endswith((".duckdb", ".ddb", ".db"))
