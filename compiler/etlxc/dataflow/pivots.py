"""PIVOT and UNPIVOT, as statements and as clauses of FROM."""

from collections.abc import Sequence
from itertools import product

from sqlglot import exp

from etlxc.dataflow import stars
from etlxc.dataflow.builder import frame_of
from etlxc.dataflow.expressions import evaluate
from etlxc.dataflow.frames import Frame, Rest, StarColumns, unknown_rest
from etlxc.dataflow.naming import default_name
from etlxc.dataflow.projection import select_item
from etlxc.dataflow.references import reference
from etlxc.dataflow.scope import QueryScope
from etlxc.dataflow.values import (
    CONDITIONAL,
    CONSTANT,
    IDENTITY,
    Field,
    Inputs,
    Value,
    absorb,
    either,
    influence,
)
from etlxc.sql.names import fold_case

# More columns than this are left unlisted, since each ON multiplies them.
_MOST_COLUMNS = 10_000


def pivot(node: exp.Expr, scope: QueryScope) -> Frame:
    """The result of a PIVOT or UNPIVOT of the scope's tables."""
    runs = _unpivot(node, scope) if node.args.get("unpivot") else _pivot(node, scope)
    return frame_of(runs, scope.influences)


def _pivot(node: exp.Expr, scope: QueryScope) -> list[StarColumns]:
    is_clause = bool(node.args.get("fields"))
    on = node.args["fields"] if is_clause else node.expressions or []
    aggregates = (node.expressions if is_clause else node.args.get("using")) or []
    keys = [evaluate(key.this if type(key) is exp.In else key, scope) for key in on]
    for values in filter(None, (key.args.get("query") for key in on)):
        keys.append(evaluate(values, scope))
    cells = [_cell(evaluate(a.unalias(), scope), keys) for a in aggregates] or [
        _cell(CONSTANT, keys)
    ]
    if group := node.args.get("group"):
        groups = [StarColumns([_grouped(column, scope) for column in group.expressions])]
    else:
        groups = _others(_keys_in([*on, *aggregates]), scope) if on else []
    grouped = [value for run in groups for value in run.values()]
    influence(scope.influences, grouped, "group_by")
    scope.mark_rows("PIVOT", grouped)
    if not on:
        # With no ON, it is a plain aggregation.
        names = (aggregate.alias or default_name(aggregate) for aggregate in aggregates)
        return [*groups, StarColumns([*map(Field, names, cells)])]
    headings = _headings(on)
    if headings is None:
        reason = "the names of a PIVOT's columns depend on the data"
        known = len(cells) == 1 and not any(run.rest for run in groups)
        return [*groups, StarColumns([], Rest(value=cells[0]) if known else unknown_rest(reason))]
    suffixes = [
        aggregate.alias or (default_name(aggregate) if len(aggregates) > 1 else None)
        for aggregate in aggregates
    ] or [None]
    fields = [
        Field(_heading([*parts, suffix]), cell)
        for parts in headings
        for suffix, cell in zip(suffixes, cells, strict=True)
    ]
    return [*groups, StarColumns(fields)]


def _grouped(column: exp.Expr, scope: QueryScope) -> Field:
    if type(column) is exp.Column:
        return Field(column.name, reference(column, scope).value)
    return Field("", evaluate(column, scope))


def _cell(aggregate: Value, keys: Sequence[Value]) -> Value:
    inputs: Inputs = {}
    absorb(inputs, aggregate, IDENTITY)
    for key in keys:
        absorb(inputs, key, CONDITIONAL)
    return Value(inputs)


def _headings(on: Sequence[exp.Expr]) -> list[tuple[str, ...]] | None:
    """The parts of each new column's name, if the statement lists the values."""
    lists, count = [], 1
    for key in on:
        if type(key) is not exp.In or not key.expressions:
            return None
        lists.append([_label(entry) for entry in key.expressions])
        count *= len(key.expressions)
    return list(product(*lists)) if count <= _MOST_COLUMNS else None


def _label(entry: exp.Expr) -> str:
    if isinstance(entry, exp.Alias):
        return entry.alias
    if type(entry) is exp.Tuple:
        return _heading([_label(part) for part in entry.expressions])
    if type(entry) is exp.Literal and entry.is_number:
        return default_name(entry)
    return entry.name if type(entry) in (exp.Literal, exp.Column) else ""


def _heading(parts: Sequence[str | None]) -> str:
    return "" if "" in parts else "_".join(part for part in parts if part is not None)


def _unpivot(node: exp.Expr, scope: QueryScope) -> list[StarColumns]:
    if clause := node.args.get("fields"):
        entries, name = clause[0].expressions, clause[0].this.name
        targets = [t.name for item in node.expressions for t in item.expressions or [item]]
    else:
        into = node.args.get("into")
        entries, name = node.expressions, into.this.name if into else "name"
        targets = [target.name for target in into.expressions] if into else ["value"]
    rows: list[list[Value]] = []
    used: set[str] = set()
    complete = True
    for entry in (entry.this if isinstance(entry, exp.Alias) else entry for entry in entries):
        parts = entry.expressions if type(entry) is exp.Tuple else [entry]
        results = [_unpivoted(part, scope) for part in parts]
        if isinstance(results[0], Field):
            rows.append([result.value for result in results if isinstance(result, Field)])
            used |= _keys_in(parts)
        else:
            rows += [[value] for run in results[0] for value in run.values()]
            used |= {fold_case(field.name) for run in results[0] for field in run.fields}
            complete = complete and not any(run.rest for run in results[0])
    fields = [
        Field(target, either([row[index] for row in rows if index < len(row)] or [CONSTANT]))
        for index, target in enumerate(targets)
    ]
    scope.mark_rows("UNPIVOT", [value for row in rows for value in row])
    if not node.args.get("include_nulls"):
        influence(scope.influences, [field.value for field in fields], "filter")
    others = _others(used, scope)
    if not complete:
        others = [
            StarColumns(run.fields, run.rest and Rest(value=run.rest.unlisted())) for run in others
        ]
    return [*others, StarColumns([Field(name, CONSTANT), *fields])]


def _unpivoted(entry: exp.Expr, scope: QueryScope) -> Field | list[StarColumns]:
    # Here a string names a column.
    return scope.resolve([entry]) if entry.is_string else select_item(entry, "", scope)


def _keys_in(nodes: Sequence[exp.Expr]) -> set[str]:
    """The keys of the columns that these expressions use up."""
    subjects = [node.this if type(node) is exp.In else node for node in nodes]
    keys = {fold_case(node.name) for node in subjects if node.is_string}
    names = (name for node in subjects for name in node.find_all(exp.Identifier))
    return keys | {fold_case(name.name) for name in names if name.arg_key in ("this", "expression")}


def _others(used: set[str], scope: QueryScope) -> list[StarColumns]:
    return [
        StarColumns(
            [field for field in run.fields if fold_case(field.name) not in used],
            run.rest and run.rest.without(used),
            sum(fold_case(field.name) not in used for field in run.fields[: run.placed]),
        )
        for run in stars.expand(exp.Star(), scope, evaluate)
    ]
