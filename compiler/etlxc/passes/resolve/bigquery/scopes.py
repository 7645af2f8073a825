"""The tables of a query, and the names that BigQuery and DuckDB look up in another order."""

from collections.abc import Iterable

from sqlglot import exp

from etlxc.passes.resolve.bigquery.printer import Printer, quoted
from etlxc.passes.resolve.bigquery.values import wrapper


def sources_of(select: exp.Expr | None) -> list[exp.Expr]:
    clauses = [select.args.get("from_"), *(select.args.get("joins") or ())] if select else []
    return [each.this for each in clauses if each]


def name_in_query(table: exp.Expr) -> str:
    pivots = table.args.get("pivots")
    return pivots[-1].alias if pivots else table.alias_or_name


def table_names(select: exp.Expr | None) -> set[str]:
    return {name_in_query(each).lower() for each in sources_of(select)}


def stands_alone(query: exp.Expr) -> bool:
    """Whether it is a CTE or a subquery in FROM, which do not see their own query's tables."""
    around = query.parent
    while isinstance(around, exp.Subquery | exp.SetOperation):
        query, around = around, around.parent
    return isinstance(around, exp.CTE | exp.From | exp.Join) and query.arg_key == "this"


def row_names(printer: Printer, select: exp.Select) -> set[str]:
    """The names that stand for a table's whole row. A path in one pair of backticks gives none."""
    return {
        name_in_query(each).lower()
        for each in sources_of(select)
        if not isinstance(each, exp.Unnest)
        and (each.alias or each.args.get("pivots") or "." not in printer.written(each.this))
    }


def no_such_columns(names: Iterable[str], alias: str = "script_variables") -> str:
    """A join that changes no row, and is ambiguous if a column has one of the names.

    BigQuery prefers a column to a variable, where the translation has used the variable.
    """
    if not (names := [*map(quoted, names)]):
        return ""
    columns = ", ".join(f"NULL AS {name}" for name in names)
    condition = " AND ".join(f"{name} IS NULL" for name in names)
    return f"\nSEMI JOIN (SELECT {columns}) AS {alias} ON {condition}"


def only_rows(names: set[str]) -> str:
    """BigQuery prefers a table's row to a column of the same name, and DuckDB the column."""
    return wrapper(no_such_columns(sorted(names), "table_aliases")) if names else ""
