"""The plan's datasets, from their lineage and what authors say about them."""

from collections.abc import Iterable, Mapping
from typing import Literal

from etlx_plan.datasets import FILE_STORE, Column, Dataset, Influence, Input
from etlxc.dataflow.values import IDENTITY, KINDS, TRANSFORMATION, UNKNOWN, Field, Source, reasons
from etlxc.diagnostics.redaction import redact
from etlxc.passes.lineage.notes import ColumnNote, Notes
from etlxc.passes.lineage.summary import Summary
from etlxc.sql import holes
from etlxc.sql.relations import Relation

_NO_NOTE = ColumnNote()
_UNDESCRIBED = Column("", "unknown", ())


class Records:
    def __init__(
        self,
        summaries: Mapping[str, Summary],
        notes: Notes,
        declared: Mapping[Source, list[Source]],
    ) -> None:
        self._declared = declared
        self._summaries = summaries
        self._notes = notes
        self._names: dict[Source, str] = {
            (dataset, key): holes.display(field.name) or key
            for dataset, summary in summaries.items()
            for key, field in summary.columns.items()
        }
        self._built: dict[Source, Column] = {}

    def dataset(self, relation: Relation, is_view: bool) -> Dataset:
        """Build datasets after those that they read, so that descriptions can come down."""
        summary, note = self._summaries[relation.id], self._notes[relation.id]
        names = self._names
        influences = sorted(summary.influences)
        return Dataset(
            relation.id,
            relation.name,
            relation.store,
            "file" if relation.store == FILE_STORE else "view" if is_view else "table",
            tuple(
                [
                    self._column((relation.id, key), field, note.columns.get(key, _NO_NOTE))
                    for key, field in summary.columns.items()
                ]
            ),
            tuple([Influence(s[0], names[s], kind) for s, kind in influences if s[0] != UNKNOWN]),
            open=summary.open,
            influences_unknown=_reason(source for source, _ in influences),
            schema=relation.schema,
            description=redact(note.description),
            owner=note.owner,
        )

    def _column(self, own: Source, field: Field, note: ColumnNote) -> Column:
        inputs, names = field.value.inputs, self._names
        sources = sorted(inputs)
        status: Literal["resolved", "unknown", "declared"] = "resolved"
        reason = ""
        # UNKNOWN sorts first.
        if sources and sources[0][0] == UNKNOWN:
            status, reason = "declared" if own in self._declared else "unknown", _reason(sources)
            inputs = dict.fromkeys(self._declared.get(own, ()), TRANSFORMATION) | dict(inputs)
            sources = sorted(inputs)
        description, owner = note.description.strip() and redact(note.description), note.owner
        inherited: tuple[str, ...] = ()
        if not (description and owner) and set(inputs.values()) == {IDENTITY}:
            from_above = self._agreed(sources)
            if not description and (description := from_above[0]):
                inherited += ("description",)
            if not owner and (owner := from_above[1]):
                inherited += ("owner",)
        column = self._built[own] = Column(
            names[own],
            status,
            tuple([Input(s[0], names[s], KINDS[inputs[s]]) for s in sources if s[0] != UNKNOWN]),
            reason,
            description,
            note.type,
            owner,
            note.formula,
            note.declared,
            inherited,
        )
        return column

    def _agreed(self, sources: list[Source]) -> tuple[str, str]:
        """The description and the owner, each if all these columns have the same."""
        first, *others = [self._built.get(source, _UNDESCRIBED) for source in sources]
        return (
            first.description if all(c.description == first.description for c in others) else "",
            first.owner if all(c.owner == first.owner for c in others) else "",
        )


def _reason(sources: Iterable[Source]) -> str:
    return holes.display("; ".join(list(dict.fromkeys(reasons(sources)))[:3]))
