"""Read SQLite exactly.

A SQLite column can hold values of any type, and DuckDB gives it one type by its declaration. So it
reads a NUMERIC as a DOUBLE, a column of no type as a BLOB, and a DATE without its time. If that
would change a value, SQLite sends the table as text, and DuckDB parses it to types that hold it.
"""

from etlx_plan.filling import quote_string
from etlx_stores import casts
from etlx_stores.link import Column, Link, describe
from etlx_stores.sources import ADDRESS, Reading, Source
from etlx_stores.values import Values

# The sorts of value that each type holds, narrowest first. `_sort_of` names the sorts.
_NUMBERS = {"BIGINT": {"integer", "long"}, "DOUBLE": {"integer", "real"}, "BLOB": {"blob"}}
_MOMENTS = {
    "DATE": {"day"},
    "TIMESTAMP": {"day", "integer", "real", "clock"},
    "TIMESTAMP_NS": {"day", "integer", "real", "clock", "nanoseconds"},
    casts.TIMESTAMPTZ: {"day", "integer", "real", "clock", "offset"},
}
_HOLDS = _NUMBERS | _MOMENTS
# As seconds, these fall in 1970 or after 9999. They are likelier Julian days, dates such as
# 20240131, or milliseconds, so the author must say which.
_NO_UNIX_TIME = "({0} BETWEEN 1000000 AND 30000000 OR {0} > 253402300799)"


def exactly(values: Values, link: Link, source: Source) -> Reading | None:
    if source.first_rows is not None:
        # Checking the whole table would cost more than sending these rows as text.
        first = f"(SELECT * FROM {source.native} NOT INDEXED LIMIT {source.first_rows})"
        source = source._replace(native=first)
    elif not _has_misfit(values, link, source):
        with_address = f"SELECT *, {source.address} AS {ADDRESS} FROM {source.sql}"
        return Reading(with_address) if source.address else None
    held = _sorts_held(values, link, source)
    fetched, converted, as_text = [], [], []
    for column in source.columns:
        sorts = held.get(column.name, set())
        type = _type_for(column, sorts)
        there, back = _as_text(column.quoted, type)
        if "blob" in sorts and len(sorts) > 1:
            back = (
                f"error({quote_string(f'the column {column.name} mixes blobs with other values')})"
            )
        if type == "VARCHAR" and sorts & {"integer", "long", "real"}:
            as_text.append(column.name)
        fetched.append(f"{there} AS {column.quoted}")
        converted.append(f"{back} AS {column.quoted}")
    if source.address:
        fetched.append(f"{source.address} AS {ADDRESS}")
        converted.append(f"{ADDRESS}::BIGINT AS {ADDRESS}")
    native = values.store.query(
        source.database, f"SELECT {', '.join(fetched)} FROM {source.native}"
    )
    return Reading(f"SELECT {', '.join(converted)} FROM {native}", tuple(as_text))


def with_all_digits(values: Values, link: Link, database: str, query: str) -> Reading:
    """SQLite's own query gives text, in which a real would keep only 15 digits."""
    columns = describe(link, f"FROM {values.store.query(database, query)}")
    names = [f"c{number}" for number in range(len(columns))]
    pairs = [_as_text(name, "VARCHAR") for name in names]
    fetched = ", ".join(f"{there} AS {n}" for (there, _), n in zip(pairs, names, strict=True))
    listed = ", ".join(f"{back} AS {c.quoted}" for (_, back), c in zip(pairs, columns, strict=True))
    # With an OFFSET, SQLite computes each value once, and keeps the rows' order.
    rows = f"etlx_query({', '.join(names)}) AS (SELECT * FROM ({query}\n) LIMIT -1 OFFSET 0)"
    native = values.store.query(database, f"WITH {rows} SELECT {fetched} FROM etlx_query")
    return Reading(f"SELECT {listed} FROM {native}")


def _has_misfit(values: Values, link: Link, source: Source) -> bool:
    if not (tests := [_misfit(column) for column in source.used if column.type in _HOLDS]):
        return False
    # As a list, since SQLite limits the depth of a chain of ORs.
    any_test = f"1 IN ({', '.join(tests)})"
    query = f"SELECT 1 FROM {source.native} WHERE {any_test} LIMIT 1"
    return bool(values.store.ask(link, source.database, query))


def _misfit(column: Column) -> str:
    """A condition: DuckDB's type for the column does not hold the value."""
    if column.type == "BIGINT":
        return f"typeof({column.quoted}) NOT IN ('integer', 'null')"
    sorts = ", ".join(map(quote_string, sorted({"null", *_HOLDS[column.type]})))
    return f"{_sort_of(column)} NOT IN ({sorts})"


def _sorts_held(values: Values, link: Link, source: Source) -> dict[str, set[str]]:
    if not (columns := [column for column in source.columns if column.type in _HOLDS]):
        return {}
    sorts = ", ".join(f"group_concat(DISTINCT {_sort_of(c)}) AS {c.quoted}" for c in columns)
    [found] = values.store.ask(link, source.database, f"SELECT {sorts} FROM {source.native}")
    pairs = zip(columns, found, strict=True)
    return {column.name: set(listed.split(",")) - {"null"} for column, listed in pairs}


def _type_for(column: Column, sorts: set[str]) -> str:
    if sorts <= _HOLDS.get(column.type, sorts):
        return column.type
    family = _MOMENTS if column.type in _MOMENTS else _NUMBERS
    return next((type for type, holds in family.items() if sorts <= holds), "VARCHAR")


def _sort_of(column: Column) -> str:
    value = column.quoted
    if column.type in _MOMENTS:
        time = f"substr({value}, 12)"
        return (
            f"CASE WHEN typeof({value}) IN ('integer', 'real') AND {_NO_UNIX_TIME.format(value)}"
            f" THEN 'long' WHEN typeof({value}) <> 'text' THEN typeof({value})"
            f" WHEN length({value}) <= 10 THEN 'day'"
            f" WHEN {time} GLOB '*[-+]*[1-9]*' THEN 'offset'"
            f" WHEN {time} GLOB '*.{'[0-9]' * 6}*[1-9]*' THEN 'nanoseconds'"
            f" WHEN {time} GLOB '*[1-9]*' THEN 'clock' ELSE 'day' END"
        )
    is_long = f"typeof({value}) = 'integer' AND {value} NOT BETWEEN {-(2**53)} AND {2**53}"
    return f"CASE WHEN {is_long} THEN 'long' ELSE typeof({value}) END"


def _as_text(value: str, type: str) -> tuple[str, str]:
    """SQLite's SQL that makes text of a value, and DuckDB's that makes a value of it again."""
    if type == "BLOB":
        return f"iif({value} IS NULL, NULL, hex({value}))", f"unhex({value})"
    if type in _MOMENTS:  # as in DuckDB's own scan, a number is Unix time
        moment = f"strftime('%Y-%m-%d %H:%M:%f', {value}, 'unixepoch')"
        return f"iif(typeof({value}) = 'text', {value}, {moment})", f"{value}::{type}"
    # By default SQLite prints 15 digits of a real. The first letter says which values were reals.
    there = f"iif(typeof({value}) = 'real', printf('r%!.20e', {value}), 't' || {value})"
    text = f"if({value}[1] = 'r', {value}[2:]::DOUBLE::VARCHAR, {value}[2:])"
    return there, f"{text}::{type}"
