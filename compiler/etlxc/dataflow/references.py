"""Which column or alias a column node names."""

from sqlglot import exp

from etlxc.dataflow.scope import QueryScope
from etlxc.dataflow.values import Field, fold
from etlxc.sql.vocabulary import AGGREGATES


def reference(node: exp.Expr, scope: QueryScope) -> Field:
    """What a column node names."""
    args = node.args
    table = args.get("table")
    if table is not None:
        if (
            table.name == "alias"
            and "alias" not in scope.tables
            and fold(node.name) in scope.aliases
        ):
            return Field(node.name, scope.aliases[fold(node.name)])
        path = [args[part] for part in ("catalog", "db") if args.get(part)]
        return scope.resolve([*path, table, args["this"]])
    if scope.first_aliases and fold(node.name) in scope.first_aliases and not _aggregated(node):
        return Field(node.name, scope.first_aliases[fold(node.name)])
    return scope.resolve([args["this"]])


def is_aggregate(node: exp.Expr) -> bool:
    if type(node) is exp.Dot:
        node = node.expression
    if type(node) is exp.Anonymous:
        return fold(node.name) in AGGREGATES
    return isinstance(node, exp.AggFunc | exp.Filter | exp.WithinGroup)


def _aggregated(node: exp.Expr) -> bool:
    parent = node.parent
    while parent is not None and type(parent) is not exp.Having:
        if is_aggregate(parent):
            return True
        parent = parent.parent
    return False
