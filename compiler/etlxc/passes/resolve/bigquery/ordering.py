"""Rules for ORDER BY and LIMIT.

Each key has a guard against NaN. That makes it an expression, in which DuckDB does not prefer an
alias to a column. So an alias is replaced by its value, or else an outer query sorts.
"""

from sqlglot import exp

from etlxc.passes.resolve.bigquery import guards
from etlxc.passes.resolve.bigquery.aggregates import sort_key
from etlxc.passes.resolve.bigquery.calls import has_aggregate
from etlxc.passes.resolve.bigquery.expressions import column_name, implicit_name
from etlxc.passes.resolve.bigquery.printer import Printer, items_of, require_only, rule
from etlxc.passes.resolve.bigquery.tables import packs_struct
from etlxc.passes.resolve.bigquery.values import UntranslatedError, Value, guard, wrapper

# The clauses that any query may have.
AROUND = "with_ order limit offset"


def closing(printer: Printer, query: exp.Expr) -> tuple[str, str]:
    """What goes before and after a query to sort and limit it."""
    limit = printer.clause("\nLIMIT ", query.args.get("limit"))
    limit += printer.clause(" OFFSET ", query.args.get("offset"))
    if not (order := query.args.get("order")):
        return "", limit
    require_only(order, {"expressions"})
    values = items_of(query)
    keys = [(each, _item_of(each.this, query) if values else None) for each in order.expressions]
    needs_outer = any(e.this.is_int if at is None else values[at].is_volatile for e, at in keys)
    if values and (packs_struct(query) or not needs_outer):
        inside = [_key(each, _input(printer, each.this, query, at)) for each, at in keys]
        return "", f"\nORDER BY {', '.join(inside)}{limit}"
    with printer.seeing({}):
        outside = [_key(each, _output(printer, each.this, query, at)) for each, at in keys]
    return wrapper("SELECT * FROM ("), f"{wrapper(')')}\nORDER BY {', '.join(outside)}{limit}"


def _item_of(key: exp.Expr, select: exp.Expr) -> int | None:
    """The index of the item that a key stands for, if that is certain."""
    items = select.expressions
    if key.is_int:
        if not 0 < (position := int(key.name)) <= len(items) and not select.is_star:
            raise UntranslatedError("ORDER BY a column that the query lacks")
        return None if any(each.is_star for each in items[:position]) else position - 1
    name = None if key.args.get("table") else column_name(key) or None
    named = (n for n, each in enumerate(items) if implicit_name(each).lower() == name)
    return next(named, None)


def _input(printer: Printer, key: exp.Expr, select: exp.Expr, at: int | None) -> Value:
    """A key for the SELECT itself."""
    value = printer.value(key) if at is None else items_of(select)[at]
    group = select.args.get("group")
    if group and group.args.get("all") and guards.may_be_nan(value):
        # DuckDB does not look for the expressions of such groups inside a key.
        item = key if at is None else select.expressions[at].unalias()
        if item in [each.unalias() for each in select.expressions] and not has_aggregate(item):
            return Value(f"first({value.sql})", value.type)
    return value


def _output(printer: Printer, key: exp.Expr, query: exp.Expr, at: int | None) -> Value:
    """A key for the outer query, which has only the columns of the inner one."""
    if key.is_int:
        return Value(guard("#") + key.name)
    return printer.value(key) if at is None or query.is_star else Value(f"{guard('#')}{at + 1}")


def not_a_position(value: Value) -> Value:
    """An alias may stand for a literal, which DuckDB would take for a column's number."""
    return value if value.literal is None else Value(f"coalesce({value.sql})", value.type)


def _key(node: exp.Expr, value: Value) -> str:
    return sort_key(node, guards.ordered(not_a_position(value)))


@rule("expressions", exp.Order)
def _order(printer: Printer, node: exp.Order) -> str:
    """Of a window."""
    return f"ORDER BY {printer.each(node.expressions)}"


@rule("this desc nulls_first", exp.Ordered)
def _ordered(printer: Printer, node: exp.Ordered) -> str:
    return sort_key(node, guards.ordered_in_window(not_a_position(printer.value(node.this))))


@rule("expression", exp.Limit, exp.Offset)
def _limit(printer: Printer, node: exp.Expr) -> str:
    return printer.value(node.expression).sql
