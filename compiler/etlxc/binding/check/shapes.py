"""What is known of each table and file at one point of a run."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple, get_type_hints

import duckdb

from etlx_exec.executor import LogRecord
from etlx_plan.changes import ANY_STORE
from etlx_plan.datasets import FILE_STORE
from etlxc.binding.scratch_database import Columns, Cursor, ScratchDatabase
from etlxc.binding.types import family_of
from etlxc.compiler import Compilation
from etlxc.ir.effects import MAKES
from etlxc.sql.relations import Relation

SNIFFED = "the types in `{}` depend on its data"
_USUAL_TYPES = {"number": "DOUBLE", "text": "VARCHAR", "datetime": "TIMESTAMP"}
_LOG_TYPES = {str: "VARCHAR", int: "BIGINT", float: "DOUBLE", bool: "BOOLEAN"}


class Shape(NamedTuple):
    # `None` if they are not known. Then there is no stand-in.
    columns: Columns | None
    # Why the real table may differ. If set, an error in a statement that uses it is not reported.
    caveat: str = ""
    # The brackets of its CREATE TABLE, if it has keys or defaults.
    definition: str = ""


class Change(NamedTuple):
    dataset: str
    shape: Shape
    makes_stand_in: bool


class Shapes:
    def __init__(self, compilation: Compilation, scratch: ScratchDatabase) -> None:
        self._scratch = scratch
        self._datasets = {dataset.id: dataset for dataset in compilation.plan.datasets}
        analysis = compilation.analysis
        writes = (
            write for job in analysis.footprints for each in job.writes.values() for write in each
        )
        self._made = {w.relation.id for w in writes if w.change in MAKES and w.kind != "file"}
        self._logs = compilation.log_files()
        self._known: dict[str, Shape] = {}
        self._local: dict[str, Shape] = {}
        # For each store, the ids of the datasets whose shape has no caveat.
        self._certain: dict[str, set[str]] = defaultdict(set)
        # What has been noted, for the caller to record.
        self.changes: list[Change] = []
        # The stand-ins of jobs that were not bound. Each is made when something needs it.
        self._unmade: dict[str, tuple[Relation, Columns]] = {}

    def forget(self) -> None:
        """Call this after clearing the scratch database."""
        self._known.clear()
        self._certain.clear()
        self._unmade.clear()

    def state_of(self, dataset: str) -> object:
        """All that decides the shape of a dataset at this point, as plain data."""
        if dataset in self._known:
            return self._known[dataset]
        described = self._datasets.get(dataset)
        types = described and (described.open, [(c.name, c.type) for c in described.columns])
        return dataset in self._logs, dataset in self._made, types, None

    def repeat(self, changes: Iterable[Change], relations: Mapping[str, Relation]) -> None:
        for dataset, shape, makes_stand_in in changes:
            self.note(relations[dataset], shape)
            if makes_stand_in and shape.columns:
                self._unmade[dataset] = relations[dataset], shape.columns

    def make_stand_ins(self) -> None:
        """Before SQL that may use a table that it does not name."""
        if self._unmade:
            with self._scratch.cursor() as cursor:
                while self._unmade:
                    self._scratch.create(cursor, *self._unmade.popitem()[1])

    def end_step(self) -> None:
        self._local.clear()

    def is_new(self, relation: Relation) -> bool:
        """Whether the run has not created it yet, or its columns are unknown."""
        shape = (self._local if relation.local else self._known).get(relation.id)
        return shape is None or shape.columns is None or shape.caveat == _not_yet(relation)

    def get(self, cursor: Cursor, relation: Relation) -> Shape:
        if relation.local:
            unknown = Shape(None, f"it is not known what makes `{relation.name}`")
            return self._local.get(relation.id, unknown)
        if unmade := self._unmade.pop(relation.id, None):
            self._scratch.create(cursor, *unmade)
        if relation.id not in self._known:
            self.create(cursor, relation, self._described(cursor, relation))
        return self._known[relation.id]

    def certain_columns(self) -> dict[str, Columns]:
        """The columns and types of each dataset, by its id, where there is no doubt about them."""
        return {id: s.columns for id, s in self._known.items() if s.columns and not s.caveat}

    def create(self, cursor: Cursor, relation: Relation, shape: Shape) -> None:
        if shape.columns:
            self._scratch.create(cursor, relation, shape.columns)
            self._unmade.pop(relation.id, None)
        self.note(relation, shape, makes_stand_in=True)

    def note(self, relation: Relation, shape: Shape, *, makes_stand_in: bool = False) -> None:
        if not relation.local:
            self.changes.append(Change(relation.id, shape, makes_stand_in))
        (self._local if relation.local else self._known)[relation.id] = shape
        if not shape.caveat and not relation.local:
            self._certain[relation.store].add(relation.id)

    def mark_uncertain(self, stores: Iterable[str], reason: str) -> None:
        """Give every table in these stores a caveat, because unanalysed SQL may have altered it."""
        stores = set(stores)
        for store in (self._certain.keys() if ANY_STORE in stores else stores) - {FILE_STORE}:
            for dataset in self._certain.pop(store, ()):
                shape = self._known[dataset]
                self._known[dataset] = shape._replace(caveat=shape.caveat or reason)
        self._local = {k: s._replace(caveat=s.caveat or reason) for k, s in self._local.items()}

    def _described(self, cursor: Cursor, relation: Relation) -> Shape:
        name = relation.name
        if relation.id in self._logs:
            columns = {key: _LOG_TYPES[kind] for key, kind in get_type_hints(LogRecord).items()}
            times = {"ref": "DATE", "start_at": "TIMESTAMP", "end_at": "TIMESTAMP"}
            return Shape(columns | times, "the types in a run's log depend on its data")
        dataset = self._datasets.get(relation.id)
        listed = dataset.columns if dataset else ()
        types = {column.name: _as_duckdb(cursor, column.type) for column in listed}
        columns = {column: kind for column, kind in types.items() if kind}
        untyped = [column for column, kind in types.items() if not kind]
        if relation.id in self._made:
            return Shape(columns or None, _not_yet(relation))
        if not columns:
            return Shape(None, f"`{name}` needs its columns and types in a SOURCES section")
        if untyped:
            return Shape(columns, f"`{name}` has no DuckDB type for `{untyped[0]}` in SOURCES")
        is_open = dataset is not None and dataset.open
        return Shape(columns, f"not all columns of `{name}` are described" if is_open else "")


def _not_yet(relation: Relation) -> str:
    return f"`{relation.name}` is used before the run makes it"


def _as_duckdb(cursor: Cursor, written: str) -> str:
    """DuckDB's name for a type that the author wrote, or "" if it is not a type."""
    if not written:
        return ""
    try:
        return str(cursor.sqltype(written))
    except duckdb.Error:
        return _USUAL_TYPES.get(family_of(written) or "", "")
