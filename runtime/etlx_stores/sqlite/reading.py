"""Read SQLite exactly.

A SQLite column can hold values of any type, and DuckDB gives it one type by its declaration. So it
reads a NUMERIC as a DOUBLE, a column of no type as a BLOB, and a DATE without its time. If that
would change a value, SQLite sends the table as text, and DuckDB parses it to types that hold it.
"""

from etlx_plan.filling import quote_string
from etlx_stores import casts
from etlx_stores.link import Column, Link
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


def exactly(values: Values, link: Link, source: Source) -> Reading | None:
    if not _has_misfit(values, link, source):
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
    columns = [column for column in source.columns if column.type in _HOLDS]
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
            f"CASE WHEN typeof({value}) <> 'text' THEN typeof({value})"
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
