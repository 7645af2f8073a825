"""Which column or alias a column node names."""

from sqlglot import exp

from etlxc.dataflow.scope import QueryScope
from etlxc.dataflow.values import Field
from etlxc.sql.names import fold_case
from etlxc.sql.vocabulary import AGGREGATE_NODES, AGGREGATES, LIST_FUNCTIONS, LIST_NODES

_AROUND_A_CALL = (exp.Dot, exp.Filter, exp.IgnoreNulls, exp.RespectNulls, exp.WithinGroup)


def reference(node: exp.Expr, scope: QueryScope) -> Field:
    """What a column node names."""
    args = node.args
    table = args.get("table")
    if table is not None:
        if (
            table.name == "alias"
            and "alias" not in scope.tables
            and fold_case(node.name) in scope.aliases
        ):
            return Field(node.name, scope.observed(node, scope.aliases[fold_case(node.name)]))
        path = [args[part] for part in ("catalog", "db") if args.get(part)]
        return scope.resolve([*path, table, args["this"]])
    if (
        scope.first_aliases
        and fold_case(node.name) in scope.first_aliases
        and not _aggregated(node)
    ):
        return Field(node.name, scope.observed(node, scope.first_aliases[fold_case(node.name)]))
    return scope.resolve([args["this"]])


def is_aggregate(node: exp.Expr) -> bool:
    if type(node) is exp.Dot:
        node = node.expression
    if type(node) is exp.Anonymous:
        return fold_case(node.name) in AGGREGATES
    return isinstance(node, (*AGGREGATE_NODES, exp.Filter, exp.WithinGroup))


def gives_list(node: exp.Expr) -> bool:
    """Whether an expression is certain to be a list, whatever its columns are."""
    kind = type(node)
    if kind is exp.Anonymous:
        return fold_case(node.name) in LIST_FUNCTIONS
    if kind is exp.Cast or kind is exp.TryCast:
        return is_list_type(node.args["to"])
    return kind in LIST_NODES or (kind is exp.Dot and gives_list(node.expression))


def is_list_type(type_: exp.Expr | None) -> bool:
    return isinstance(type_, exp.DataType) and type_.this in (exp.DType.ARRAY, exp.DType.LIST)


def is_windowed(call: exp.Expr) -> bool:
    """Whether OVER follows the call."""
    while isinstance(call.parent, _AROUND_A_CALL) and call.arg_key == _called_key(call.parent):
        call = call.parent
    return type(call.parent) is exp.Window and call.arg_key == "this"


def _called_key(wrapper: exp.Expr) -> str:
    return "expression" if type(wrapper) is exp.Dot else "this"


def _aggregated(node: exp.Expr) -> bool:
    parent = node.parent
    while parent is not None and type(parent) is not exp.Having:
        if is_aggregate(parent):
            return True
        parent = parent.parent
    return False
