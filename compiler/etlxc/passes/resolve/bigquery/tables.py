"""Rules for what stands in FROM: tables, subqueries, UNNEST and joins."""

from typing import Any

from sqlglot import exp

from etlx_plan.filling import quote_identifier
from etlxc.passes.resolve.bigquery import guards
from etlxc.passes.resolve.bigquery.calls import stored_call
from etlxc.passes.resolve.bigquery.parsing import name_of
from etlxc.passes.resolve.bigquery.pivots import pivoted
from etlxc.passes.resolve.bigquery.printer import Printer, mark, rule
from etlxc.passes.resolve.bigquery.pseudo_columns import without_unread
from etlxc.passes.resolve.bigquery.scopes import (
    name_in_query,
    sources_of,
    stands_alone,
    table_names,
)
from etlxc.passes.resolve.bigquery.values import UntranslatedError, Value, wrapper
from etlxc.sql.translation import TABLE

_PATH = frozenset({"this", "db", "catalog", "alias"})


@rule("this db catalog alias joins pivots", exp.Table)
def _table(printer: Printer, node: exp.Table) -> str:
    if _is_array(node):
        raise UntranslatedError("this use of an array as a table")
    alias = printer.clause(" AS ", node.args.get("alias"))
    if isinstance(node.this, exp.Anonymous):
        source = stored_call(printer, [each for each in (node.catalog, node.db) if each], node.this)
        source += alias
    else:
        source = without_unread(printer, node, table_name(printer, node) + alias)
    return pivoted(printer, node, source) + joins_of(printer, node)


def unnest_paths(nodes: list[exp.Expr]) -> None:
    """Turn `FROM t, t.items` into `FROM t, UNNEST(t.items) AS items`."""
    for node in [each for each in nodes if type(each) is exp.Table]:
        if _is_array(node) and _PATH.issuperset(key for key, it in node.args.items() if it):
            parts: list[Any] = node.parts
            name = node.args["alias"].this if node.alias else parts[-1].copy()
            path = exp.column(*parts[3::-1], fields=parts[4:])
            node.replace(exp.Unnest(expressions=[path], alias=exp.TableAlias(columns=[name])))


def _is_array(node: exp.Table) -> bool:
    """In `t.items`, `t` may be an earlier table of the query, or one of an enclosing query."""
    if node.meta.get("quoted_table") or not node.db or isinstance(node.this, exp.Func):
        return False
    query, first = node.parent_select, node.parts[0].name.lower()
    if isinstance(join := node.parent, exp.Join) and query and join.parent is query:
        earlier = [query.args["from_"], *query.args["joins"][: join.index]]
        if any(first == _own_name(each.this).lower() for each in earlier):
            return True
    while query and not stands_alone(query) and (query := query.parent_select):
        if any(first == _own_name(each).lower() for each in sources_of(query)):
            return True
    return False


def _own_name(table: exp.Expr) -> str:
    """Its alias, or that of the element of an UNNEST."""
    return name_in_query(table) or "".join(table.alias_column_names)


def is_table(query: exp.Expr) -> bool:
    """Whether it gives a table, and not a subquery's value or an array's elements."""
    around = query.parent
    while isinstance(around, exp.SetOperation):
        around = around.parent
    return stands_alone(query) or not isinstance(around, exp.Array | exp.Subquery)


def packs_struct(node: exp.Expr | None) -> bool:
    """Whether it is a SELECT AS STRUCT whose fields can go straight into a struct."""
    if not isinstance(node, exp.Select) or node.args.get("kind") != "STRUCT":
        return False
    return not (node.is_star or node.args.get("group") or is_table(node))


def joins_of(printer: Printer, node: exp.Expr) -> str:
    return "".join([f"\n{printer.sql(join)}" for join in node.args.get("joins") or ()])


def table_name(printer: Printer, node: exp.Table) -> str:
    parts = node.parts
    if not isinstance(node.this, exp.Identifier):
        prefix = f"{node.db.upper()}." if node.db else ""
        raise UntranslatedError(prefix + printer.describe(node.this))
    written = printer.written(node.this)
    if written.startswith("'"):
        return TABLE + mark(node.this, node.this) + written  # what `ref()` gives for a file
    names = [name_of(part) for part in parts]
    if any("INFORMATION_SCHEMA" in name.upper() or name == "__TABLES__" for name in names):
        raise UntranslatedError("BigQuery's own metadata")
    local = printer.locate(names) if len(names) > 1 else names
    name = ".".join([quote_identifier(name) for name in local if name])
    return TABLE + mark(parts[0], parts[-1]) + name


@rule("this", exp.TableAlias, exp.From, exp.Where, exp.Having, exp.Qualify)
def _only_child(printer: Printer, node: exp.Expr) -> str:
    is_condition = isinstance(node, exp.Where | exp.Having | exp.Qualify)
    return printer.value(node.this).sql if is_condition else printer.sql(node.this)


@rule("this on using side kind", exp.Join)
def _join(printer: Printer, node: exp.Join) -> str:
    if node.kind not in ("", "CROSS", "INNER", "OUTER"):
        raise UntranslatedError(f"{node.kind} JOIN")
    join = " ".join(filter(None, (node.side, node.kind, "JOIN")))
    if using := node.args.get("using"):
        return (
            f"{join} {_with_guarded_keys(printer, node.this, using)} USING ({printer.each(using)})"
        )
    join += f" {printer.sql(node.this)}"
    if node.kind == "CROSS":
        return join
    return f"{join} ON {printer.value(node.args.get('on') or exp.true()).sql}"


def _with_guarded_keys(printer: Printer, table: exp.Expr, keys: list[exp.Expr]) -> str:
    if table.args.get("joins") or (
        isinstance(table, exp.Subquery) and isinstance(table.unnest(), exp.Table)
    ):
        raise UntranslatedError("USING after a join in brackets")
    sql, name = printer.sql(table), _own_name(table)
    names = [quote_identifier(name_of(key)) for key in keys]
    columns = ", ".join([f"{guards.equated(Value(each)).sql} AS {each}" for each in names])
    alias = f" AS {quote_identifier(name)}" if name else ""
    return wrapper(f"(SELECT * REPLACE ({columns}) FROM ") + sql + wrapper(f"){alias}")


@rule("expressions alias offset explode_array", exp.Unnest)
def _unnest(printer: Printer, node: exp.Unnest) -> str:
    """As in BigQuery, the element has its alias, and each field of a struct is a column too."""
    alias, offset = node.args.get("alias"), node.args.get("offset")
    name = alias.columns[0] if alias and alias.columns else None
    elements = printer.elements
    printer.elements = elements - {name.name.lower()} if name else elements
    array = printer.value(node.expressions[0]).sql
    printer.elements = elements
    own = {each.name.lower() for each in (name, offset) if each}
    source = ""
    if any(c.parts[0].name.lower() in own for c in node.expressions[0].find_all(exp.Column)):
        # In `UNNEST(items) AS items`, DuckDB would take the array's name for the alias.
        array, source = "_array", f" FROM (SELECT {array} AS _array)"
    select = node.parent_select
    has_star = select and any(isinstance(each, exp.Star) for each in select.expressions)
    fields = f"unnest({array}, max_depth := 2)"
    if name and select and not has_star:
        columns = [f"unnest({array}) AS {printer.sql(name)}"]
        columns += [fields] if _may_name_fields(select, own) else []
    else:
        # DuckDB uses this alias only if the element is no struct.
        columns = [f"{fields} AS {printer.sql(name) if name else 'f0_'}"]
    if offset:
        columns.append(f"generate_subscripts({array}, 1) - 1 AS {printer.sql(offset)}")
    if name and select and has_star and _is_tested_for_null(select, name.name.lower()):
        raise UntranslatedError("SELECT * with a NULL test of an element of UNNEST")
    is_named = has_star or (name and name.name.lower() in printer.elements)
    table = f"(SELECT {', '.join(columns)}{source})"
    return table + printer.clause(" AS ", name if is_named else None)


def hiding_elements(select: exp.Select) -> set[str]:
    """After `UNNEST(items) AS items`, BigQuery means the element by that name, not the array."""
    if not select.args.get("joins") or any(isinstance(e, exp.Star) for e in select.expressions):
        return set()
    arrays = (join.this for join in select.args["joins"] if isinstance(join.this, exp.Unnest))
    named = (({*map(str.lower, e.alias_column_names)}, e.expressions[0].name) for e in arrays)
    return {name.lower() for aliases, name in named if name.lower() in aliases}


def _may_name_fields(select: exp.Select, known: set[str]) -> bool:
    if any(join.args.get("using") for join in select.args.get("joins") or ()):
        return True
    known = known | table_names(select)
    return any(c.parts[0].name.lower() not in known for c in select.find_all(exp.Column))


def _is_tested_for_null(select: exp.Select, name: str) -> bool:
    tested = (each.this for each in select.find_all(exp.Is))
    return any(isinstance(c, exp.Column) and not c.table and c.name.lower() == name for c in tested)
