"""Where a statement's select lists stand, and what their items are called."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlglot import exp

from etlxc.dataflow import stars
from etlxc.dataflow.builder import FrameBuilder
from etlxc.dataflow.naming import default_name
from etlxc.dataflow.values import CONSTANT, NAMELESS

_STRUCTURE = (exp.Query, exp.From, exp.Join, exp.Lateral, exp.Table, exp.CTE, exp.With)


def is_star(item: exp.Expr) -> bool:
    """The item stands for a number of columns that its text does not tell."""
    is_columns = any(isinstance(node, exp.Columns) for node in own_nodes(item))
    return is_columns or stars.is_star(item.unalias().unnest())


def is_nameless(item: exp.Expr) -> bool:
    """DuckDB names the column after the expression's text."""
    return not isinstance(item.unnest(), exp.Alias | exp.Column | exp.Star)


def item_name(item: exp.Expr) -> str:
    """The name of the item's column, or a stand-in for it."""
    if is_nameless(item):
        return default_name(item) or NAMELESS + item.sql("duckdb", comments=False)
    return item.unnest().alias_or_name


def keys_of(select: exp.Select) -> list[str]:
    """A key for each item, which is its column's key unless a star brings that name too."""
    builder = FrameBuilder()
    for item in select.expressions:
        builder.add(NAMELESS + "*" if is_star(item) else item_name(item), CONSTANT)
    return list(builder.columns)


class Place(NamedTuple):
    """Where a query or a table stands."""

    # The CTE or the subquery that it is in; None outside all, and empty in one with no name.
    within: str | None = None
    # It may see the tables that stand before it in a join.
    is_lateral: bool = False


def places_in(statement: exp.Expr) -> dict[int, Place]:
    """By `id()`, the queries and tables that make the statement's rows: none in an expression."""
    places: dict[int, Place] = {}
    is_followed = isinstance(statement, exp.Query | exp.Create | exp.Insert | exp.Copy)
    pending = [(statement, Place())] if is_followed else []
    while pending:
        node, place = pending.pop()
        places[id(node)] = place
        is_source = isinstance(node.parent, exp.From | exp.Join)
        if isinstance(node, exp.CTE | exp.Subquery) and (node.alias or is_source):
            place = place._replace(within=node.alias)
        elif isinstance(node, exp.Join):
            place = place._replace(is_lateral=True)
        skipped = "expressions" if isinstance(node, exp.Select) else "on"
        parts = (part for part in node.iter_expressions() if part.arg_key != skipped)
        pending += [(part, place) for part in parts if isinstance(part, _STRUCTURE)]
    return places


def is_taken_by_position(select: exp.Expr) -> bool:
    """Whether its columns' names are ignored, as in a later arm of a union or a plain INSERT."""
    node = select
    while isinstance(parent := node.parent, exp.Subquery | exp.SetOperation):
        if isinstance(parent, exp.SetOperation) and parent.args.get("by_name"):
            return False
        if node.arg_key == "expression":
            return True
        node = parent
    return isinstance(parent, exp.Insert) and not parent.args.get("by_name")


def own_nodes(item: exp.Expr) -> Iterator[exp.Expr]:
    """The item's nodes, without those inside its subqueries."""
    return item.walk(prune=lambda node: isinstance(node, exp.Query))
