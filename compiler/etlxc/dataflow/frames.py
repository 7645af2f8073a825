"""The columns of a table or a query, as far as they are known, and the ways to put two together."""

from collections.abc import Iterable, Sequence, Set

from msgspec import Struct

from etlxc.dataflow.values import IDENTITY, Field, Influences, Value, either, reasons, unknown
from etlxc.sql.names import fold_case

_NONE: frozenset[str] = frozenset()


class Rest(Struct, frozen=True):
    """The columns that a frame has beyond those that it lists."""

    # Each is the column of the same name in these stored tables, unchanged...
    origins: "tuple[Frame, ...]" = ()
    # ...or else has this lineage.
    value: Value | None = None
    excluded: frozenset[str] = frozenset()

    def without(self, keys: Iterable[str]) -> "Rest":
        return Rest(self.origins, self.value, self.excluded.union(keys))

    def values(self) -> list[Value]:
        """What these columns are computed from, unless they are stored columns."""
        return [self.value] if self.value else []

    def any_column(self) -> Value:
        """The lineage of one of these columns, when it is not known which."""
        return unknown(self.reason(), self.values())

    def unlisted(self) -> Value:
        """The lineage of a value that depends on which columns these are, or on their number."""
        return unknown(self.reason())

    def reason(self) -> str:
        if self.value is not None and (known := reasons(self.value.inputs)):
            return known[0]
        names = " and ".join(origin.label for origin in self.origins) or "a query"
        return f"the columns of {names} are not all known"


class StarColumns(Struct, frozen=True):
    """The columns that a star takes from one table. Their names may repeat."""

    fields: list[Field]
    rest: Rest | None = None
    # With a rest, how many leading fields stand at a known position.
    placed: int = 0

    def values(self) -> list[Value]:
        values = [field.value for field in self.fields]
        if self.rest is not None:
            values.append(self.rest.value or self.rest.any_column())
        return values


def unknown_rest(reason: str) -> Rest:
    return Rest(value=unknown(reason))


class Frame:
    """Columns by key, in order. An open frame lists more of them as statements name them."""

    __slots__ = ("added", "columns", "dataset", "influences", "label", "placed", "rest")

    def __init__(
        self,
        columns: dict[str, Field],
        influences: Influences,
        rest: Rest | None = None,
        placed: int = 0,
    ) -> None:
        self.columns = columns
        self.influences = influences
        self.rest = rest
        # How many leading columns of an open frame stand at a known position.
        self.placed = placed
        # Set on a stored table as its readers see it.
        self.dataset = ""
        self.label = ""
        # The columns that ALTER TABLE has added. A star that read the table earlier lacks them.
        self.added: Set[str] = _NONE

    def get(self, key: str) -> Field | None:
        """The column, if the frame is certain to have it."""
        field = self.columns.get(key)
        if field is not None or self.rest is None or key in self.rest.excluded:
            return field
        for origin in self.rest.origins:
            if (stored := origin.columns.get(key)) and key not in origin.added:
                return self.assume(stored.name)
        return None

    def may_have(self, key: str) -> bool:
        return self.rest is not None and key not in self.rest.excluded

    def assume(self, name: str) -> Field:
        """The column of an open frame that a statement would fail without."""
        key = fold_case(name)
        if key in self.columns:
            return self.columns[key]
        if self.rest is None or key in self.rest.excluded:
            return Field(name, unknown(f"there is no column `{name}`"))
        if self.dataset:
            field = Field(name, Value({(self.dataset, key): IDENTITY}))
        elif self.rest.value is not None:
            field = Field(name, self.rest.value)
        elif self._may_be_a_repeat(key):
            field = Field(name, self.unlisted())
        else:
            stored = [origin.assume(name) for origin in self.rest.origins]
            field = Field(stored[0].name, either([column.value for column in stored]))
        self.columns[key] = field
        return field

    def _may_be_a_repeat(self, key: str) -> bool:
        """`x_1` is DuckDB's name for a second `x`, which the star may have brought."""
        first, _, number = key.rpartition("_")
        return number.isdigit() and first in self.columns and self.is_own(first)

    def is_own(self, key: str) -> bool:
        """Whether a listed column is more than one that the star of an open frame has brought."""
        rest = self.rest
        if rest is None or key in rest.excluded or not rest.origins:
            return True
        return key not in rest.origins[0].columns or key in rest.origins[0].added

    def in_place(self) -> list[Field]:
        """The columns whose position is known."""
        fields = list(self.columns.values())
        return fields if self.rest is None else fields[: self.placed]

    def with_influences(self, influences: Influences) -> "Frame":
        return Frame(dict(self.columns), influences, self.rest, self.placed)

    def run(self) -> StarColumns:
        return StarColumns(list(self.columns.values()), self.rest, self.placed)

    def values(self) -> list[Value]:
        """The lineage of a whole row."""
        return self.run().values()

    def unlisted(self) -> Value:
        if self.rest is None:
            return unknown("the numbers of columns differ")
        return self.rest.unlisted()

    def any_column(self) -> Value:
        """The lineage of one of an open frame's unlisted columns."""
        return self.rest.any_column() if self.rest else self.unlisted()


def unknown_frame(reason: str) -> Frame:
    return Frame(
        {}, {(source, "filter") for source in unknown(reason).inputs}, unknown_rest(reason)
    )


def one_of(rests: Sequence[Rest | None]) -> Rest:
    labels = sorted({origin.label for rest in rests if rest for origin in rest.origins})
    among = f" ({', '.join(labels[:3])})" if labels else ""
    reason = f"it may come from several tables whose columns are not known{among}"
    return Rest(value=unknown(reason, [value for rest in rests if rest for value in rest.values()]))


def aligned(rows: Frame, target: Frame) -> Frame:
    """The rows under the names of the target's columns, matched by position."""
    if _same_layout(rows, target):
        return rows
    lost = (rows if target.rest is None else target).unlisted()
    places = len(target.in_place())
    values = [field.value for field in rows.in_place()[:places]]
    values += [lost] * (len(target.columns) - len(values))
    columns = {
        key: Field(field.name, value)
        for (key, field), value in zip(target.columns.items(), values, strict=True)
    }
    return Frame(columns, rows.influences, target.rest and Rest(value=lost), places)


def _same_layout(one: Frame, other: Frame) -> bool:
    """Whether both are the same star over the same open table, with the same columns around it."""
    if one.rest is None or one.rest != other.rest or not one.rest.origins:
        return False
    return one.placed == other.placed and _own_keys(one) == _own_keys(other)


def _own_keys(frame: Frame) -> list[str]:
    keys = list(frame.columns)
    return keys[: frame.placed] + [key for key in keys[frame.placed :] if frame.is_own(key)]


def stacked(frames: Sequence[Frame]) -> Frame:
    """The rows of all the frames, with their columns matched by name."""
    if len(frames) == 1:
        return frames[0]
    names: dict[str, str] = {}
    values: dict[str, list[Value]] = {}
    for frame in frames:
        for key, field in frame.columns.items():
            names.setdefault(key, field.name)
            values.setdefault(key, []).append(field.value)
    open_frames = [frame for frame in frames if frame.rest is not None]
    for frame in open_frames:
        for key in [key for key in names if key not in frame.columns and frame.may_have(key)]:
            field_or_none = frame.get(key)
            values[key].append(field_or_none.value if field_or_none else frame.any_column())
    rests = [frame.rest for frame in open_frames]
    rest = None if not rests else rests[0] if rests.count(rests[0]) == len(rests) else one_of(rests)
    columns = {key: Field(name, either(values[key])) for key, name in names.items()}
    influences = set().union(*(frame.influences for frame in frames))
    return Frame(columns, influences, rest, len(frames[0].in_place()))
