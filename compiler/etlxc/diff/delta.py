"""How a table, a file or a query's result may differ between the two plans."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

from etlxc.dataflow.values import NAMELESS

# DuckDB tells a repeated name apart by a number.
_NUMBERED = re.compile(r"([_:]\d+)+$")


@dataclass(frozen=True)
class Delta:
    """Columns go by their keys. In `values`, NAMELESS alone stands for any column."""

    # Rows may come or go, so any value may differ.
    rows: bool = False
    values: frozenset[str] = frozenset()
    added: frozenset[str] = frozenset()
    removed: frozenset[str] = frozenset()
    moved: bool = False

    def __bool__(self) -> bool:
        return self.rows or bool(self.values) or self.reshapes

    def __or__(self, other: "Delta") -> "Delta":
        if not (self and other):
            return self or other
        return Delta(
            self.rows or other.rows,
            self.values | other.values,
            self.added | other.added,
            self.removed | other.removed,
            self.moved or other.moved,
        )

    def __sub__(self, known: "Delta") -> "Delta":
        """The part of this delta that `known` does not have."""
        return Delta(
            self.rows and not known.rows,
            frozenset() if self.rows or known.rows else self.values - known.values,
            self.added - known.added,
            self.removed - known.removed,
            self.moved and not known.moved,
        )

    @property
    def reshapes(self) -> bool:
        return bool(self.added or self.removed or self.moved)

    @property
    def shape(self) -> "Delta":
        return replace(self, rows=False, values=frozenset())

    @property
    def contents(self) -> "Delta":
        return Delta(self.rows, self.values)

    @cached_property
    def is_blurred(self) -> bool:
        """Values may differ in a column that we cannot name."""
        return any(key.startswith(NAMELESS) for key in self.values)

    def alters(self, name: str) -> bool:
        return self.is_blurred or name in self.values or _NUMBERED.sub("", name) in self.values


NOTHING = Delta()
ROWS = Delta(rows=True)
