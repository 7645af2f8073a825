"""Reuse a statement's trace while its text and the columns of the tables that it reads stay.

Only tables whose columns are all known take part. Reading an open table adds columns to it, and
that effect on other tables is not recorded.
"""

from typing import NamedTuple

from msgspec.structs import replace

from etlxc.cache.records import Record, is_recording
from etlxc.dataflow.catalog import Catalog
from etlxc.dataflow.frames import Frame
from etlxc.dataflow.statements import StatementTracer
from etlxc.dataflow.values import Field, Influences
from etlxc.diagnostics import Report
from etlxc.ir.effects import Effects
from etlxc.ir.statements import Statement
from etlxc.passes.lineage.notes import ColumnNote, Notes
from etlxc.sql.translation import without_guards


class _Trace(NamedTuple):
    """The table that a statement creates. It is empty for a bare query."""

    columns: dict[str, Field]
    influences: Influences
    placed: int
    # What its QueryDocs say of the columns.
    notes: dict[str, ColumnNote]


class TraceRecord:
    """Make it before the statement is traced. Then `replay`; or else trace, and `keep`."""

    def __init__(
        self,
        effects: Effects,
        catalog: Catalog,
        notes: Notes,
        report: Report,
        macros: list[str],
        *,
        certain: bool,
    ) -> None:
        """`macros` are the statements that have defined a macro so far."""
        self._effects, self._catalog, self._report = effects, catalog, report
        self._reported = report.count
        self._record: Record[_Trace] | None = None
        self._frames = _closed_inputs(effects, catalog) if certain and is_recording() else None
        if self._frames is not None:
            self._record = Record(_Trace, "trace", macros, *_question(effects, self._frames))
            self._notes = notes[effects.writes[0].relation.id].columns if effects.writes else {}
            self._notes_before = dict(self._notes)

    def replay(self) -> bool:
        if not (trace := self._record and self._record.get()):
            return False
        for write in self._effects.writes:
            rows = Frame(trace.columns, trace.influences, None, trace.placed)
            self._catalog.create(write.relation, rows)
        for key, note in trace.notes.items():
            self._notes[key] = replace(note, reads=self._effects.reads)
        return True

    def keep(self, tracer: StatementTracer) -> None:
        if not self._record or tracer.context.missing or self._report.count != self._reported:
            return
        rows = tracer.created if self._effects.writes else Frame({}, set())
        # A stored table's own frame would follow later changes to that table.
        if not rows or rows.rest or any(rows.columns is f.columns for f in self._frames or ()):
            return
        notes = {
            key: replace(note, reads=())
            for key, note in self._notes.items()
            if note is not self._notes_before.get(key)
        }
        self._record.put(_Trace(rows.columns, rows.influences, rows.placed, notes))


def _closed_inputs(effects: Effects, catalog: Catalog) -> list[Frame] | None:
    """The tables that it reads; `None` if its trace may depend on more than their columns."""
    syntax = effects.statement.syntax
    if syntax.stored is None or effects.unanalysed or catalog.variables:
        return None
    named = [effects.relations.get(id(table), ()) for table in syntax.tables]
    if any(len(relations) != 1 or relations[0].local for relations in named):
        return None
    written = [(write.relation,) for write in effects.writes]
    if named[: len(written)] != written:
        return None
    frames = [catalog.closed(relation) for [relation] in named[len(written) :]]
    return None if None in frames else [frame for frame in frames if frame]


def _question(effects: Effects, frames: list[Frame]) -> list[object]:
    statement = effects.statement
    return [
        without_guards(statement.sql).text,
        [effects.relations[id(table)] for table in statement.syntax.tables],
        [(read.relation, read.spelling) for read in effects.reads],
        [(frame.columns, frame.label, frame.placed, sorted(frame.influences)) for frame in frames],
        *(_documentation(statement) if statement.querydocs else ()),
    ]


def _documentation(statement: Statement) -> list[object]:
    """All that its QueryDocs say, and which text is whose. Positions are left out."""
    described: list[object] = []
    selects: dict[int, int] = {}
    for document, uris in statement.querydocs:
        sources = [[mention.text for mention in each] for each in (document.tables, uris)]
        described += document.name, sources
        for field in document.fields:
            block = field.blocks.get("select")
            without_positions = {
                "place": None,
                "code": None,
                "blocks": block and selects.setdefault(id(block), len(selects)),
                "derived_from": [mention.text for mention in field.derived_from],
            }
            described.append(field._asdict() | without_positions)
    pieces = [(len(p.text), p.field, selects.get(id(p.source))) for p in statement.sql.pieces]
    return [described, pieces]
