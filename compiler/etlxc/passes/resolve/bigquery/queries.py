"""Rules for queries."""

from sqlglot import exp

from etlx_plan.filling import quote_identifier
from etlxc.passes.resolve.bigquery import numbers, pseudo_columns
from etlxc.passes.resolve.bigquery.calls import has_aggregate, is_aggregate
from etlxc.passes.resolve.bigquery.expressions import column_name, implicit_name, struct_of
from etlxc.passes.resolve.bigquery.ordering import AROUND, closing, not_a_position
from etlxc.passes.resolve.bigquery.pivots import pivoted
from etlxc.passes.resolve.bigquery.printer import Printer, identifier, require_only, rule
from etlxc.passes.resolve.bigquery.scopes import no_such_columns, only_rows, row_names, stands_alone
from etlxc.passes.resolve.bigquery.tables import hiding_elements, is_table, joins_of, packs_struct
from etlxc.passes.resolve.bigquery.values import INT64, UntranslatedError, Value

_GROUPINGS: dict[type[exp.Expr], str] = {
    exp.Rollup: "ROLLUP",
    exp.Cube: "CUBE",
    exp.GroupingSets: "GROUPING SETS",
}


@rule(
    f"{AROUND} kind distinct expressions from_ joins where group having qualify windows",
    exp.Select,
)
def _select(printer: Printer, node: exp.Select) -> str:
    args = node.args
    opening = printer.clause("", args.get("with_"))
    outer, printer.variables = printer.variables, {}
    outer_names, printer.bare_names = printer.bare_names, set()
    elements, printer.elements = printer.elements, hiding_elements(node)
    with printer.seeing({}):
        names = [implicit_name(each) for each in node.expressions]
        values = [printer.value(each.unalias()) for each in node.expressions]
        node.meta["items"] = values
        source = printer.clause("\nFROM ", args.get("from_"))
        source += joins_of(printer, node)
        rest = printer.clause("\nWHERE ", args.get("where"))
        windows = f"\nWINDOW {printer.each(args['windows'])}" if args.get("windows") else ""
    # After WHERE, BigQuery prefers an alias to a column, and DuckDB a column to an alias.
    aliases = {name.lower(): value for name, value in zip(names, values, strict=True) if name}
    aliases |= node.meta.get("replaced", {})
    with printer.seeing(aliases):
        rest += printer.clause("\nGROUP BY ", args.get("group"))
        rest += _having(printer, node) + windows
        rest += printer.clause("\nQUALIFY ", args.get("qualify"))
        before, after = closing(printer, node)
    printer.elements = elements
    rows = printer.bare_names and printer.bare_names & row_names(printer, node)
    source += no_such_columns(printer.variables) + only_rows(rows) if source else ""
    # An enclosing query's columns are in scope, unless this one is a table of its own.
    if not stands_alone(node):
        outer |= printer.variables
        outer_names |= printer.bare_names - rows
    printer.variables, printer.bare_names = outer, outer_names

    if distinct := args.get("distinct"):
        require_only(distinct, set())
    select = f"{opening}{before}SELECT{' DISTINCT' if distinct else ''}\n  "
    rest += after
    if packs_struct(node):
        return select + struct_of(names, values) + source + rest
    query = select + _columns(printer, node, names, values) + source + rest
    # As a table, a query of structs has their fields as its columns.
    if args.get("kind") == "STRUCT" and is_table(node):
        return query
    if args.get("kind") == "STRUCT" and not args.get("order"):
        return f"SELECT _row FROM ({query}) AS _row"
    if args.get("kind"):
        raise UntranslatedError(f"this SELECT AS {args['kind']}")
    return query


def _having(printer: Printer, node: exp.Select) -> str:
    """In HAVING, DuckDB would take the `x` of `x + 1 AS x` for the alias once more."""
    if not (having := node.args.get("having")):
        return ""
    named = {implicit_name(each).lower(): each.unalias() for each in node.expressions}
    hiding = {name for name, each in named.items() if column_name(each) != name} - {""}
    aliases = dict(printer.aliases)
    for name in sorted(hiding & {*map(column_name, having.find_all(exp.Column))}):
        outside = named[name].walk(prune=is_aggregate)
        if hiding.isdisjoint(column_name(n) for n in outside if not n.args.get("table")):
            continue
        group = node.args.get("group")
        if has_aggregate(named[name]) or (group and group.find(*_GROUPINGS)):
            raise UntranslatedError("HAVING on an alias that uses a column with an alias's name")
        aliases[name] = Value(f"first({aliases[name].sql})", aliases[name].type)
    with printer.seeing(aliases):
        return printer.clause("\nHAVING ", having)


def _columns(printer: Printer, node: exp.Select, names: list[str], values: list[Value]) -> str:
    columns = []
    for each, name, value in zip(node.expressions, names, values, strict=True):
        sql = numbers.widened(value).sql
        if isinstance(each, exp.Alias):
            sql += f" AS {identifier(printer, each.args['alias'])}"
        elif name and (isinstance(each, exp.Dot) or "getvariable(" in sql):
            sql += f" AS {quote_identifier(name)}"
        columns.append(sql)
    return ",\n  ".join(columns)


@rule("except_ replace", exp.Star)
def _star(printer: Printer, node: exp.Star) -> str:
    left_out = [column.name for column in node.args.get("except_") or ()]
    left_out += pseudo_columns.left_out_of(printer, node)
    new = {each.alias: printer.value(each.this) for each in node.args.get("replace") or ()}
    replaced = {name.lower(): f"{it.sql} AS {quote_identifier(name)}" for name, it in new.items()}
    if new and (select := node.parent_select):
        # Later clauses see these as they see aliases.
        select.meta.setdefault("replaced", {}).update({k.lower(): it for k, it in new.items()})
    # BigQuery puts the columns of USING first.
    joins = node.parent.args.get("joins") or () if isinstance(node.parent, exp.Select) else ()
    keys = {
        key.name.lower(): key.name for j in reversed(joins) for key in j.args.get("using") or ()
    }
    first = [name for key, name in keys.items() if key not in map(str.lower, left_out)]
    columns = [replaced.pop(name.lower(), quote_identifier(name)) for name in first]
    star = (
        f"* EXCLUDE ({', '.join(map(quote_identifier, left_out + first))})"
        if left_out or first
        else "*"
    )
    star += f" REPLACE ({', '.join(replaced.values())})" if replaced else ""
    return ", ".join([*columns, star])


@rule("expressions all", exp.Group, exp.Rollup, exp.Cube, exp.GroupingSets)
def _group(printer: Printer, node: exp.Expr) -> str:
    if node.args.get("all"):
        return "ALL"
    keys = ", ".join([_group_key(printer, each) for each in node.expressions])
    return f"{_GROUPINGS[type(node)]} ({keys})" if type(node) in _GROUPINGS else keys


@rule("expressions", exp.Grouping)
def _grouping(printer: Printer, node: exp.Grouping) -> Value:
    if len(node.expressions) != 1:
        raise UntranslatedError("this form of GROUPING")
    return Value(f"grouping({printer.value(node.expressions[0]).sql})", INT64)


def _group_key(printer: Printer, node: exp.Expr) -> str:
    if isinstance(node, exp.Tuple):
        return f"({', '.join(_group_key(printer, each) for each in node.expressions)})"
    if isinstance(node, exp.Paren):
        return _group_key(printer, node.this)
    if isinstance(node, exp.Column):
        return not_a_position(printer.value(node)).sql
    # Only a bare name can be an alias here.
    is_set = type(node) in _GROUPINGS
    with printer.seeing(printer.aliases if is_set else {}):
        return printer.value(node).sql


@rule("expressions recursive", exp.With)
def _with(printer: Printer, node: exp.With) -> str:
    recursive = " RECURSIVE" if node.args.get("recursive") else ""
    return f"WITH{recursive} {printer.each(node.expressions)}\n"


@rule("this alias", exp.CTE)
def _named_query(printer: Printer, node: exp.CTE) -> str:
    return f"{printer.sql(node.args['alias'])} AS (\n{printer.sql(node.this)}\n)"


@rule(f"{AROUND} this alias joins pivots", exp.Subquery)
def _subquery(printer: Printer, node: exp.Subquery) -> str:
    opening, query = printer.clause("", node.args.get("with_")), printer.sql(node.this)
    alias = printer.clause(" AS ", node.args.get("alias"))
    before, after = closing(printer, node)
    return (
        opening
        + before
        + pivoted(printer, node, f"({query}){alias}")
        + joins_of(printer, node)
        + after
    )
