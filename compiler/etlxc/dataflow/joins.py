"""The FROM clause: its tables, and how USING and NATURAL merge their columns."""

from collections.abc import Sequence

from sqlglot import exp

from etlxc.dataflow import pivots, stars
from etlxc.dataflow.bindings import Binding
from etlxc.dataflow.builder import frame_of
from etlxc.dataflow.expressions import evaluate, restrict
from etlxc.dataflow.frames import Frame, unknown_frame
from etlxc.dataflow.scope import QueryScope
from etlxc.dataflow.table_functions import call_table_function, default_alias
from etlxc.dataflow.values import TRANSFORMATION, Field, combine, influence, unknown
from etlxc.sql.names import fold_case


def bind_table(node: exp.Expr, scope: QueryScope, joins: Sequence[exp.Expr] = ()) -> None:
    """Bring a table, and those joined to it, into the scope."""
    start = len(scope.bindings)
    _bind_one(node, scope)
    for join in [*(node.args.get("joins") or ()), *joins]:
        middle = len(scope.bindings)
        if not any(map(join.args.get, ("kind", "side", "method", "on", "using"))):
            # A comma binds less tightly than JOIN.
            start = middle
        bind_table(join.this, scope)
        _join(join, start, middle, scope)
        if join.args.get("pivots"):
            _pivot(join, start, scope)


def joined(scope: QueryScope) -> Frame:
    """All the scope's tables as one."""
    return frame_of(stars.expand(exp.Star(), scope, evaluate), scope.influences)


def _bind_one(node: exp.Expr, scope: QueryScope) -> None:
    start = len(scope.bindings)
    alias = node.args.get("alias")
    if alias is None and _is_join_in_parentheses(node):
        bind_table(node.this, scope)
    else:
        frame = scope.context.renamed(_frame(node, scope), _column_aliases(node))
        scope.influences |= frame.influences
        if alias is not None and alias.this:
            scope.bind(Binding(fold_case(alias.name), frame))
        else:
            written = [fold_case(node.text(part)) for part in ("db", "catalog")]
            scope.bind(Binding(fold_case(default_alias(node)), frame, written))
    if node.args.get("pivots"):
        _pivot(node, start, scope)


def _is_join_in_parentheses(node: exp.Expr) -> bool:
    inner = node.this
    return type(node) is exp.Subquery and (
        type(inner) is exp.Table
        or (type(inner) is not exp.Select and bool(inner.args.get("joins") or inner.alias))
    )


def _column_aliases(node: exp.Expr) -> list[str]:
    names = node.alias_column_names
    ordinality = node.args.get("offset") if type(node) is exp.Unnest else None
    # sqlglot takes the last name for the ordinality's.
    return [*names, ordinality.name] if isinstance(ordinality, exp.Identifier) else names


def _frame(node: exp.Expr, scope: QueryScope) -> Frame:
    if type(node) is exp.Table and type(node.this) in (exp.Identifier, exp.Dot, exp.Literal):
        if stored := scope.context.read(node):
            return stored[0]
        cte = (
            scope.ctes.get(fold_case(node.name))
            if fold_case(node.db) in ("", "recurring")
            else None
        )
        return cte or unknown_frame(f"`{node.name}` is not a table that the pipeline keeps")
    if _is_join_in_parentheses(node):
        inner = QueryScope(scope.context, scope)
        bind_table(node.this, inner)
        return joined(inner)
    if type(node) is exp.Lateral and type(node.this) is exp.Subquery:
        node = node.this
    if type(node) in (exp.Subquery, exp.Values, exp.Select):
        # It may refer to the tables on its left, with or without LATERAL.
        return scope.context.query(node, scope)
    return call_table_function(node, scope)


def _pivot(node: exp.Expr, start: int, scope: QueryScope) -> None:
    """Replace the tables from `start` on with the result of the node's PIVOT or UNPIVOT."""
    for clause in node.args["pivots"]:
        inner = QueryScope(scope.context, scope.outer)
        inner.ctes = scope.ctes
        for binding in scope.unbind(start):
            inner.bind(binding)
        frame = scope.context.renamed(pivots.pivot(clause, inner), clause.alias_column_names)
        scope.influences |= frame.influences
        scope.bind(Binding(fold_case(clause.alias), frame))


def _join(join: exp.Expr, start: int, middle: int, scope: QueryScope) -> None:
    names: Sequence[exp.Expr] = join.args.get("using") or ()
    if names or join.args.get("method") == "NATURAL":
        left, right, side = scope.bindings[start:middle], scope.bindings[middle:], join.text("side")
        for name in names or _common_names(left, right):
            merge_column(name, left, right, side, scope)
        if not names:
            _merge_unlisted(left, right, side, scope)
    restrict(join.args.get("on"), scope, "join")
    if join.args.get("kind") in ("SEMI", "ANTI"):
        scope.unbind(middle)


def _merge_unlisted(
    left: list[Binding], right: list[Binding], side: str, scope: QueryScope
) -> None:
    """In a NATURAL join with an open table, any column may turn out to be on both sides."""
    if open_table := next((b.frame for b in left + right if b.frame.rest), None):
        influence(scope.influences, [open_table.unlisted()], "join")
        unsure = left if side in ("RIGHT", "FULL") else []
        for binding in unsure + (right if any(b.frame.rest for b in left) else []):
            binding.maybe_merged = open_table.unlisted()


def _common_names(left: list[Binding], right: list[Binding]) -> list[exp.Expr]:
    return [
        exp.Identifier(this=field.name)
        for binding in right
        for key, field in list(binding.frame.columns.items())
        if key not in binding.hidden and any(other.get(key) for other in left)
    ]


def merge_column(
    name: exp.Expr, left: list[Binding], right: list[Binding], side: str, scope: QueryScope
) -> None:
    """Show a USING column once, with the value that the kind of join gives it."""
    key = fold_case(name.name)
    pair = []
    for bindings in (left, right):
        found = scope.named_column(name, bindings)
        scope.check_unique(name.name, bindings)
        if found is None:
            scope.report_missing(name, bindings)
        pair.append(found or Field(name.name, unknown(f"there is no column `{name.name}`")))
    values = [field.value for field in pair]
    influence(scope.influences, values, "join")
    scope.mark_rows("the join's columns", values)
    merged = pair[1] if side == "RIGHT" else pair[0]
    if side == "FULL":
        scope.coalesces = True
        merged = Field(merged.name, combine(values, TRANSFORMATION))
    holder = next((binding for binding in left if binding.get(key)), None)
    if holder is not None:
        holder.shared[key] = merged
    for binding in right:
        if holder is not None:
            binding.hidden.add(key)
        elif binding.get(key):
            # It is not known which open table on the left has it, so this one stands in.
            binding.shared[key] = merged
