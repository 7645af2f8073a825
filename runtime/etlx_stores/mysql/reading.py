"""Read MySQL and MariaDB exactly.

DuckDB reads a DECIMAL of more than 38 digits as a DOUBLE, and every TINYINT(1) but 0 as true. It
also has the server apply filters, where 'a' may equal 'A' and a FLOAT equals no constant.
"""

from etlx_plan.filling import quote_string
from etlx_stores import casts
from etlx_stores.link import Column, Link, Refused, describe
from etlx_stores.sources import ADDRESS, Reading, Source
from etlx_stores.values import Values, where

# The declared type that may stand behind each of these types of DuckDB's.
_MISREAD = {"BOOLEAN": "tinyint", "DOUBLE": "decimal"}


def exactly(values: Values, link: Link, source: Source) -> Reading | None:
    quote = values.store.quote
    rows = f"{source.native} WHERE {where(source, lambda column: quote(column.name))}"
    types = _measured(values, link, source, rows)
    dates = [column for column in source.used if casts.is_clock(column.type)]
    zero = _with_zero_dates(values, link, source.database, rows, dates)
    types |= dict.fromkeys(zero, "VARCHAR")
    if not types and not source.address:
        return _filtered_by_duckdb(source)
    fetched, converted = [], []
    for column in source.columns:
        name, type = quote(column.name), types.get(column.name, column.type)
        # In a query's result, DuckDB misjudges a DECIMAL's width, and takes some text for blobs.
        is_misread = type.startswith(("DECIMAL", "VARCHAR")) and not column.declared.startswith(
            "time"
        )
        is_text = column.name in types or is_misread
        fetched.append(f"CAST({name} AS CHAR) AS {name}" if is_text else name)
        value = column.quoted
        if column.name in types:
            # Checked, since a streamed result may be newer than the measurement.
            value = values.fitted(column._replace(type="VARCHAR"), Column(column.name, type, type))
        converted.append(f"{value}::{type} AS {column.quoted}")
    if source.address:
        fetched.append(f"{source.address} AS {ADDRESS}")
        converted.append(f"{ADDRESS}::VARCHAR AS {ADDRESS}")
    # Without the lock, a change that another client commits meanwhile would be overwritten.
    query = f"SELECT {', '.join(fetched)} FROM {rows}" + " FOR UPDATE" * bool(source.address)
    # A streamed result takes no memory, but comes through a connection outside the transaction.
    streamed = f"mysql_query({quote_string(source.database)}, {quote_string(query)})"
    native = streamed if source.is_unwritten else values.store.query(source.database, query)
    as_text = tuple(name for name, type in types.items() if type == "VARCHAR")
    return Reading(f"SELECT {', '.join(converted)} FROM {native}", as_text)


def check_query(values: Values, link: Link, database: str, query: str) -> None:
    """Refuse the server's own query if DuckDB would change a value of its result.

    It is not rewritten, since the server ignores the ORDER BY of a subquery.
    """
    store, rows = values.store, f"({query}\n) AS etlx_query"
    for column in describe(link, f"FROM {store.query(database, query)}"):
        if not column.type.startswith(("DOUBLE", "DECIMAL", "BOOLEAN", "DATE", "TIMESTAMP")):
            continue
        name = store.quote(column.name)
        texts = store.query(database, f"SELECT CAST({name} AS CHAR) AS v FROM {rows}")
        changed = "v LIKE '0000-00-00%'"
        if not casts.is_clock(column.type):
            is_flag = column.type == "BOOLEAN"
            changed = (
                "TRY_CAST(v AS INTEGER) NOT IN (0, 1)"
                if is_flag
                else casts.loss("v", "VARCHAR", column.type)
            )
        for (value,) in link.fetch(f"SELECT v FROM {texts} WHERE {changed} LIMIT 1"):
            raise Refused(
                f"DuckDB would change the value {value} of the column {column.name} of this"
                f" mysql_query: write `CAST({name} AS CHAR)` in the query"
            )


def _with_zero_dates(
    values: Values, link: Link, database: str, rows: str, columns: list[Column]
) -> list[str]:
    """The columns that hold 0000-00-00, which DuckDB reads as NULL."""
    if not columns:
        return []
    quote = values.store.quote
    listed = ", ".join(f"min(month({quote(c.name)})) AS {quote(c.name)}" for c in columns)
    [months] = values.store.ask(link, database, f"SELECT {listed} FROM {rows}")
    return [column.name for column, month in zip(columns, months, strict=True) if month == 0]


def _filtered_by_duckdb(source: Source) -> Reading | None:
    """The server narrows the rows down where that is safe, and DuckDB has the last word."""
    if not (columns := [c.quoted for c in source.used if c.type in ("VARCHAR", "FLOAT")]):
        return None
    # DuckDB sends the server no filter on an expression.
    opaque = ", ".join(f"[{name}][1] AS {name}" for name in columns)
    filters = where(source, lambda column: column.quoted)
    return Reading(f"SELECT * REPLACE ({opaque}) FROM {source.sql} WHERE {filters}")


def _measured(values: Values, link: Link, source: Source, rows: str) -> dict[str, str]:
    """The type that holds each column's values, where DuckDB's choice does not."""
    columns = [c for c in source.used if c.declared.startswith(_MISREAD.get(c.type, ()))]
    if not columns:
        return {}
    measures = [each for c in columns for each in _measures(values.store.quote(c.name), c.type)]
    listed = ", ".join(f"{measure} AS m{number}" for number, measure in enumerate(measures))
    [found] = values.store.ask(link, source.database, f"SELECT {listed} FROM {rows}")
    types = {}
    for column, first, second in zip(columns, found[::2], found[1::2], strict=True):
        if first is not None and column.type == "DOUBLE":
            types[column.name] = casts.decimal_for(int(first), int(second))
        elif first is not None and not 0 <= int(first) <= int(second) <= 1:
            types[column.name] = "SMALLINT"
    return types


def _measures(name: str, type: str) -> tuple[str, str]:
    """A flag's least and greatest value; a decimal's most digits before and after the point."""
    if type == "BOOLEAN":
        return f"min({name} + 0)", f"max({name} + 0)"
    fraction = f"substring_index(substring_index(concat({name}, '.'), '.', 2), '.', -1)"
    whole = f"trim(LEADING '0' FROM truncate(max(abs({name})), 0))"
    return f"length({whole})", f"max(length(trim(TRAILING '0' FROM {fraction})))"
