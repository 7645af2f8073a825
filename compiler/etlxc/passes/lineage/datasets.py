"""The plan's datasets, from their lineage and what authors say about them."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Literal, NamedTuple

from msgspec import Struct, msgpack

from etlx_plan.datasets import FILE_STORE, Column, Dataset, Influence, Input
from etlx_plan.layout import dataset_piece
from etlxc.cache.records import recall
from etlxc.dataflow.values import IDENTITY, KINDS, TRANSFORMATION, UNKNOWN, Field, Source, reasons
from etlxc.diagnostics.redaction import redact
from etlxc.ir.pieces import Json
from etlxc.ir.questions import digest
from etlxc.passes.lineage.notes import ColumnNote, Notes
from etlxc.passes.lineage.reuse import Recorded
from etlxc.passes.lineage.summary import Summary
from etlxc.sql import holes
from etlxc.sql.relations import Relation


class _Described(Struct, frozen=True, array_like=True):
    """What the columns that are made from a column take from it."""

    name: str
    description: str = ""
    owner: str = ""


class _Stored(NamedTuple):
    piece: Json
    # Its `_Described` columns by key, which are decoded only for a reader that is built anew.
    columns: memoryview
    digest: bytes


_NO_NOTE = ColumnNote()
_decode_columns = msgpack.Decoder(dict[str, _Described]).decode


class _Columns(dict[str, dict[str, _Described]]):
    """By dataset id and key. Those of a dataset that is not built yet have only their names."""

    def __init__(self, summary_of: Callable[[str], Summary]) -> None:
        self._summary_of = summary_of
        self.stored: dict[str, _Stored] = {}

    def __missing__(self, dataset: str) -> dict[str, _Described]:
        if stored := self.stored.get(dataset):
            return self.setdefault(dataset, _decode_columns(stored.columns))
        fields = self._summary_of(dataset).columns.items()
        named = {key: _Described(holes.display(field.name) or key) for key, field in fields}
        return self.setdefault(dataset, named)


class Datasets:
    """Build datasets after those that they read, so that descriptions can come down."""

    def __init__(
        self,
        summary_of: Callable[[str], Summary],
        notes: Notes,
        declared: Mapping[Source, list[Source]],
        recorded: Mapping[str, Recorded],
    ) -> None:
        self._declared = declared
        self._summary_of = summary_of
        self._notes = notes
        self._recorded = recorded
        self._columns = _Columns(summary_of)
        # For each dataset that is built, a digest of its `_Described` columns once that is needed.
        self._digests: dict[str, bytes] = {}

    def build(self, relation: Relation, is_view: bool, may_be: tuple[str, ...]) -> Dataset | Json:
        """The dataset, or its piece of the plan's file."""
        own = relation.id
        stamp, reads = self._recorded.get(own, (b"", {}))
        above = [self._digest(dataset) for dataset in reads if dataset != own]
        work = partial(self._dataset, relation, is_view, may_be)
        inputs = "dataset", relation, may_be, above
        built, stored = recall(_Stored, work, self._summary, stamp * all(above), *inputs)
        self._digests[own] = stored.digest if stored else b""
        if not built.is_done:
            self._columns.pop(own, None)
        if stored:
            self._columns.stored[own] = stored
        return stored.piece if stored else built.get()

    def _digest(self, dataset: str) -> bytes:
        if self._digests.get(dataset) == b"":
            self._digests[dataset] = digest(msgpack.encode(self._columns[dataset]))
        return self._digests.get(dataset, b"")

    def _summary(self, dataset: Dataset) -> _Stored:
        columns = msgpack.encode(self._columns[dataset.id])
        return _Stored(Json(dataset_piece(dataset)), memoryview(columns), digest(columns))

    def _dataset(self, relation: Relation, is_view: bool, may_be: tuple[str, ...]) -> Dataset:
        summary, note = self._summary_of(relation.id), self._notes[relation.id]
        columns = self._columns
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
            tuple(
                [
                    Influence(d, columns[d][key].name, kind)
                    for (d, key), kind in influences
                    if d != UNKNOWN
                ]
            ),
            open=summary.open,
            influences_unknown=_reason(source for source, _ in influences),
            schema=relation.schema,
            description=redact(note.description),
            owner=note.owner,
            may_be=may_be,
        )

    def _column(self, own: Source, field: Field, note: ColumnNote) -> Column:
        inputs, columns = field.value.inputs, self._columns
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
        dataset, key = own
        name = columns[dataset][key].name
        columns[dataset][key] = _Described(name, description, owner)
        return Column(
            name,
            status,
            tuple(
                [
                    Input(s[0], columns[s[0]][s[1]].name, KINDS[inputs[s]])
                    for s in sources
                    if s[0] != UNKNOWN
                ]
            ),
            reason,
            description,
            note.type,
            owner,
            note.formula,
            note.declared,
            inherited,
        )

    def _agreed(self, sources: list[Source]) -> tuple[str, str]:
        """The description and the owner, each if all these columns have the same."""
        first, *others = [self._columns[dataset][key] for dataset, key in sources]
        return (
            first.description if all(c.description == first.description for c in others) else "",
            first.owner if all(c.owner == first.owner for c in others) else "",
        )


def _reason(sources: Iterable[Source]) -> str:
    return holes.display("; ".join(list(dict.fromkeys(reasons(sources)))[:3]))
