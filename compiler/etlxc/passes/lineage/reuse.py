"""Reuse a job's trace while the job, and the columns of the tables that it reads, stay the same.

This covers a job that creates each dataset that it writes, once, before anything else has used it.
"""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from msgspec import Struct, msgpack

from etlx_plan.datasets import FILE_STORE
from etlxc.cache.records import recall
from etlxc.dataflow.frames import Frame, Rest
from etlxc.dataflow.tables import Table
from etlxc.dataflow.values import Field, Influences, Value, is_unknown
from etlxc.ir.deferred import Deferred
from etlxc.ir.effects import AnalysedJob, Effects, Read
from etlxc.ir.footprints import Footprint
from etlxc.ir.links import Input
from etlxc.ir.questions import digest
from etlxc.passes.lineage.described import misdescribed
from etlxc.passes.lineage.notes import DatasetNote
from etlxc.passes.lineage.stored_views import View
from etlxc.passes.lineage.tracing import Tracer
from etlxc.sql.relations import file_relation

_UNSEEN = b"unseen"


class _Rows(Struct, array_like=True):
    """A `Frame`, whose rest names its origins by dataset id."""

    columns: dict[str, Field]
    influences: Influences
    placed: int
    rest: tuple[list[str], Value | None, frozenset[str]] | None


class _Content(Struct, array_like=True):
    label: str
    written: list[_Rows]
    note: DatasetNote


class _Made(Struct, array_like=True):
    dataset: str
    # A digest of what its readers see. It is empty if its lineage is not all known.
    face: bytes
    # `_Content`, which is decoded only if the table is looked at.
    content: memoryview


class _Trace(Struct, array_like=True):
    tables: list[_Made]
    views: list[View]
    # For each open table that it reads, the columns that it shows to exist.
    assumed: dict[str, list[str]]


class Recorded(NamedTuple):
    """A dataset whose lineage follows from this stamp, and names only these other datasets."""

    stamp: bytes
    reads: Mapping[str, Read]


_decode_content = msgpack.Decoder(_Content).decode


class ReusingTracer:
    def __init__(self, tracer: Tracer) -> None:
        self._tracer, self._catalog = tracer, tracer.catalog
        self._faces: dict[str, bytes] = {}
        self._recorded: dict[str, Recorded] = {}

    def trace_job(
        self, job: Deferred[AnalysedJob], footprint: Footprint, all_reads: Mapping[str, Input]
    ) -> bool:
        """Returns whether the trace has a record."""
        seen = self._inputs(footprint, all_reads) if job.stamp else None
        traced, trace = recall(
            _Trace,
            partial(self._trace, job, footprint, all_reads),
            partial(self._summary, job, footprint),
            b"" if seen is None else job.stamp,
            "trace",
            self._tracer.macros,
            seen,
        )
        if trace and not traced.is_done:
            self._replay(trace, job, footprint)
        for made in trace.tables if trace else ():
            if made.face:
                self._faces[made.dataset] = made.face
                self._recorded[made.dataset] = Recorded(traced.stamp, footprint.reads)
        return trace is not None

    def recorded(self) -> dict[str, Recorded]:
        """The datasets that nothing has changed since their recorded trace."""
        return {name: each for name, each in self._recorded.items() if self._is_intact(name)}

    def _is_intact(self, dataset: str) -> bool:
        return dataset in self._faces and dataset not in self._tracer.changed

    def _inputs(self, job: Footprint, all_reads: Mapping[str, Input]) -> list[bytes] | None:
        """What it will see of each table that it reads; `None` if it cannot have a record."""
        if any(map(self._catalog.knows, job.writes)):
            return None
        for dataset, read in all_reads.items():
            if read.relation.store == FILE_STORE and file_relation(read.spelling).id != dataset:
                return None  # a pattern, which takes its columns from the files that it matches
        faces = [self._face(dataset) for dataset in job.reads]
        return faces if all(faces) else None

    def _face(self, dataset: str) -> bytes:
        if self._is_intact(dataset):
            return self._faces[dataset]
        versions = self._catalog.versions(dataset)
        return _face_of(versions[-1]) if versions else _UNSEEN

    def _trace(
        self, job: Deferred[AnalysedJob], footprint: Footprint, all_reads: Mapping[str, Input]
    ) -> dict[str, int] | None:
        """How many columns each table that it reads had before; `None` if it may not be kept."""
        catalog = self._catalog
        listed = {
            dataset: len(catalog.current(dataset).columns) if catalog.knows(dataset) else 0
            for dataset in (footprint.reads.keys() - footprint.writes.keys() if job.stamp else ())
        }
        return listed if self._tracer.trace_job(job.get(), all_reads) else None

    def _summary(
        self, job: Deferred[AnalysedJob], footprint: Footprint, listed: dict[str, int] | None
    ) -> _Trace | None:
        catalog = self._catalog
        made = [self._made(writes[0].relation.id) for writes in footprint.writes.values()]
        tables = [each for each in made if each]
        exist = all(catalog.exists(writes[0].relation) for writes in footprint.writes.values())
        if listed is None or len(tables) < len(made) or not exist:
            return None
        frames = [catalog.current(dataset) for dataset in footprint.writes]
        if misdescribed(job.get().job, [(frame.columns, bool(frame.rest)) for frame in frames]):
            return None
        assumed = {
            dataset: [field.name for field in frame.columns.values()][listed[dataset] :]
            for dataset in footprint.reads
            if dataset in listed and catalog.knows(dataset)
            if (frame := catalog.current(dataset)).rest
        }
        return _Trace(tables, self._tracer.views.among(footprint.writes), assumed)

    def _made(self, dataset: str) -> _Made | None:
        versions = self._catalog.versions(dataset)
        if len(versions) != 1 or (frames := versions[0].as_written()) is None:
            return None
        [table] = versions
        origins = [origin for frame in frames if frame.rest for origin in frame.rest.origins]
        for origin in origins:
            is_current = (
                origin.dataset != dataset and self._catalog.current(origin.dataset) is origin
            )
            if not is_current or any(frame.columns is origin.columns for frame in frames):
                return None
        if table.shape.rest and list(table.shape.columns) != list(frames[0].columns):
            return None  # the job has itself read more of its columns
        is_known = not any(
            frame.rest or any(is_unknown(field.value) for field in frame.columns.values())
            for frame in frames
        )
        content = _Content(table.shape.label, [*map(_rows, frames)], self._tracer.notes[dataset])
        face = _face_of(table) if is_known else b""
        return _Made(dataset, face, memoryview(msgpack.encode(content)))

    def _replay(self, trace: _Trace, job: Deferred[AnalysedJob], footprint: Footprint) -> None:
        catalog = self._catalog
        for dataset, names in trace.assumed.items():
            frame = catalog.table(footprint.reads[dataset].relation).frame
            for name in names:
                frame.assume(name)
        for made in trace.tables:
            catalog.defer(made.dataset, partial(self._table, made))
            if not made.face:
                catalog.versions(made.dataset)
        for writes in footprint.writes.values():
            self._tracer.doubts.note_made(writes)
        for view in trace.views:
            self._tracer.views.define(view, partial(_definition, job, view.relation.id))

    def _table(self, made: _Made) -> Table:
        content = _decode_content(made.content)
        self._tracer.notes[made.dataset] = content.note
        created, *added = map(self._frame, content.written)
        table = Table(made.dataset, content.label, created)
        for rows in added:
            table.write(rows)
        return table

    def _frame(self, rows: _Rows) -> Frame:
        rest = None
        if rows.rest:
            origins, value, excluded = rows.rest
            rest = Rest(tuple(map(self._catalog.current, origins)), value, excluded)
        return Frame(rows.columns, rows.influences, rest, rows.placed)


def _rows(frame: Frame) -> _Rows:
    rest = frame.rest
    stored = ([each.dataset for each in rest.origins], rest.value, rest.excluded) if rest else None
    return _Rows(frame.columns, frame.influences, frame.placed, stored)


def _face_of(table: Table) -> bytes:
    """Empty for a file that does not read back as it was written."""
    frame = table.frame
    if frame is not table.shape:
        return b""
    columns = [(key, field.name, field.value.is_list) for key, field in frame.columns.items()]
    rest = frame.rest and sorted(frame.rest.excluded)
    return digest(columns, frame.label, frame.placed, rest, sorted(frame.added))


def _definition(job: Deferred[AnalysedJob], view: str) -> Effects:
    return next(effects for effects in job.get().statements() if view in effects.new_views())
