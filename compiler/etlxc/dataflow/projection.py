"""The select list: the names and the lineage of a query's columns."""

from sqlglot import exp

from etlxc.dataflow import stars
from etlxc.dataflow.builder import FrameBuilder
from etlxc.dataflow.context import Risk
from etlxc.dataflow.expressions import evaluate
from etlxc.dataflow.frames import Rest, StarColumns
from etlxc.dataflow.naming import default_name
from etlxc.dataflow.references import reference
from etlxc.dataflow.scope import QueryScope, Trait
from etlxc.dataflow.values import TRANSFORMATION, Field, Value, combine, either, influence, unknown
from etlxc.sql.names import fold_case


class Projection:
    def __init__(self, scope: QueryScope) -> None:
        self.scope = scope
        self.builder = FrameBuilder()
        self.items: list[tuple[exp.Expr, Field]] = []
        # What GROUP BY ALL groups by.
        self.plain: list[Value] = []
        self.plain_items: list[exp.Expr] = []
        # The values of the items that have each trait.
        self.having: dict[Trait, list[Value]] = {}
        # How many columns the stars bring.
        self.starred = 0

    def add(self, item: exp.Expr) -> None:
        scope = self.scope
        node, alias = (item.this, item.alias) if type(item) is exp.Alias else (item, "")
        traits = scope.traits = set()
        result = select_item(node, alias, scope)
        if isinstance(result, Field):
            if marker := scope.context.marker:
                result = marker.item(item, result)
            self.builder.add(result.name, result.value)
            self.items.append((item, result))
            values = [result.value]
            if alias:
                scope.aliases[fold_case(alias)] = result.value
        else:
            values = [value for run in result for value in self._add_run(run)]
        for trait in traits:
            self.having.setdefault(trait, []).extend(values)
        if "aggregate" in traits or "window" in traits:
            scope.aggregate_aliases.add(fold_case(alias))
        else:
            self.plain += values
        if "aggregate" not in traits:
            self.plain_items.append(item)

    def _add_run(self, run: StarColumns) -> list[Value]:
        if rest := run.rest:
            # Of two columns with one name, the first keeps it.
            text = "has a `*` that may bring a column of the same name"
            ahead = (key for key in self.builder.columns if key not in rest.excluded)
            self.scope.context.risks.extend(Risk("unsure", text, key) for key in ahead)
        self.builder.add_run(run)
        self.starred += len(run.fields)
        return run.values()


def select_item(node: exp.Expr, alias: str, scope: QueryScope) -> Field | list[StarColumns]:
    while type(node) is exp.Paren:
        node = node.this
    if stars.is_star(node) or type(node) is exp.Columns:
        runs = stars.expand(node, scope, evaluate)
        return [_aliased(run, alias, node) for run in runs] if alias else runs
    if type(node) is exp.Column:
        field = reference(node, scope)
        return Field(alias, field.value) if alias else field
    if type(node) is exp.PositionalColumn:
        field = stars.positional(node, scope)
        return Field(alias or field.name, field.value)
    if type(node) is exp.Explode and (members := _unnested(node, alias, scope)):
        return [members]
    scope.columns_node = None
    value = evaluate(node, scope)
    if scope.columns_node is not None:
        return _for_each_column(node, alias, scope.columns_node, scope)
    return Field(alias or default_name(node), value)


def _unnested(node: exp.Expr, alias: str, scope: QueryScope) -> StarColumns | None:
    """UNNEST makes one column of a list, but a column of each member of a struct."""
    value = evaluate(node.this, scope)
    if value.members is not None and not node.expressions:
        return stars.members_of(value)
    if value.is_list and not node.expressions:
        return None
    scope.traits.add("spread")
    influence(scope.influences, [value], "join")
    element = combine([value], TRANSFORMATION)
    unsure = unknown("`unnest` ignores the alias if its argument is a struct", ())
    named = [Field(alias, either([element, unsure]))] if alias else []
    return StarColumns(named, Rest(value=element))


def _for_each_column(
    node: exp.Expr, alias: str, columns: exp.Expr, scope: QueryScope
) -> list[StarColumns]:
    """An expression around COLUMNS is repeated for each column, and takes the column's name."""
    runs = []
    for run in stars.expand(columns, scope, evaluate):
        fields = []
        for field in run.fields:
            scope.each_column = field.value
            fields.append(Field(field.name, evaluate(node, scope)))
        scope.each_column = None
        # The expression may not take a new column's type.
        scope.context.risks.append(Risk("differs", "picks its columns by a pattern", len(fields)))
        rest = run.rest and Rest(value=run.rest.unlisted())
        runs.append(_aliased(StarColumns(fields, rest, run.placed), alias, columns))
    return runs


def _aliased(run: StarColumns, alias: str, star: exp.Expr) -> StarColumns:
    selector = star.this if type(star) is exp.Columns else stars.regex_of(star) or star
    fields = [Field(stars.name_after(f.name, alias, selector), f.value) for f in run.fields]
    return StarColumns(fields, run.rest and Rest(value=run.rest.unlisted()), run.placed)
