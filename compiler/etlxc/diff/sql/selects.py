"""Facts about a SELECT: its sources, its columns' names, and the items that decide its rows."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlglot import exp

from etlxc.dataflow.naming import default_name
from etlxc.dataflow.values import fold
from etlxc.diff.delta import NAMELESS
from etlxc.sql.references import function_name
from etlxc.sql.vocabulary import AGGREGATES

# These make rows, or change what their other calls give.
_SPREADING = frozenset(
    {"unnest", "unlist", "explode", "generate_subscripts", "regexp_split_to_table"}
    | {"nextval", "setseed"}
)
_GROUPINGS = (exp.Rollup, exp.Cube, exp.GroupingSets, exp.Tuple, exp.Paren, exp.Ordered)
_STRUCTURE = (exp.Query, exp.From, exp.Join, exp.Lateral, exp.Table, exp.CTE, exp.With)


def sources_of(node: exp.Expr) -> Iterator[tuple[exp.Expr, exp.Join | None]]:
    """What a SELECT, an UPDATE or a DELETE reads from, each with the join that brings it in."""
    pending: list[tuple[exp.Expr, exp.Join | None]] = []
    if isinstance(node, exp.Update | exp.Delete):
        pending += [(table, None) for table in (node.this, *(node.args.get("using") or ()))]
    if clause := node.args.get("from_"):
        pending.append((clause.this, None))
    pending += [(join.this, join) for join in node.args.get("joins") or ()]
    pending.reverse()
    while pending:
        source, join = pending.pop()
        if not isinstance(source, exp.Select):
            pending += [(inner.this, inner) for inner in reversed(source.args.get("joins") or ())]
        if is_bracketed_join(source) and not source.alias and not source.args.get("pivots"):
            pending.append((source.this, join))
        else:
            yield source, join


def is_bracketed_join(source: exp.Expr) -> bool:
    return isinstance(source, exp.Subquery) and bool(
        isinstance(source.this, exp.Table | exp.Subquery) and source.this.args.get("joins")
    )


def is_star(item: exp.Expr) -> bool:
    """The item stands for a number of columns that its text does not tell."""
    inner = item.unalias().unnest()
    if isinstance(inner, exp.Star | exp.Column | exp.Dot):
        return inner.is_star
    if isinstance(inner, exp.Binary) and isinstance(inner.this, exp.Star):
        return True  # * LIKE 'x%'
    return any(isinstance(node, exp.Columns) for node in own_nodes(item))


def is_nameless(item: exp.Expr) -> bool:
    """DuckDB names the column after the expression's text."""
    return not isinstance(item.unnest(), exp.Alias | exp.Column | exp.Star)


def keys_of(select: exp.Select) -> list[str]:
    """A key for each item: as far as we can tell, its column's folded name."""
    keys: dict[str, int] = {}
    for item in select.expressions:
        key = first = _key(item)
        while key in keys:
            keys[first] += 1
            key = f"{first}_{keys[first]}"
        keys[key] = 0
    return list(keys)


def _key(item: exp.Expr) -> str:
    if is_star(item):
        return NAMELESS + "*"
    if is_nameless(item):
        return fold(default_name(item)) or NAMELESS + item.sql("duckdb", comments=False)
    return fold(item.unnest().alias_or_name)


def column_keys(query: exp.Expr | None) -> list[str] | None:
    """The keys of a query's columns, in order, unless a star hides them."""
    while isinstance(query, exp.Subquery | exp.SetOperation):
        if query.args.get("by_name") or query.args.get("pivots"):
            return None
        query = query.this
    if isinstance(query, exp.Select) and not any(map(is_star, query.expressions)):
        return keys_of(query)
    return None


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
    """Its columns' names are lost: it is a later arm of a union, or feeds a plain INSERT."""
    node = select
    while isinstance(parent := node.parent, exp.Subquery | exp.SetOperation):
        if isinstance(parent, exp.SetOperation) and parent.args.get("by_name"):
            return False
        if node.arg_key == "expression":
            return True
        node = parent
    return isinstance(parent, exp.Insert) and not parent.args.get("by_name")


def aggregates(item: exp.Expr) -> bool:
    return any(_is_aggregate(node) and not _is_windowed(node) for node in own_nodes(item))


def _is_aggregate(node: exp.Expr) -> bool:
    if isinstance(node, exp.Anonymous):
        return fold(node.name) in AGGREGATES
    return isinstance(node, exp.AggFunc | exp.List)


def _is_windowed(call: exp.Expr) -> bool:
    while isinstance(call.parent, exp.Filter | exp.IgnoreNulls | exp.RespectNulls):
        call = call.parent
    return isinstance(call.parent, exp.Window) and call.arg_key == "this"


def own_nodes(item: exp.Expr) -> Iterator[exp.Expr]:
    """Leaving out what is inside its subqueries."""
    return item.walk(prune=lambda node: isinstance(node, exp.Query))


class RowKeys:
    """Tells which of a select's items have a say in its rows, without being named in a clause."""

    def __init__(self, select: exp.Select) -> None:
        self._select = select
        distinct, group, order = (select.args.get(name) for name in ("distinct", "group", "order"))
        on = distinct and distinct.args.get("on")
        clauses = [*(on.expressions if on else ()), *(order.expressions if order else ())]
        keys = _leaves([*clauses, *(group.iter_expressions() if group else ())])
        self.ordinals = {
            int(key.name) - 1 for key in keys if key.is_int or isinstance(key, exp.PositionalColumn)
        }
        self._groups_by_all = bool(group and group.args.get("all"))
        self._is_cut = any(select.args.get(name) for name in ("limit", "offset", "sample"))
        self.sorts_by_all = any(isinstance(key, exp.Var) or is_star(key) for key in keys)
        self._all = ""
        if distinct and not on:
            self._all = "DISTINCT"
        elif self.sorts_by_all:
            self._all = "a sort or a grouping by all columns"
        elif self.ordinals and any(map(is_star, select.expressions)):
            self._all = "a column's number"

    def why(self, index: int) -> str:
        """What makes the rows depend on an item; empty if nothing does."""
        item = self._select.expressions[index]
        if self._all:
            return self._all
        if index in self.ordinals:
            return "a column's number"
        if self._groups_by_all and not aggregates(item):
            return "GROUP BY ALL"
        for node in own_nodes(item):
            if isinstance(node, exp.Func) and function_name(node) in _SPREADING:
                return "UNNEST or the like"
            if self._is_cut and isinstance(node, exp.Window | exp.Query):
                return "LIMIT"  # DuckDB may hand it the rows in another order
        return ""


def _leaves(keys: list[exp.Expr]) -> list[exp.Expr]:
    leaves = []
    while keys:
        key = keys.pop()
        if isinstance(key, exp.Collate):
            keys.append(key.this)
        elif isinstance(key, _GROUPINGS):
            keys += key.iter_expressions()
        else:
            leaves.append(key)
    return leaves
