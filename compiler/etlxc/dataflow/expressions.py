"""The lineage of an expression, in one walk that keeps its own stack."""

from collections.abc import Callable, Iterable
from typing import Final

from sqlglot import exp

from etlx_plan.datasets import InfluenceKind
from etlxc.dataflow import stars
from etlxc.dataflow.context import Macro, Risk
from etlxc.dataflow.frames import Frame
from etlxc.dataflow.references import gives_list, is_aggregate, is_windowed, reference
from etlxc.dataflow.scope import QueryScope
from etlxc.dataflow.values import (
    AGGREGATION,
    CONDITIONAL,
    CONSTANT,
    TRANSFORMATION,
    WINDOW,
    Field,
    Inputs,
    Value,
    absorb,
    combine,
    influence,
    member,
    struct_of,
    unknown,
)
from etlxc.sql.names import fold_case
from etlxc.sql.vocabulary import (
    AGGREGATE_NODES,
    AGGREGATES,
    BUILT_IN_SCHEMAS,
    LAMBDA_FUNCTIONS,
    ROW_MAKERS,
    ROW_PICKERS,
    SIDE_EFFECTS,
)

QUERIES: Final = (exp.Select, exp.Subquery, exp.Union, exp.Except, exp.Intersect, exp.Pivot)


def evaluate(node: exp.Expr, scope: QueryScope) -> Value:
    """The value's lineage. A plain reference gives the very value that it names."""
    while type(node) is exp.Paren:
        node = node.this
    if (exact := _EXACT.get(type(node))) and (value := exact(node, scope)):
        return value
    walk = Walk(scope)
    walk.run(node)
    return Value(walk.inputs, is_list=gives_list(node))


def restrict(node: exp.Expr | None, scope: QueryScope, kind: InfluenceKind) -> None:
    """Note that the expression has a say in which rows exist."""
    # sqlglot has False as well as None for a clause that is left out.
    if node:
        influence(scope.influences, [evaluate(node, scope)], kind)


def _column(node: exp.Expr, scope: QueryScope) -> Value:
    if type(node.this) is exp.Star:
        # `count(t.*)` and the like.
        return stars.together(node, scope, evaluate)
    return reference(node, scope).value


def _columns(node: exp.Expr, scope: QueryScope) -> Value:
    parent = node.parent
    unpacked = type(parent) is exp.Anonymous and fold_case(parent.name) == "unpack"
    if not unpacked and not node.args.get("unpack"):
        scope.columns_node = node
        if scope.each_column is not None:
            return scope.each_column
    return stars.together(node, scope, evaluate)


def _position(node: exp.Expr, scope: QueryScope) -> Value:
    return stars.positional(node, scope).value


def _dot(node: exp.Expr, scope: QueryScope) -> Value | None:
    if type(node.expression) is not exp.Identifier:
        return None
    path = list(node.flatten())
    if all(type(part) is exp.Identifier for part in path):
        return scope.resolve(path, quiet=True).value
    return member(evaluate(node.this, scope), node.expression.name)


def _extract(node: exp.Expr, scope: QueryScope) -> Value | None:
    """`s['a']` and `struct_extract(s, 'a')`."""
    keys = node.expressions or [node.expression]
    if len(keys) != 1 or not keys[0].is_string:
        return None
    return member(evaluate(node.this, scope), keys[0].name)


def _struct(node: exp.Expr, scope: QueryScope) -> Value | None:
    if type(node.parent) is exp.ToMap:
        return None
    members = {}
    for entry in node.expressions:
        if type(entry) not in (exp.PropertyEQ, exp.Column):
            return None
        value = evaluate(entry.expression or entry, scope)
        members[fold_case(entry.name)] = Field(entry.name, value)
    return struct_of(members)


def _subquery(node: exp.Expr, scope: QueryScope) -> Value:
    context = scope.context
    frame = context.query(node, scope)
    scope.traits.add("subquery")
    values = frame.values()
    is_plain = len(values) == 1 and type(node.parent) is not exp.Array
    value = values[0] if is_plain else combine(values, TRANSFORMATION)
    compared = node.parent.this if isinstance(node.parent, exp.Predicate) else None
    surplus = len(values) - (len(compared.expressions) if type(compared) is exp.Tuple else 1)
    context.risks.append(Risk("may fail", "compares a subquery's columns by position", surplus))
    if len(values) > 1:
        value = scope.in_order("a subquery", values, value)
    if context.marker:
        # Lineage lists these as influences on the table, though they reach only this value.
        return Value({**_chosen_by(frame).inputs, **value.inputs}, value.members)
    scope.influences |= frame.influences
    return value


def _exists(node: exp.Expr, scope: QueryScope) -> Value:
    scope.traits.add("subquery")
    return _chosen_by(scope.context.query(node.this, scope))


def _chosen_by(frame: Frame) -> Value:
    return Value({source: CONDITIONAL for source, _ in frame.influences})


def _identifier(node: exp.Expr, scope: QueryScope) -> Value:
    """sqlglot leaves a name bare in a lambda, and before a dot call as in `(x + 1).abs()`."""
    if node.arg_key == "alias":
        return CONSTANT
    return scope.resolve([node], quiet=True).value


# Nodes that have a value of their own. One that gives None is walked like any other.
_EXACT: Final[dict[type, Callable[[exp.Expr, QueryScope], Value | None]]] = {
    exp.Column: _column,
    exp.Columns: _columns,
    exp.PositionalColumn: _position,
    exp.Dot: _dot,
    exp.Bracket: _extract,
    exp.StructExtract: _extract,
    exp.Struct: _struct,
    exp.Exists: _exists,
    exp.Identifier: _identifier,
    **dict.fromkeys(QUERIES, _subquery),
}
_PATHS: Final = (exp.Identifier, exp.Dot)
_LEAVES: Final = frozenset({exp.Literal, exp.DataType, exp.Null, exp.Boolean, exp.Star})


class Walk:
    """Gathers the inputs of the nodes that it is given, each with the kind of its use."""

    __slots__ = ("inputs", "pending", "scope")

    def __init__(self, scope: QueryScope) -> None:
        self.scope = scope
        self.inputs: Inputs = {}
        self.pending: list[tuple[exp.Expr, int]] = []

    def run(self, root: exp.Expr) -> None:
        pending, scope = self.pending, self.scope
        pending.append((root, TRANSFORMATION))
        while pending:
            node, use = pending.pop()
            kind = type(node)
            if kind in _LEAVES:
                continue
            if (exact := _EXACT.get(kind)) and (value := exact(node, scope)):
                absorb(self.inputs, value, use)
            elif special := _SPECIAL.get(kind):
                special(self, node, use)
            else:
                self.call(node, use, isinstance(node, AGGREGATE_NODES))

    def push(self, nodes: Iterable[exp.Expr | None], use: int) -> None:
        self.pending += [(node, use) for node in nodes if node]

    def call(self, node: exp.Expr, use: int, aggregate: bool = False) -> None:
        if aggregate and not isinstance(node, ROW_PICKERS):
            self.scope.traits.add("window" if is_windowed(node) else "aggregate")
            use = max(use, AGGREGATION)
        for child in node.iter_expressions():
            self.pending.append((child, use))

    def case(self, node: exp.Expr, use: int) -> None:
        """CASE, one of its branches, or `if`."""
        for child in node.iter_expressions():
            self.pending.append((child, CONDITIONAL if child.arg_key == "this" else use))

    def filter(self, node: exp.Expr, use: int) -> None:
        self.push([node.this], use)
        self.push([node.expression], CONDITIONAL)

    def within_group(self, node: exp.Expr, use: int) -> None:
        self.call(node, use, aggregate=True)

    def window(self, node: exp.Expr, use: int) -> None:
        self.scope.traits.add("window")
        self.push([node.this], use)
        followed = set()
        definition: exp.Expr | None = node
        while definition is not None and id(definition) not in followed:
            followed.add(id(definition))
            args = definition.args
            keys = [*(args.get("partition_by") or ()), args.get("order"), args.get("spec")]
            self.push(keys, max(use, WINDOW))
            definition = self.scope.windows.get(fold_case(definition.alias))

    def named_argument(self, node: exp.Expr, use: int) -> None:
        self.push([node.expression], use)
        if type(node.this) not in (exp.Column, exp.Identifier) or _is_map_entry(node):
            self.push([node.this], use)

    def unnest(self, node: exp.Expr, use: int) -> None:
        """A list's length decides how often the row repeats."""
        self.scope.traits.add("spread")
        value = evaluate(node.this, self.scope)
        influence(self.scope.influences, [value], "join")
        absorb(self.inputs, value, use)
        self.push(node.expressions, use)

    def function(self, node: exp.Expr, use: int) -> None:
        """A function that sqlglot has no class for."""
        name = fold_case(node.name)
        if macro := self.scope.context.macros.get(name):
            absorb(self.inputs, _expand_macro(node, macro, self.scope), use)
        elif name == "getvariable" and node.expressions:
            variable = self.scope.context.variables.get(fold_case(node.expressions[0].name))
            absorb(self.inputs, variable or unknown("it is not known what set a variable"), use)
            self.push(node.expressions, use)
        elif name in ROW_MAKERS and node.expressions:
            self.scope.traits.add("spread")
            restrict(node.expressions[0], self.scope, "join")
            self.push(node.expressions, use)
        else:
            if name in SIDE_EFFECTS:
                self.scope.traits.add("spread")
            self.call(node, use, name in AGGREGATES)

    def method(self, node: exp.Expr, use: int) -> None:
        """`x.f()` is `f(x)`, unless `x` is the function's schema."""
        receiver, function = node.this, node.expression
        self.push([function], use)
        use = max(use, AGGREGATION) if is_aggregate(function) else use
        name = fold_case(function.name) if type(function) is exp.Anonymous else ""
        is_schema = fold_case(receiver.name) in BUILT_IN_SCHEMAS and type(receiver) in _PATHS
        if name in ROW_MAKERS and not is_schema:
            self.unnest(node, use)
        elif not (is_schema or name in self.scope.context.macros):
            self.push([receiver], use)

    def lambda_(self, node: exp.Expr, use: int) -> None:
        parent = node.parent
        if node.args.get("colon") or (
            isinstance(parent, exp.Transform | exp.ArrayFilter | exp.Reduce)
            or (parent is not None and fold_case(parent.name) in LAMBDA_FUNCTIONS)
        ):
            self._with_parameters(node.expressions, node.this, use)
        else:
            # As an argument, the JSON operator in `j -> 'key'` parses as a lambda.
            for name in node.expressions:
                absorb(self.inputs, self.scope.resolve([name]).value, use)
            self.push([node.this], use)

    def comprehension(self, node: exp.Expr, use: int) -> None:
        self.push([node.args["iterator"]], use)
        names = [name for name in (node.expression, node.args.get("position")) if name]
        self._with_parameters(names, node.this, use)
        if condition := node.args.get("condition"):
            self._with_parameters(names, condition, CONDITIONAL)

    def _with_parameters(self, names: list[exp.Expr], body: exp.Expr, use: int) -> None:
        scope, outer = self.scope, self.scope.parameters
        scope.parameters = {**outer, **{fold_case(name.name): CONSTANT for name in names}}
        absorb(self.inputs, evaluate(body, scope), use)
        scope.parameters = outer


_SPECIAL: Final[dict[type, Callable[[Walk, exp.Expr, int], None]]] = {
    exp.Case: Walk.case,
    exp.If: Walk.case,
    exp.Filter: Walk.filter,
    exp.WithinGroup: Walk.within_group,
    exp.Window: Walk.window,
    exp.PropertyEQ: Walk.named_argument,
    exp.Explode: Walk.unnest,
    exp.Anonymous: Walk.function,
    exp.Dot: Walk.method,
    exp.Lambda: Walk.lambda_,
    exp.Comprehension: Walk.comprehension,
    exp.Kwarg: Walk.named_argument,
}


def _is_map_entry(pair: exp.Expr) -> bool:
    """In `MAP {k: v}`, the key is an expression too."""
    return pair.parent is not None and type(pair.parent.parent) is exp.ToMap


def _expand_macro(call: exp.Expr, macro: Macro, scope: QueryScope) -> Value:
    arguments = call.expressions
    named = any(isinstance(argument, exp.PropertyEQ | exp.Kwarg) for argument in arguments)
    if macro.body is None or named or len(arguments) != len(macro.parameters):
        scope.traits.add("spread")
        return unknown(f"the macro `{call.name}` is not followed")
    inner = QueryScope(scope.context)
    values = [evaluate(argument, scope) for argument in arguments]
    inner.parameters = dict(zip(macro.parameters, values, strict=True))
    value = evaluate(macro.body, inner)
    scope.traits |= inner.traits
    scope.influences |= inner.influences
    return value
