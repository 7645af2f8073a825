"""Read SQLite and PostgreSQL without changing a value.

DuckDB gives a column one type, by its declaration. So it reads a `numeric` as a DOUBLE, a column of
no type as a BLOB, and a DATETIME without its offset. Where a table holds a value that this would
change, a TEMP view of the same name has the database give it in a type that holds it.
"""

from contextlib import nullcontext

from msgspec.structs import replace

from etlx_exec.delivery.failures import Refused
from etlx_exec.delivery.foreign_tables import (
    ForeignColumn,
    ForeignTable,
    fetch,
    foreign_table,
    parts_of,
    select_all,
)
from etlx_exec.engine.context import DeliveryContext
from etlx_plan.delivery import ReadExactly, TableName
from etlx_plan.filling import quote_identifier

_DECIMAL_DIGITS = 38
# The sorts of SQLite value that each type holds, narrowest first.
_NUMBERS = {
    "BIGINT": {"integer", "long"},
    "DOUBLE": {"integer", "real"},
    "BLOB": {"blob"},
}
_MOMENTS = {
    "DATE": {"text", "integer", "real"},
    "TIMESTAMP": {"text", "integer", "real", "clock"},
    "TIMESTAMP WITH TIME ZONE": {"text", "clock", "offset"},
}


def read_exactly(operation: ReadExactly, context: DeliveryContext) -> None:
    tables = {name: foreign_table(name, context) for name in operation.tables}
    # The types are chosen by the values, so a server must show the same values twice.
    on_server = any(table and table.kind == "postgres" for table in tables.values())
    with context.transaction() if on_server else nullcontext():
        queries = {name: _exact_query(table, context) for name, table in tables.items()}
        _read_through(queries, operation, context)


def _read_through(
    queries: dict[TableName, str], operation: ReadExactly, context: DeliveryContext
) -> None:
    if not any(queries.values()):
        context.run([operation.statement])
        return
    views = {
        quote_identifier(".".join(parts_of(name, context))): query or select_all(name, context)
        for name, query in queries.items()
        if query or name.schema
    }
    for view, query in views.items():
        fetch(f"CREATE OR REPLACE TEMP VIEW {view} AS {query}", context)
    statement = operation.statement
    context.run([replace(statement, sql=operation.through_views or statement.sql)])
    for view in views:
        fetch(f"DROP VIEW IF EXISTS temp.{view}", context)


def _exact_query(table: ForeignTable | None, context: DeliveryContext) -> str:
    """Nothing, if DuckDB reads the table as it is."""
    if table is None:
        return ""
    if table.kind == "sqlite":
        types = _sqlite_types(table, context)
        return _sqlite_query(table, types) if types else ""
    types = _postgres_types(table, context)
    return _postgres_query(table, types) if types else ""


def _postgres_types(table: ForeignTable, context: DeliveryContext) -> dict[str, str]:
    """A better type for each column that needs one."""
    types = {}
    for column in (each for each in table.columns if each.is_loose_number):
        if column.type.endswith("[]"):
            types[column.name] = "VARCHAR[]"
            continue
        value = column.quoted
        measures = (
            f"SELECT max(length(trunc(abs({value}))::text)) AS whole, max(scale({value})) AS scale,"
            f" count({value}) - count(scale({value})) AS not_finite FROM {table.name}"
        )
        [(whole, scale, not_finite)] = fetch(f"FROM {table.native(measures)}", context)
        if whole is not None:
            fits = not not_finite and whole + scale <= _DECIMAL_DIGITS
            types[column.name] = f"DECIMAL({_DECIMAL_DIGITS}, {scale})" if fits else "VARCHAR"
    return types


def _postgres_query(table: ForeignTable, types: dict[str, str]) -> str:
    fetched = (
        f"{c.quoted}::{types[c.name]}" if c.name in types else c.quoted for c in table.columns
    )
    return "FROM " + table.native(f"SELECT {', '.join(fetched)} FROM {table.name}")


def _sqlite_types(table: ForeignTable, context: DeliveryContext) -> dict[str, str]:
    """A better type for each column that needs one."""
    if not (loose := [column for column in table.columns if column.type in _NUMBERS | _MOMENTS]):
        return {}
    sorts = ", ".join(f"group_concat(DISTINCT {_sort_of(c)}) AS {c.quoted}" for c in loose)
    [found] = fetch("FROM " + table.native(f"SELECT {sorts} FROM {table.name}"), context)
    types = {}
    for column, listed in zip(loose, found, strict=True):
        held = set((listed or "null").split(",")) - {"null"}
        family = _MOMENTS if column.type in _MOMENTS else _NUMBERS
        if not held <= family[column.type]:
            if "blob" in held and len(held) > 1:
                raise Refused(f"the column {column.name} mixes blobs with other values")
            types[column.name] = next((type for type in family if held <= family[type]), "VARCHAR")
    return types


def _sort_of(column: ForeignColumn) -> str:
    value = column.quoted
    if column.type in _MOMENTS:
        return (
            f"CASE WHEN typeof({value}) <> 'text' OR length({value}) <= 10 THEN typeof({value})"
            f" WHEN substr({value}, 12) GLOB '*[-+]*[1-9]*' THEN 'offset'"
            f" WHEN substr({value}, 12) GLOB '*[1-9]*' THEN 'clock' ELSE 'text' END"
        )
    is_long = f"typeof({value}) = 'integer' AND {value} NOT BETWEEN {-(2**53)} AND {2**53}"
    return f"CASE WHEN {is_long} THEN 'long' ELSE typeof({value}) END"


def _sqlite_query(table: ForeignTable, types: dict[str, str]) -> str:
    fetched, casts = [], []
    for column in table.columns:
        there, back = _as_text(column.quoted, types.get(column.name, column.type))
        fetched.append(f"{there} AS {column.quoted}")
        casts.append(f"{back} AS {column.quoted}")
    source = table.native(f"SELECT {', '.join(fetched)} FROM {table.name}")
    return f"SELECT {', '.join(casts)} FROM {source}"


def _as_text(value: str, type: str) -> tuple[str, str]:
    """SQLite's SQL that makes text of a value, and DuckDB's that makes a value of it again."""
    if type == "BLOB":
        return f"iif({value} IS NULL, NULL, hex({value}))", f"unhex({value})"
    if type in _MOMENTS:  # as DuckDB has it, a number is Unix time
        moment = f"strftime('%Y-%m-%d %H:%M:%f', {value}, 'unixepoch')"
        there = f"iif(typeof({value}) = 'text', {value}, {moment})"
        return there, f"{value}::{type}"
    # Unasked, SQLite prints 15 digits of a real. The first mail says which values were reals.
    there = f"iif(typeof({value}) = 'real', printf('r%!.20e', {value}), 't' || {value})"
    text = f"if({value}[1] = 'r', {value}[2:]::DOUBLE::VARCHAR, {value}[2:])"
    return there, f"{text}::{type}"
