"""PIVOT and UNPIVOT of a table or a subquery, with BigQuery's names and order of columns."""

import re
from collections.abc import Iterator

from sqlglot import exp

from etlxc.passes.resolve.bigquery.aggregates import aggregate
from etlxc.passes.resolve.bigquery.parsing import name_of
from etlxc.passes.resolve.bigquery.printer import Printer, quoted, require_only
from etlxc.passes.resolve.bigquery.values import UntranslatedError, string
from etlxc.sql.vocabulary import word_set

# These skip a NULL, so a row that belongs to another column can be given to them as one.
_SKIPPING = ("COUNT", "SUM", "AVG", "MIN", "MAX", "ANY_VALUE", "LOGICAL_AND", "LOGICAL_OR")
# All but the first five are sqlglot's own notes on the names of the columns.
_ARGUMENTS = word_set("""
    expressions fields unpivot include_nulls alias columns value_columns_first
    identify_pivot_strings prefixed_pivot_columns pivot_column_naming
""")


def pivoted(printer: Printer, node: exp.Expr, source: str) -> str:
    """`source` is the translation of the node without its PIVOT or UNPIVOT, if it has one."""
    for pivot in node.args.get("pivots") or ():
        require_only(pivot, _ARGUMENTS)
        if len(pivot.fields) != 1:
            raise UntranslatedError("this PIVOT")
        query = (_unpivot if pivot.unpivot else _pivot)(printer, pivot, source)
        source = f"({query}){printer.clause(' AS ', pivot.args.get('alias'))}"
    return source


def _unpivot(printer: Printer, node: exp.Pivot, source: str) -> str:
    [values], [choice] = node.expressions, node.fields
    if isinstance(values, exp.Tuple) or isinstance(choice.this, exp.Tuple):
        raise UntranslatedError("UNPIVOT into several columns")
    columns = []
    for each in choice.expressions:
        column, label = each.unalias(), each.args.get("alias")
        if not isinstance(column, exp.Column) or (label and not label.is_string):
            raise UntranslatedError("UNPIVOT with a label that is not a string")
        columns.append(f"{printer.sql(column.this)} AS {string((label or column).name).sql}")
    value, name = quoted(values.name), quoted(choice.this.name)
    nulls = " INCLUDE NULLS" if node.args.get("include_nulls") else ""
    clause = f"UNPIVOT{nulls} ({value} FOR {name} IN ({', '.join(columns)}))"
    return f"SELECT * EXCLUDE ({value}, {name}), {value}, {name} FROM {source} {clause}"


def _pivot(printer: Printer, node: exp.Pivot, source: str) -> str:
    [choice] = node.fields
    used = [
        column for each in (choice.this, *node.expressions) for column in each.find_all(exp.Column)
    ]
    if any(column.table for column in used):
        raise UntranslatedError("PIVOT with a field or a table's name")
    left_out = ", ".join({column.name.lower(): quoted(column.name) for column in used}.values())
    columns = ", ".join(_columns(printer, node))
    return f"SELECT * EXCLUDE ({left_out}), {columns} FROM {source} GROUP BY ALL"


def _columns(printer: Printer, node: exp.Pivot) -> Iterator[str]:
    [choice] = node.fields
    for item in choice.expressions:
        key = item.this if isinstance(item, exp.PivotAlias) else item
        for each in node.expressions:
            call = each.unalias()
            name = name_of(call).upper() if isinstance(call, exp.Anonymous) else ""
            if name not in _SKIPPING or len(call.expressions) != 1:
                raise UntranslatedError("this aggregate in a PIVOT")
            [argument] = call.expressions
            is_chosen = exp.NullSafeEQ(this=choice.this.copy(), expression=key.copy())
            kept = exp.true() if isinstance(argument, exp.Star) else argument.copy()
            value = aggregate(printer, name, [exp.Case(ifs=[exp.If(this=is_chosen, true=kept)])])
            label = _label(item, has_prefix=bool(each.alias))
            yield f"{value.sql} AS {quoted(f'{each.alias}_{label}' if each.alias else label)}"


def _label(item: exp.Expr, *, has_prefix: bool) -> str:
    if isinstance(item, exp.PivotAlias):
        return item.text("alias")
    if item.is_string and re.fullmatch(r"[A-Za-z_]\w*", item.name, re.ASCII):
        return item.name
    if isinstance(item, exp.Literal) and item.is_int:
        return item.name if has_prefix else f"_{item.name}"
    raise UntranslatedError("this value of a PIVOT without an alias")
