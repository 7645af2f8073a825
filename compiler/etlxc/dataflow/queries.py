"""The columns of a query: SELECT and its clauses, set operations, CTEs and VALUES."""

from sqlglot import exp

from etlxc.dataflow import joins, pivots, stars
from etlxc.dataflow.bindings import Binding
from etlxc.dataflow.context import Risk, TracedSelect
from etlxc.dataflow.expressions import evaluate, restrict
from etlxc.dataflow.frames import Frame, stacked, unknown_frame
from etlxc.dataflow.projection import Projection
from etlxc.dataflow.scope import QueryScope
from etlxc.dataflow.set_operations import trace_set_operation
from etlxc.dataflow.values import CONSTANT, Field, Value, either, influence
from etlxc.sql.names import fold_case

# The clauses that may keep whichever rows come first.
_PICKING_ROWS = {"limit": "LIMIT", "offset": "OFFSET", "sample": "SAMPLE", "distinct": "DISTINCT"}
_GROUPINGS = (exp.Rollup, exp.Cube, exp.GroupingSets, exp.Tuple, exp.Paren)


def trace_query(node: exp.Expr, outer: QueryScope) -> Frame:
    """The query's columns. Its frame's influences are all that decides its rows."""
    scope = QueryScope(outer.context, outer)
    scope.query = node
    if type(node) is exp.Select:
        return _select(node, scope, outer)
    bind_ctes(node, scope, outer)
    if isinstance(node, exp.SetOperation):
        frame = trace_set_operation(node, scope)
    elif type(node) is exp.Subquery:
        frame = trace_query(node.this, scope)
    elif type(node) is exp.Values:
        frame = _values(node, scope)
    elif type(node) is exp.Pivot:
        joins.bind_table(node.this, scope)
        frame = pivots.pivot(node, scope)
    elif type(node) is exp.Table:
        joins.bind_table(node, scope)
        frame = joins.joined(scope)
    else:
        return unknown_frame(f"{node.key.upper()} is not followed")
    if not any(node.args.get(clause) for clause in ("order", "limit", "offset")):
        return frame
    result = QueryScope(outer.context, outer)
    result.ctes, result.query = scope.ctes, node
    result.bind(Binding("", frame))
    _order_and_limit(node, frame, result, quiet=True)
    return frame.with_influences(frame.influences | result.influences)


def bind_ctes(node: exp.Expr, scope: QueryScope, outer: QueryScope) -> None:
    clause = node.args.get("with_")
    if clause is None:
        return
    ctes = dict(scope.ctes)
    scope.ctes = ctes
    # A CTE sees the enclosing queries and the CTEs before it, but not this query's tables.
    inner = QueryScope(outer.context, outer)
    inner.ctes = ctes
    for cte in clause.expressions:
        key, body = fold_case(cte.alias), cte.this.unnest()
        if clause.args.get("recursive") and type(body) is exp.Union and _reads(body, key):
            ctes[key] = _cte_frame(cte, body.this, inner)
            _settle(cte, ctes, inner)
        else:
            ctes[key] = _cte_frame(cte, cte.this, inner)


def _cte_frame(cte: exp.Expr, query: exp.Expr, scope: QueryScope) -> Frame:
    return scope.context.renamed(trace_query(query, scope), cte.alias_column_names)


def _reads(query: exp.Expr, key: str) -> bool:
    return any(fold_case(table.name) == key for table in query.expression.find_all(exp.Table))


def _settle(cte: exp.Expr, ctes: dict[str, Frame], scope: QueryScope) -> None:
    """Feed a recursive CTE its own columns until their lineage stops growing."""
    key = fold_case(cte.alias)
    while True:
        before = ctes[key]
        step = _cte_frame(cte, cte.this, scope)
        after = ctes[key] = stacked([before, step])
        keys = [after.get(fold_case(name.name)) for name in cte.args.get("key_expressions") or ()]
        influence(after.influences, [field.value for field in keys if field], "group_by")
        if (after.columns, after.influences) == (before.columns, before.influences):
            return


def _select(node: exp.Expr, scope: QueryScope, outer: QueryScope) -> Frame:
    args, context = node.args, scope.context
    first_read = len(context.reads)
    bind_ctes(node, scope, outer)
    if source := args.get("from_"):
        joins.bind_table(source.this, scope, args.get("joins") or ())
    for window in args.get("windows") or ():
        scope.windows[fold_case(window.name)] = window
    projection = Projection(scope)
    for item in args["expressions"]:
        projection.add(item)
    frame = projection.builder.build(scope.influences)
    restrict(args.get("where"), scope, "filter")
    grouped = _group(args["group"], frame, projection) if args.get("group") else set()
    if having := args.get("having"):
        scope.first_aliases = {k: v for k, v in scope.aliases.items() if k not in grouped}
        restrict(having, scope, "filter")
        scope.first_aliases = {}
    restrict(args.get("qualify"), scope, "filter")
    if distinct := args.get("distinct"):
        on = distinct.args.get("on")
        keys = _keys(on.expressions, frame, scope) if on else frame.values()
        influence(scope.influences, keys, "group_by")
        scope.mark_rows("DISTINCT", keys)
    _order_and_limit(node, frame, scope)
    if context.marker:
        _mark_items_that_decide_rows(node, projection)
    reads = slice(first_read, len(context.reads))
    context.selects.append(
        TracedSelect(node, frame, projection.items, projection.plain_items, reads)
    )
    return frame


def _mark_items_that_decide_rows(node: exp.Expr, projection: Projection) -> None:
    scope, having = projection.scope, projection.having
    if "aggregate" in having and not node.args.get("group"):
        scope.mark_rows("an aggregate with no GROUP BY", [CONSTANT])
    scope.mark_rows("UNNEST or the like", having.get("spread", ()))
    # With a window or a subquery in the list, DuckDB may produce the rows in another order.
    reordering = [*having.get("window", ()), *having.get("subquery", ())]
    for key, clause in _PICKING_ROWS.items():
        if node.args.get(key):
            scope.mark_rows(clause, reordering)


def _group(clause: exp.Expr, frame: Frame, projection: Projection) -> set[str]:
    """Note the grouping's influence, and return the keys of the columns that it names."""
    scope, names = projection.scope, set()
    values = list(projection.plain) if clause.args.get("all") else []
    pending = list(clause.iter_expressions())
    while pending:
        node = pending.pop()
        key = fold_case(node.name) if type(node) is exp.Column else ""
        if isinstance(node, _GROUPINGS):
            pending += node.iter_expressions()
        elif type(node) is exp.Star:
            values += projection.plain
        elif node.is_int:
            values.append(_nth(node, frame))
        elif _is_grouped_alias(node, key, scope):
            values.append(scope.observed(node, scope.aliases[key]))
        else:
            values.append(evaluate(node, scope))
            if not node.args.get("table") or not any(key in b.shared for b in scope.bindings):
                names.add(key)
    influence(scope.influences, values, "group_by")
    scope.mark_rows("GROUP BY", values)
    if projection.starred and not clause.args.get("all"):
        ungrouped = projection.starred - len(values)
        scope.context.risks.append(Risk("may fail", "has `*` with GROUP BY", ungrouped))
    return names


def _is_grouped_alias(node: exp.Expr, key: str, scope: QueryScope) -> bool:
    """Were the name an unlisted column of an open table, the aliased item would be ungrouped."""
    if key not in scope.aliases or key in scope.aggregate_aliases or node.args.get("table"):
        return False
    return not scope.listed(key)


def _order_and_limit(node: exp.Expr, frame: Frame, scope: QueryScope, quiet: bool = False) -> None:
    missing = len(scope.context.missing)
    if order := node.args.get("order"):
        keys = _keys([ordered.this for ordered in order.expressions], frame, scope)
        influence(scope.influences, keys, "sort")
        scope.mark_rows("ORDER BY", keys)
    restrict(node.args.get("limit"), scope, "filter")
    restrict(node.args.get("offset"), scope, "filter")
    if quiet:
        # After a set operation, a key may be spelt as in any of the branches.
        del scope.context.missing[missing:]


def _keys(nodes: list[exp.Expr], frame: Frame, scope: QueryScope) -> list[Value]:
    """The keys of ORDER BY or DISTINCT ON."""
    keys = []
    for node in nodes:
        is_all = type(node) is exp.Var or (type(node) is exp.Star and not node.args)
        keys += frame.values() if is_all else [_key(node, frame, scope)]
    return keys


def _key(node: exp.Expr, frame: Frame, scope: QueryScope) -> Value:
    """In a key, a name means the query's own column before a table's."""
    while type(node) in (exp.Paren, exp.Collate):
        node = node.this
    if type(node) is exp.Star:
        return stars.together(node, scope, evaluate)
    if node.is_int or type(node) is exp.PositionalColumn:
        return _nth(node, frame)
    if type(node) is exp.Column and not node.args.get("table"):
        key = fold_case(node.name)
        if key in scope.aliases:
            return scope.observed(node, scope.aliases[key])
        if key in frame.columns:
            return scope.observed(node, frame.columns[key].value)
    return evaluate(node, scope)


def _nth(number: exp.Expr, frame: Frame) -> Value:
    fields = frame.in_place()
    position = int(number.name) - 1
    return fields[position].value if 0 <= position < len(fields) else frame.unlisted()


def _values(node: exp.Expr, scope: QueryScope) -> Frame:
    rows = [row.expressions or [row] for row in node.expressions]
    if len({len(row) for row in rows}) != 1:
        return unknown_frame("the rows of VALUES differ in length")
    columns = {
        f"col{index}": Field(f"col{index}", either([evaluate(cell, scope) for cell in cells]))
        for index, cells in enumerate(zip(*rows, strict=True))
    }
    return Frame(columns, scope.influences)
