"""The columns that a trace gives to stored tables and files."""

from collections.abc import Iterable, Sequence

from sqlglot import exp

from etlx_plan.datasets import Dataset
from etlxc.dataflow.frames import Frame, Rest
from etlxc.dataflow.tables import stored_frame
from etlxc.dataflow.values import CONSTANT, NAMELESS, Field
from etlxc.diff import targets
from etlxc.diff.columns import is_listed, names_of
from etlxc.diff.delta import NOTHING, Delta
from etlxc.diff.marks import changed
from etlxc.diff.program import Entry, Program
from etlxc.diff.side import Side
from etlxc.diff.tracing import NodeTrace
from etlxc.sql.names import fold_case

# A table's column names by key, and whether they are all of its columns, in order.
_Layout = tuple[dict[str, str], bool]


class StoredColumns:
    """The new plan's columns, for all the traces of one comparison."""

    def __init__(self, old: Side, new: Side) -> None:
        self.old, self.new = old, new
        self._layouts: dict[tuple[str, bool], _Layout] = {}

    def frame(
        self,
        datasets: Sequence[Dataset],
        is_filled: bool,
        delta: Delta = NOTHING,
        *,
        before: bool = False,
    ) -> Frame:
        """The columns with a delta applied, or with `before`, as they were without it."""
        dataset = datasets[0]
        names, is_whole = self._layout(dataset, is_filled) if len(datasets) == 1 else ({}, False)
        present, absent = (delta.removed, delta.added) if before else (delta.added, delta.removed)
        listed = [*sorted(delta.values - {NAMELESS}), *sorted(present)]
        keys = [key for key in dict.fromkeys([*names, *listed]) if key not in absent]
        if before and (delta.moved or delta.removed):
            keys = self._in_old_order(dataset, keys, moved=delta.moved)
        fields = {key: Field(names.get(key, key), CONSTANT) for key in keys}
        rest = None if is_whole else Rest(excluded=absent)
        frame = stored_frame(dataset.id, f"`{dataset.name}`", fields, rest)
        if not before:
            for key in filter(delta.alters, keys):
                name, value = frame.columns[key].name, frame.columns[key].value
                frame.columns[key] = Field(name, changed(value, key))
        if frame.rest and not before and delta.is_blurred:
            return Frame(frame.columns, set(), Rest(frame.rest.origins, changed(CONSTANT, "")))
        return frame

    def _in_old_order(self, dataset: Dataset, keys: list[str], *, moved: bool) -> list[str]:
        was = self.old.datasets.get(dataset.id)
        places = {key: n for n, key in enumerate(names_of(was) if was else ())}
        ordered = sorted(keys, key=lambda key: places.get(key, len(places)))
        return keys[::-1] if moved and ordered == keys else ordered

    def _layout(self, dataset: Dataset, is_filled: bool) -> _Layout:
        if (dataset.id, is_filled) not in self._layouts:
            layout = self._as_filled(dataset) if is_filled else self._as_read(dataset)
            self._layouts[dataset.id, is_filled] = layout
        return self._layouts[dataset.id, is_filled]

    def _as_read(self, dataset: Dataset) -> _Layout:
        writers = self.new.writers[dataset.id]
        if not writers and dataset.open and dataset.id in self.old.datasets:
            # An outside table still has the columns that only the old plan reads.
            return names_of(self.old.datasets[dataset.id]) | names_of(dataset), False
        statements = [entry for name in writers for entry in self.new.program(name).statements]
        if len(statements) > 1 and len({e.record for e in _shaping(statements, dataset)}) > 1:
            # The plan has only the columns that it ends with.
            return {}, False
        return names_of(dataset), is_listed(dataset)

    def _as_filled(self, dataset: Dataset) -> _Layout:
        """Lineage also lists a column that an INSERT brings, though the table may lack it."""
        programs = [self.new.program(name) for name in self.new.writers[dataset.id]]
        shaping = [(p, e) for p in programs for e in _shaping(p.statements, dataset)]
        if not any(
            step.writes.get(dataset.id) == "builds" for p in programs for step in p.node.steps
        ):
            # The table is the one that the old plan left.
            dataset = self.old.datasets.get(dataset.id, dataset)
        elif len(shaping) == 1 and (made := self._made_by(*shaping[0], dataset)):
            return {key: field.name for key, field in made.columns.items()}, True
        altered = [e.tree for _, e in shaping if isinstance(e.tree, exp.Alter)]
        added = {
            fold_case(c.name): c.name for tree in altered for c in tree.find_all(exp.ColumnDef)
        }
        return names_of(dataset) | added, is_listed(dataset) and not altered

    def _made_by(self, program: Program, entry: Entry, dataset: Dataset) -> Frame | None:
        assert entry.tree
        reads = [self.new.datasets[name] for name in program.node.reads]
        made = (
            NodeTrace(reads, [dataset], self.frame, self.new.macros)
            .run(entry.tree)
            .writes.get(dataset.id)
        )
        return made if made and made.rest is None else None


def _shaping(statements: Iterable[Entry], dataset: Dataset) -> list[Entry]:
    """The statements that decide which columns the dataset has."""
    return [
        entry
        for entry in statements
        if entry.tree
        and entry.sets_columns
        and targets.find(targets.written_by(entry.tree) or entry.tree.this, [dataset])
        and not entry.tree.find(exp.TemporaryProperty)
    ]
