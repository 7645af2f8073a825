"""Statements that change a table's rows: INSERT, UPDATE, DELETE and MERGE."""

from collections.abc import Iterator, Sequence

from sqlglot import exp

from etlxc.dataflow import joins
from etlxc.dataflow.bindings import Binding, column_of
from etlxc.dataflow.builder import frame_of
from etlxc.dataflow.context import Risk
from etlxc.dataflow.expressions import evaluate, restrict
from etlxc.dataflow.frames import Frame, StarColumns, aligned, unknown_frame
from etlxc.dataflow.queries import trace_query
from etlxc.dataflow.scope import QueryScope
from etlxc.dataflow.tables import Table
from etlxc.dataflow.values import CONSTANT, Field, Value, influence, unknown
from etlxc.sql.names import fold_case


def insert(node: exp.Expr, table: Table, scope: QueryScope) -> None:
    query = node.expression or node.args.get("source")
    rows = trace_query(query, scope) if query else Frame({}, set())
    names = node.this.expressions if type(node.this) is exp.Schema else []
    by_name = bool(node.args.get("by_name")) or query is None
    load(rows, table, names, scope, by_name=by_name)
    conflict = node.args.get("conflict")
    if conflict is not None or node.args.get("alternative"):
        target = node.this.this if names else node.this
        rows = rows if by_name else aligned(rows, _listed(names, table, scope) or table.frame)
        _upsert(conflict, Binding(fold_case(target.alias_or_name), table.frame), rows, table, scope)


def load(
    rows: Frame,
    table: Table,
    names: Sequence[exp.Expr],
    scope: QueryScope,
    *,
    by_name: bool = False,
) -> None:
    """Add rows: to the listed columns, else by name or by position."""
    listed = _listed(names, table, scope)
    if not by_name:
        scope.context.match_by_position("inserts", rows, listed or table.insertable())
        if listed:
            table.write(aligned(rows, listed))
        else:
            table.insert(rows)
        return
    if listed and rows.rest is not None:
        rows = frame_of([StarColumns([rows.assume(name.name) for name in names])], rows.influences)
    text = "inserts {} into a stored table that has no such column"
    known = (listed or table.frame).columns
    new = (field.name for key, field in rows.columns.items() if key not in known)
    scope.context.risks.extend(Risk("fails", text, name) for name in new)
    table.write(rows)


def _listed(names: Sequence[exp.Expr], table: Table, scope: QueryScope) -> Frame | None:
    fields = [Field(_target_column(name, table, scope), CONSTANT) for name in names]
    return frame_of([StarColumns(fields)]) if fields else None


def _target_column(name: exp.Expr, table: Table, scope: QueryScope) -> str:
    target = [Binding("", table.frame)]
    if scope.named_column(name, target) is None:
        scope.report_missing(name.this if type(name) is exp.Column else name, target)
    return name.name


def _upsert(
    conflict: exp.Expr | None, target: Binding, rows: Frame, table: Table, scope: QueryScope
) -> None:
    excluded = Binding("excluded", rows)
    # An unqualified name means the table's own column.
    excluded.hidden.update(target.frame.columns)
    scope.bind(target)
    args = conflict.args if conflict else {}
    keys = [key.this for key in args.get("conflict_keys") or ()]
    for key in keys:
        restrict(key, scope, "join")
        new = column_of([excluded], key.name, qualified=True)
        influence(scope.influences, [new.value] if new else [], "join")
    if not keys:
        unsure = unknown("which rows conflict depends on the table's keys")
        influence(scope.influences, [unsure], "join")
    scope.bind(excluded)
    restrict(args.get("where"), scope, "filter")
    _assign(args.get("expressions") or (), table, scope)


def update(node: exp.Expr, table: Table, scope: QueryScope) -> None:
    joins.bind_table(node.this, scope)
    if source := node.args.get("from_"):
        joins.bind_table(source.this, scope, source.args.get("joins") or ())
    restrict(node.args.get("where"), scope, "filter")
    _assign(node.expressions, table, scope)


def delete(node: exp.Expr, table: Table, scope: QueryScope) -> None:
    for source in [node.this, *(node.args.get("using") or ())]:
        joins.bind_table(source, scope)
    restrict(node.args.get("where"), scope, "filter")
    table.write(Frame({}, scope.influences))


def _assign(assignments: Sequence[exp.Expr], table: Table, scope: QueryScope) -> None:
    fields = [
        Field(_target_column(name, table, scope), value)
        for assignment in assignments
        for name, value in _pairs(assignment, scope)
    ]
    table.write(frame_of([StarColumns(fields)], scope.influences))


def _pairs(assignment: exp.Expr, scope: QueryScope) -> Iterator[tuple[exp.Expr, Value]]:
    left, right = assignment.this.unnest(), assignment.expression
    names = left.expressions or [left]
    is_row = type(right) is exp.Tuple and len(right.expressions) == len(names)
    for name, cell in zip(
        names, right.expressions if is_row else [right] * len(names), strict=True
    ):
        yield name, _cell(cell, scope)


def _cell(node: exp.Expr, scope: QueryScope) -> Value:
    is_word = type(node) is exp.Column and not node.this.args.get("quoted")
    return CONSTANT if is_word and fold_case(node.name) == "default" else evaluate(node, scope)


def merge(node: exp.Expr, table: Table, scope: QueryScope) -> None:
    joins.bind_table(node.this, scope)
    joins.bind_table(node.args["using"], scope)
    target, *sources = scope.bindings
    new_rows = _scope_of(sources, scope)
    for name in node.args.get("using_cond") or ():
        joins.merge_column(name, [target], sources, "", scope)
    restrict(node.args.get("on"), scope, "join")
    for when in node.args["whens"].expressions:
        if when.args.get("matched"):
            visible = scope
        else:
            visible = _scope_of([target], scope) if when.args.get("source") else new_rows
        restrict(when.args.get("condition"), visible, "filter")
        _merge_action(when.args["then"], table, visible, new_rows)
    table.write(Frame({}, scope.influences))


def _scope_of(bindings: Sequence[Binding], scope: QueryScope) -> QueryScope:
    part = QueryScope(scope.context)
    part.ctes, part.influences = scope.ctes, scope.influences
    for binding in bindings:
        part.bind(Binding(binding.alias, binding.frame, binding.qualifiers))
    return part


def _merge_action(action: exp.Expr, table: Table, scope: QueryScope, new_rows: QueryScope) -> None:
    assignments = [node for node in action.expressions if type(node) is not exp.Star]
    if type(action) is exp.Update and assignments:
        _assign(assignments, table, scope)
    elif type(action) is exp.Insert and type(action.expression) is exp.Tuple:
        cells = [Field("", _cell(cell, scope)) for cell in action.expression.expressions]
        load(
            frame_of([StarColumns(cells)]),
            table,
            action.this.expressions if action.this else [],
            scope,
        )
    elif isinstance(action, exp.Update | exp.Insert):
        # sqlglot reads `BY NAME`, `BY POSITION` and `DEFAULT VALUES` as a list of columns.
        words = {fold_case(word.name) for word in action.find_all(exp.Identifier)}
        if "default" not in words:
            load(joins.joined(new_rows), table, [], scope, by_name="name" in words)
    elif type(action) is not exp.Var:
        table.write(unknown_frame("this action of a MERGE is not followed"))
