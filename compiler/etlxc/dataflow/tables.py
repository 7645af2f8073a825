"""A table from one CREATE to the next: what its readers see, and what has been written to it."""

from etlxc.dataflow.frames import Frame, Rest, aligned, stacked
from etlxc.dataflow.values import IDENTITY, Field, Value


class Table:
    def __init__(self, dataset: str, label: str, rows: Frame, *, outside: bool = False) -> None:
        """An `outside` table was there before the run, and `rows` gives only its columns.

        A table that is no dataset has no id: its readers see through it to what it was made from.
        """
        self.dataset = dataset
        self.outside = outside
        self._label = label
        # Its columns, each as a stored value.
        self.shape = self._stored(rows)
        self._view = self.shape if dataset else None
        self._created = self.frame if outside else rows
        # The columns that the last statement wrote.
        self.latest = rows
        self._writes: list[Frame] = []
        # Rows that were inserted by position before anything was known of the columns.
        self._unplaced: list[Frame] = []
        self.generated: set[str] = set()
        self._contents: Frame | None = None

    def _stored(self, rows: Frame) -> Frame:
        frame = Frame({}, set(), placed=rows.placed)
        frame.dataset, frame.label = self.dataset, self._label
        if rows.rest is not None:
            frame.rest = Rest((frame,), excluded=rows.rest.excluded.difference(rows.columns))
        self._list(frame, rows)
        return frame

    def _list(self, shape: Frame, rows: Frame) -> None:
        columns, dataset = shape.columns, self.dataset
        for key, field in rows.columns.items():
            if key not in columns:
                columns[key] = Field(field.name, Value({(dataset, key): IDENTITY}))

    @property
    def frame(self) -> Frame:
        """The table as a query reads it."""
        return self._view or self.contents()

    def show_as(self, view: Frame) -> None:
        """For a file that does not read back as it was written."""
        self._view = view

    def write(self, rows: Frame) -> None:
        """Write columns by name."""
        self._writes.append(rows)
        self.latest = rows
        self._contents = None
        self._list(self.shape, rows)

    def insert(self, rows: Frame) -> None:
        """Write whole rows, by position."""
        frame = self.shape
        if frame.rest is None:
            columns = {k: f for k, f in frame.columns.items() if k not in self.generated}
            self.write(aligned(rows, Frame(columns, set())))
        elif self.outside:
            self._unplaced.append(rows)
        else:
            self.write(aligned(rows, self._created))

    def take_unplaced(self) -> list[Frame]:
        taken, self._unplaced = self._unplaced, []
        return taken

    def contents(self) -> Frame:
        """Where each column's values come from, over all that has been written."""
        if not self.dataset and self._contents is not None:
            return self._contents
        self._list_upstream()
        created = self._created
        frame = stacked([created, *self._writes, *(aligned(r, created) for r in self._unplaced)])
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
                if field.name and self._created.may_have(key):
                    self.shape.assume(field.name)
