"""Put columns side by side, naming them as DuckDB does."""

from collections.abc import Iterable, Sequence

from etlxc.dataflow.frames import Frame, Rest, StarColumns, one_of
from etlxc.dataflow.values import Field, Influences, Value, either, unknown
from etlxc.sql.names import fold_case


class FrameBuilder:
    """Collects columns in order, and renames a repeated name as DuckDB does."""

    __slots__ = ("columns", "placed", "repeats", "rest")

    def __init__(self) -> None:
        self.columns: dict[str, Field] = {}
        self.repeats: dict[str, int] = {}
        self.rest: Rest | None = None
        self.placed = 0

    def add(self, name: str, value: Value) -> None:
        key = fold_case(name) or f"#{len(self.columns) + 1}"
        # An earlier star is sure to bring this name if the statement has read it since.
        if self.rest and key not in self.columns and not self.build(set()).get(key):
            value = self._unless_taken(name, value)
        if key in self.columns:
            number = self.repeats.get(key, 1)
            while f"{key}_{number}" in self.columns:
                number += 1
            self.repeats[key] = number
            name, key = name and f"{name}_{number}", f"{key}_{number}"
        self.columns[key] = Field(name, value)

    def _unless_taken(self, name: str, value: Value) -> Value:
        """Of two columns with one name the first keeps it, and that may be an unlisted one."""
        if not (self.rest and name) or fold_case(name) in self.rest.excluded:
            return value
        reason = f"an earlier `*` may bring a `{name}` of its own: {self.rest.reason()}"
        return either([value, unknown(reason, self.rest.values())])

    def add_run(self, run: StarColumns) -> None:
        if self.rest is None:
            self.placed = len(self.columns) + run.placed
        for field in run.fields:
            self.add(field.name, field.value)
        if run.rest is not None:
            self.rest = run.rest if self.rest is None else one_of([self.rest, run.rest])

    def build(self, influences: Influences) -> Frame:
        return Frame(self.columns, influences, self.rest, self.placed)


def frame_of(runs: Iterable[StarColumns], influences: Influences | None = None) -> Frame:
    builder = FrameBuilder()
    for run in runs:
        builder.add_run(run)
    return builder.build(influences or set())


def renamed(frame: Frame, names: Sequence[str]) -> Frame:
    """The frame with new names for its first columns, as in `AS t(a, b)`."""
    if not names:
        return frame
    builder = FrameBuilder()
    fields, count = frame.in_place(), len(names)
    for name, field in zip(names, fields, strict=False):
        builder.add(name, field.value)
    if frame.rest is None or count <= len(fields):
        rest = frame.rest and frame.rest.without(list(frame.columns)[:count])
        builder.add_run(
            StarColumns(list(frame.columns.values())[count:], rest, len(fields) - count)
        )
    else:
        for name in names[len(fields) :]:
            builder.add(name, frame.unlisted())
        builder.add_run(StarColumns([], Rest(value=frame.unlisted())))
    return builder.build(frame.influences)
