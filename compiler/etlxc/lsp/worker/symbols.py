"""The things that a name in a pipeline can mean."""

from dataclasses import dataclass
from typing import NamedTuple

from etlxc.diagnostics import Span
from etlxc.lsp.messages import Range


@dataclass(frozen=True)
class Table:
    dataset: str


@dataclass(frozen=True)
class Column:
    dataset: str
    key: str


@dataclass(frozen=True)
class Node:
    id: str


@dataclass(frozen=True)
class Written:
    """A block, a QueryDoc, a field, a CTE or an alias. It is known by where it is defined."""

    at: Range


Symbol = Table | Column | Node | Written


class Occurrence(NamedTuple):
    span: Span
    symbol: Symbol
    is_definition: bool = False


def defined_at(span: Span) -> Occurrence:
    return Occurrence(span, Written(Range.of(span)), is_definition=True)
