"""A table from one CREATE to the next: what its readers see, and what has been written to it."""

from collections.abc import Mapping

from etlxc.dataflow.frames import Frame, Rest, aligned, stacked
from etlxc.dataflow.values import IDENTITY, Field, Value
from etlxc.sql.names import fold_case


def stored_frame(dataset: str, label: str, names: Mapping[str, Field], rest: Rest | None) -> Frame:
    """A stored table as a query reads it: each column's only input is that column."""
    columns = {key: _stored(dataset, key, field) for key, field in names.items()}
    frame = Frame(columns, set())
    frame.dataset, frame.label = dataset, label
    if rest is not None:
        frame.rest = Rest((frame,), excluded=rest.excluded.difference(names))
    return frame


def _stored(dataset: str, key: str, field: Field) -> Field:
    return Field(field.name, Value({(dataset, key): IDENTITY}, None, field.value.is_list))


def _detached(rows: Frame) -> Frame:
    """`FROM t` gives the columns of `t` itself, and those that `t` gains later are not written."""
    return rows if rows.rest else rows.with_influences(rows.influences)


class Table:
    def __init__(self, dataset: str, label: str, rows: Frame, *, outside: bool = False) -> None:
        """An `outside` table was there before the run, and `rows` gives only its columns.

        A table that is no dataset has no id: its readers see through it to what it was made from.
        """
        self.dataset = dataset
        self.outside = outside
        # Its columns, each as a stored value.
        self.shape = stored_frame(dataset, label, rows.columns, rows.rest)
        self.shape.placed = rows.placed
        self._view = self.shape if dataset else None
        self._created = self.frame if outside else _detached(rows)
        # The columns that the last statement wrote.
        self.latest = rows
        self.writes: list[Frame] = []
        # Rows that were inserted by position before anything was known of the columns.
        self._unplaced: list[Frame] = []
        self._added: set[str] = set()
        self.generated: set[str] = set()
        self._contents: Frame | None = None

    @property
    def frame(self) -> Frame:
        """The table as a query reads it."""
        return self._view or self.contents()

    def as_written(self) -> list[Frame] | None:
        """The rows that made it, and then those added; `None` if there is more to it than that."""
        is_plain = self._view is self.shape and not (self.outside or self._added or self.generated)
        return [self._created, *self.writes] if is_plain else None

    def show_as(self, view: Frame) -> None:
        """For a file that does not read back as it was written."""
        self._view = view

    def write(self, rows: Frame) -> None:
        """Write columns by name."""
        self.writes.append(_detached(rows))
        self.latest = rows
        self._contents = None
        for key, field in rows.columns.items():
            if key not in self.shape.columns:
                self.shape.columns[key] = _stored(self.dataset, key, field)

    def add_column(self, field: Field) -> None:
        """As ALTER TABLE does, when the table is certain not to have the column yet."""
        key = fold_case(field.name)
        self.write(Frame({key: field}, set()))
        if self.shape.rest is not None:
            self._added.add(key)
            self.shape.added = self._added
            if not self.outside:
                self._created.columns[key] = field

    def insertable(self) -> Frame:
        """The columns that an INSERT with no list of columns fills."""
        if self._created.rest is not None:
            return self._created
        return Frame(
            {k: f for k, f in self.shape.columns.items() if k not in self.generated}, set()
        )

    def insert(self, rows: Frame) -> None:
        """Write whole rows, by position."""
        if self.outside and self.shape.rest is not None:
            self._unplaced.append(rows)
        else:
            self.write(aligned(rows, self.insertable()))

    def take_unplaced(self) -> list[Frame]:
        taken, self._unplaced = self._unplaced, []
        return taken

    def contents(self) -> Frame:
        """Where each column's values come from, over all that has been written."""
        if not self.dataset and self._contents is not None:
            return self._contents
        self._list_upstream()
        created = self._created
        frame = stacked([created, *self.writes, *(aligned(r, created) for r in self._unplaced)])
        if created.rest is None and frame.rest is not None:
            frame = Frame(frame.columns, frame.influences)
        self._contents = frame
        return frame

    def _list_upstream(self) -> None:
        """A column that a reader names must have come through the star that made the table."""
        if self._created.rest is not None:
            for key, field in list(self.shape.columns.items()):
                if key not in self._created.columns and self._created.may_have(key):
                    self._created.assume(field.name)

    def list_from_upstream(self) -> None:
        """List the columns that the star which made the table is now known to have brought."""
        rest = self._created.rest
        for origin in rest.origins if rest else ():
            for key, field in list(origin.columns.items()):
                if field.name and self._created.may_have(key) and key not in origin.added:
                    self.shape.assume(field.name)
