"""The tables of a FROM clause, and which of them has a column."""

from collections.abc import Sequence

from etlxc.dataflow.frames import Frame
from etlxc.dataflow.values import (
    CONSTANT,
    Field,
    Value,
    unknown,
)
from etlxc.sql import holes
from etlxc.sql.names import fold_case


class Binding:
    """A table in a FROM clause."""

    __slots__ = ("alias", "frame", "hidden", "maybe_merged", "qualifiers", "shared")

    def __init__(self, alias: str, frame: Frame, qualifiers: Sequence[str] = ()) -> None:
        self.alias = alias
        self.frame = frame
        # The schema and catalog that were written before its name.
        self.qualifiers = qualifiers
        # USING shows a column once: the left table has the joint value; the right hides its own.
        self.shared: dict[str, Field] = {}
        self.hidden: set[str] = set()
        # Stands for any other column, if it is not known which ones a NATURAL join merges.
        self.maybe_merged: Value | None = None

    def get(self, key: str) -> Field | None:
        if key in self.hidden:
            return None
        if key in self.shared:
            return self.shared[key]
        found = self.frame.get(key)
        return Field(found.name, self.maybe_merged) if found and self.maybe_merged else found

    def may_have(self, key: str) -> bool:
        return key not in self.hidden and self.frame.may_have(key)


def column_of(bindings: Sequence[Binding], name: str, qualified: bool = False) -> Field | None:
    """The column, given that it belongs to one of these tables."""
    key = fold_case(name)
    for binding in bindings:
        if found := (binding.frame if qualified else binding).get(key):
            return found
    candidates = [b for b in bindings if (b.frame if qualified else b).may_have(key)]
    if not candidates or holes.OPEN in name:
        return None
    return candidates[0].frame.assume(name) if len(candidates) == 1 else ambiguous(name, candidates)


def ambiguous(
    name: str, candidates: Sequence[Binding], other: str = "", value: Value = CONSTANT
) -> Field:
    tables = " or ".join(b.frame.label or f"`{b.alias or 'a subquery'}`" for b in candidates[:3])
    reason = f"`{name}` may be a column of {tables}" + (other and f", or {other}")
    rests = (binding.frame.rest for binding in candidates)
    return Field(name, unknown(reason, [value, *(v for r in rests if r for v in r.values())]))
