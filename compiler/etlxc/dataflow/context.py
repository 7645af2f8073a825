"""What all parts of one statement share, and what the analysis notes besides lineage."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Literal, Protocol

from msgspec import Struct
from sqlglot import exp

from etlxc.dataflow.builder import renamed
from etlxc.dataflow.frames import Frame
from etlxc.dataflow.values import (
    Field,
    Value,
)

if TYPE_CHECKING:
    from etlxc.dataflow.scope import QueryScope


class Macro(Struct, frozen=True):
    parameters: tuple[str, ...]
    # None if a call cannot be followed into it.
    body: exp.Expr | None


class Missing(Struct, frozen=True):
    """A name that none of these frames has, although all their columns are known."""

    identifier: exp.Expr
    frames: tuple[Frame, ...]


class TracedSelect(Struct, frozen=True):
    node: exp.Expr
    frame: Frame
    # The items that give one column each.
    items: list[tuple[exp.Expr, Field]]
    # The items that have no aggregate outside a window.
    plain_items: list[exp.Expr]
    # Its part of the statement's reads.
    reads: slice


class Risk(Struct, frozen=True):
    """A way in which a statement relies on its tables' columns, which no value's inputs show."""

    outcome: Literal["fails", "may fail", "differs", "unsure"]
    # Completes a sentence that starts with "it". `{}` stands for the subject.
    text: str
    # A column's name, or a count of columns.
    subject: str | int


class Marker(Protocol):
    """Adds inputs that stand for parts of the SQL, so that two traces can be compared."""

    def item(self, node: exp.Expr, field: Field) -> Field:
        """A select item's column, with a mark for the item."""

    def positions(self, query: exp.Expr | None, clause: str, values: Sequence[Value]) -> Value:
        """A mark that says which value a clause takes at which position."""


# Is told of each name that is resolved: its parts, what it means, and the scope that it is in.
Observer = Callable[[Sequence[exp.Expr], Value, "QueryScope"], None]


class Context(Struct, frozen=True):
    """What all the scopes of one statement share."""

    # The stored tables and files that a node names.
    read: Callable[[exp.Expr], Sequence[Frame]]
    # Expressions and tables hold queries, and queries hold both.
    query: "Callable[[exp.Expr, QueryScope], Frame]"
    macros: Mapping[str, Macro]
    variables: Mapping[str, Value]
    # Lineage has none.
    marker: Marker | None = None
    # Only an editor has one.
    observer: Observer | None = None
    risks: list[Risk] = []
    missing: list[Missing] = []
    # Each SELECT, after those inside it.
    selects: list[TracedSelect] = []
    # The nodes that name a stored table or a file, in the order in which they were read.
    reads: list[exp.Expr] = []
    # The branches of each UNION BY NAME.
    unions_by_name: list[list[Frame]] = []

    def match_by_position(self, verb: str, rows: Frame, target: Frame) -> None:
        surplus, text = len(rows.columns) - len(target.columns), f"{verb} the columns by position"
        if rows.rest or target.rest:
            self.risks.append(Risk("may fail", text, surplus))
        elif surplus:
            self.risks.append(Risk("fails", text, surplus))

    def renamed(self, frame: Frame, names: Sequence[str]) -> Frame:
        """The frame under the names in `AS t(a, b)`."""
        if names and len(names) > len(frame.in_place()):
            text, count = "names the columns by position", len(frame.columns)
            self.risks.append(Risk("differs" if frame.rest else "fails", text, count))
        return renamed(frame, names)
