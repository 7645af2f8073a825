"""Read PostgreSQL's `numeric` and timestamps exactly.

DuckDB reads an unconstrained or wide one as a DOUBLE, NaN as 0, and a negative scale as nonsense.
The server is asked how many digits the values have, and then sends them in a type that holds them.
A timestamp past DuckDB's last would wrap round, so its column comes as text.
"""

from etlx_stores import casts
from etlx_stores.link import Column, Link
from etlx_stores.sources import ADDRESS, Reading, Source
from etlx_stores.values import Values, where

_ON_SERVER = {"DOUBLE": "float8", "VARCHAR": "text"}
# The last that DuckDB holds. PostgreSQL's go on for 29 years.
_LAST_TIMESTAMP = "'294247-01-10 04:00:54.775806+00'"


def is_decimal(column: Column) -> bool:
    """DuckDB has a DECIMAL that holds every finite value of the column."""
    size = casts.decimal_size(column.type)
    return size is not None and size[1] <= size[0]


def exactly(values: Values, link: Link, source: Source) -> Reading | None:
    rows = f"{source.native} WHERE {where(source, _compared)}"
    doubtful = _loose(values, link, source) + _with_nan(values, link, source, rows)
    types = _measured(values, link, source.database, rows, doubtful) if doubtful else {}
    types |= dict.fromkeys(_too_late(values, link, source, rows), "VARCHAR")
    if not types and not source.address:
        return None
    fetched, converted = zip(*(_fetched(c, types.get(c.name)) for c in source.columns), strict=True)
    if source.address:
        fetched, converted = (*fetched, f"{source.address} AS {ADDRESS}"), (*converted, ADDRESS)
    native = values.store.query(source.database, f"SELECT {', '.join(fetched)} FROM {rows}")
    as_text = tuple(name for name, type in types.items() if type == "VARCHAR")
    return Reading(f"SELECT {', '.join(converted)} FROM {native}", as_text)


def _compared(column: Column) -> str:
    return column.quoted + "::text" * (column.type == "VARCHAR")


def _loose(values: Values, link: Link, source: Source) -> list[Column]:
    """The `numeric` columns that DuckDB has no type for."""
    candidates = [
        column
        for column in source.used
        if column.type.startswith(("DOUBLE", "DECIMAL")) and not is_decimal(column)
    ]
    if not candidates:
        return []
    # COALESCE gives the type under a domain.
    types = ", ".join(
        f"pg_typeof(coalesce({c.quoted}, NULL))::text AS {c.quoted}" for c in candidates
    )
    one_null_row = f"(SELECT) AS etlx_one LEFT JOIN {source.native} ON false"
    [found] = values.store.ask(link, source.database, f"SELECT {types} FROM {one_null_row}")
    return [c for c, type in zip(candidates, found, strict=True) if type.startswith("numeric")]


def _with_nan(values: Values, link: Link, source: Source, rows: str) -> list[Column]:
    """The constrained `numeric` columns, if any of them holds a NaN."""
    if not (decimals := [column for column in source.used if is_decimal(column)]):
        return []
    tests = " OR ".join(
        f"'NaN' = ANY ({c.quoted})" if casts.brackets(c.type) else f"'NaN' = {c.quoted}"
        for c in decimals
    )
    found = values.store.ask(link, source.database, f"SELECT 1 FROM {rows} AND ({tests}) LIMIT 1")
    return decimals if found else []


def _too_late(values: Values, link: Link, source: Source, rows: str) -> list[str]:
    """The names of the columns that hold a timestamp past DuckDB's last."""
    late = f"{{}} > {_LAST_TIMESTAMP} AND isfinite({{}})"
    tests = {
        c.name: f"EXISTS (SELECT FROM unnest({c.quoted}) AS e WHERE {late.replace('{}', 'e')})"
        if casts.brackets(c.type)
        else late.replace("{}", c.quoted)
        for c in source.used
        if c.type.startswith("TIMESTAMP")
    }

    def is_met(test: str) -> bool:
        query = f"SELECT 1 FROM {rows} AND ({test}) LIMIT 1"
        return bool(values.store.ask(link, source.database, query))

    if not (tests and is_met(" OR ".join(tests.values()))):
        return []
    return [name for name, test in tests.items() if is_met(test)]


def _measured(
    values: Values, link: Link, database: str, rows: str, columns: list[Column]
) -> dict[str, str]:
    """The type that holds each column's values, where DuckDB's choice does not."""
    measures = [measure for column in columns for measure in _measures(column)]
    listed = ", ".join(f"{measure} AS m{number}" for number, measure in enumerate(measures))
    [found] = values.store.ask(link, database, f"SELECT {listed} FROM {rows}")
    types = {}
    for number, column in enumerate(columns):
        whole, scale, not_finite = (int(each or 0) for each in found[3 * number : 3 * number + 3])
        if not_finite:
            types[column.name] = "VARCHAR"
        elif not is_decimal(column):
            has_values = found[3 * number] is not None
            types[column.name] = casts.decimal_for(whole, scale) if has_values else "DOUBLE"
    return types


def _measures(column: Column) -> list[str]:
    """The most digits before and after the point, and whether there is a NaN or an infinity."""

    def greatest(measure: str) -> str:
        if casts.brackets(column.type):
            each = f"unnest({column.quoted}) AS etlx_each"
            return f"max((SELECT max({measure.replace('{}', 'etlx_each')}) FROM {each}))"
        return f"max({measure.replace('{}', column.quoted)})"

    # Only a finite number has a scale.
    largest = greatest("CASE WHEN scale({}) IS NOT NULL THEN abs({}) END")
    return [
        f"length(ltrim(trunc({largest})::text, '0'))",
        greatest("scale({})"),
        greatest("({} IS NOT NULL AND scale({}) IS NULL)::int"),
    ]


def _fetched(column: Column, type: str | None) -> tuple[str, str]:
    """The server's SQL for a column, and DuckDB's that gives it the type of a table scan."""
    name, brackets = column.quoted, casts.brackets(column.type)
    there = f"{name}::{_ON_SERVER.get(type, type)}{brackets}" if type else name
    wanted = type + brackets if type else column.type
    # For a query's result, DuckDB knows no composite type and no array of several dimensions.
    is_point = wanted == "STRUCT(x DOUBLE, y DOUBLE)"
    if wanted.endswith("[][]") or (wanted.startswith("STRUCT") and not is_point):
        return f"to_json({there})::text AS {name}", f"{name}::JSON::{wanted} AS {name}"
    is_text = is_point or "ENUM" in wanted
    return f"{there} AS {name}", f"{name}::{wanted} AS {name}" if is_text else name
