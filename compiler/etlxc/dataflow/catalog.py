"""All that is known of the pipeline's tables and files at one point of a run."""

from collections.abc import Callable, Iterable, Sequence

from etlx_plan.changes import ANY_STORE
from etlxc.dataflow.builder import frame_of
from etlxc.dataflow.context import Macro
from etlxc.dataflow.frames import (
    Frame,
    Rest,
    StarColumns,
    stacked,
    unknown_frame,
    unknown_rest,
)
from etlxc.dataflow.tables import Table
from etlxc.dataflow.values import Field, Source, Value
from etlxc.sql import holes
from etlxc.sql.names import fold_case
from etlxc.sql.relations import Relation


class Catalog:
    def __init__(self) -> None:
        self.macros: dict[str, Macro] = {}
        self.variables: dict[str, Value] = {}
        # Each dataset's tables, oldest first: every CREATE starts a new one.
        self._history: dict[str, list[Table]] = {}
        self._in_order: list[Table | None] = []
        # The tables that are built only when something looks at them, and their places above.
        self._deferred: dict[str, tuple[Callable[[], Table], int]] = {}
        self._local: dict[str, Table] = {}
        self._dropped: set[str] = set()
        # A local view shows what its tables hold when it is read, so it is traced again then.
        self.local_views: dict[str, Callable[[], Frame]] = {}
        # The full column lists that SOURCES gives.
        self._declared: dict[str, Sequence[str]] = {}
        self._gathered: dict[str, list[Table]] = {}
        # When each dataset was made, and when unanalysed SQL last wrote each store. The clock is
        # the number of tables so far.
        self._made_at: dict[str, int] = {}
        self._altered_at: dict[str, int] = {}

    def table(self, relation: Relation) -> Table:
        if relation.local:
            # It is taken out meanwhile, since a view may name a table that it hides.
            if trace := self.local_views.pop(relation.id, None):
                self.create(relation, trace())
                self.local_views[relation.id] = trace
            elif relation.id not in self._local:
                self.create(relation, unknown_frame(f"it is not known what made `{relation.name}`"))
            return self._local[relation.id]
        if not self.versions(relation.id):
            self.declare(relation, (), is_open=True)
        return self._history[relation.id][-1]

    def versions(self, dataset: str) -> Sequence[Table]:
        if dataset in self._deferred:
            build, place = self._deferred.pop(dataset)
            self._in_order[place] = table = build()
            self._history[dataset] = [table]
        return self._history.get(dataset, ())

    def defer(self, dataset: str, build: Callable[[], Table]) -> None:
        """Create a dataset's first table. Unless its columns are all known, look at it at once."""
        self._dropped.discard(dataset)
        self._made_at[dataset] = len(self._in_order)
        self._deferred[dataset] = build, len(self._in_order)
        self._in_order.append(None)

    def knows(self, dataset: str) -> bool:
        return dataset in self._deferred or dataset in self._history

    def exists(self, relation: Relation) -> bool:
        """Whether the run has made the table by now."""
        made = self._local if relation.local else self._made_at
        return relation.id in made and relation.id not in self._dropped

    def current(self, dataset: str) -> Frame:
        return self.versions(dataset)[-1].frame

    def spelling(self, source: Source) -> str:
        """`table.column`, for a message."""
        dataset, key = source
        frames = [table.shape for table in self.versions(dataset)]
        name = next((frame.columns[key].name for frame in frames if key in frame.columns), "")
        return f"{frames[0].label.strip('`')}.{holes.display(name) or key}"

    def declare(self, relation: Relation, fields: Sequence[Field], *, is_open: bool) -> None:
        """A table that is there before the run."""
        self._start(
            relation, frame_of([StarColumns([*fields], Rest() if is_open else None)]), outside=True
        )
        if not is_open:
            self._declared[relation.id] = [field.name for field in fields]

    def create(self, relation: Relation, rows: Frame, *, certain: bool = True) -> Table:
        """Replace the table. If the statement may not run, readers may see the old columns."""
        if not certain and self.exists(relation):
            rows = _or_earlier(rows, self.table(relation))
        self._dropped.discard(relation.id)
        if relation.local:
            self.local_views.pop(relation.id, None)
            self._local[relation.id] = Table("", relation.name, rows)
            return self._local[relation.id]
        if rows.rest is not None and relation.id in self._declared:
            rows = _as_declared(rows, self._declared[relation.id])
        earlier = self.versions(relation.id)
        unplaced = earlier[-1].take_unplaced() if earlier else []
        self._made_at[relation.id] = len(self._in_order)
        table = self._start(relation, rows)
        for inserted in unplaced:
            table.insert(inserted)
        table.latest = rows
        return table

    def gather(self, pattern: Relation, files: Sequence[Relation]) -> None:
        """A path that matches files of the pipeline's own has their columns, and perhaps more."""
        tables = [self.table(file) for file in files]
        is_written = self.exists(pattern) and pattern.id not in self._gathered
        if not is_written and self._gathered.get(pattern.id) != tables:
            self._gathered[pattern.id] = tables
            rows = stacked([table.frame for table in tables])
            rest = rows.rest or unknown_rest(f"`{pattern.name}` may match other files too")
            self.create(pattern, Frame(dict(rows.columns), set(), rest))

    def drop(self, relation: Relation) -> None:
        self._dropped.add(relation.id)

    def end_step(self) -> None:
        self._local.clear()
        self.local_views.clear()
        self.variables.clear()

    def note_unanalysed(self, stores: Iterable[str]) -> None:
        """SQL that cannot be seen may have changed any table in these stores."""
        self._altered_at |= dict.fromkeys(stores, len(self._in_order))

    def may_be_altered(self, relation: Relation) -> bool:
        if relation.local:
            return bool(self._altered_at)
        altered = max(self._altered_at.get(store, -1) for store in (relation.store, ANY_STORE))
        return altered > self._made_at.get(relation.id, -1)

    def _start(self, relation: Relation, rows: Frame, *, outside: bool = False) -> Table:
        table = Table(relation.id, f"`{relation.name}`", rows, outside=outside)
        self._history.setdefault(relation.id, []).append(table)
        self._in_order.append(table)
        return table

    def settled(self, relations: Iterable[Relation]) -> dict[str, list[Table]]:
        """Each dataset's tables, once the open ones list all that is known to pass through them.

        Those that are still deferred are left out.
        """
        for relation in relations:
            if relation.id not in self._deferred:
                self.table(relation)
        for first, *later in self._history.values():
            if first.outside and first.shape.rest and later and later[-1].shape.rest is None:
                # What was read before its writer ran is the last run's table.
                for field in later[-1].shape.columns.values():
                    if field.name:
                        first.shape.assume(field.name)
        tables = [table for table in self._in_order if table]
        open_tables = [table for table in tables if table.shape.rest is not None]
        listed = None
        while listed != (listed := sum(len(table.shape.columns) for table in open_tables)):
            for table in reversed(tables):
                table.contents()
            for table in open_tables:
                table.list_from_upstream()
        return self._history


def _as_declared(rows: Frame, names: Sequence[str]) -> Frame:
    for name in names:
        if rows.may_have(fold_case(name)):
            rows.assume(name)
    keys = dict.fromkeys([*map(fold_case, names), *rows.columns])
    return Frame({key: rows.columns[key] for key in keys if key in rows.columns}, rows.influences)


def _or_earlier(rows: Frame, earlier: Table) -> Frame:
    before = earlier.contents()
    both = stacked([rows, before])
    if list(rows.columns) == list(before.columns):
        # A dataset's history has the earlier lineage already.
        return rows if earlier.dataset else both
    rest = unknown_rest("the table's columns depend on which statement made it")
    return Frame(both.columns, both.influences, rest)
