"""SQL that gives a value from a file its declared type, or fails. It never rounds or guesses."""

import re
from collections.abc import Mapping
from typing import Literal

from etlx_plan.described_files import EXCEL_EPOCH
from etlx_plan.filling import quote_identifier, quote_string

# A column of the reader's rows that says where each came from.
PLACE = "etlx_place"
# The options of a source that say how values are spelt. The others go to DuckDB's reader.
SPELLING_OPTIONS = ("dateformat", "timestampformat", "decimal_separator", "thousands")

Kind = Literal["text", "integer", "decimal", "float", "date", "timestamp", "zoned", "time", "plain"]
_KINDS: dict[Kind, str] = {
    "text": r"(VARCHAR|CHAR|BPCHAR|TEXT|STRING)(\(\d+\))?",
    "integer": r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|U?INT(8|16|32|64|128)|INT[124]?|LONG|SHORT",
    "decimal": r"(DECIMAL|NUMERIC) ?(\( ?\d+ ?(, ?\d+ ?)?\))?",
    "float": r"DOUBLE( PRECISION)?|FLOAT[48]?|REAL",
    "date": r"DATE",
    "timestamp": r"DATETIME|TIMESTAMP(_[MN]?S)?",
    "zoned": r"TIMESTAMPTZ|TIMESTAMP WITH TIME ZONE",
    "time": r"TIME",
    "plain": r"BOOL(EAN)?|UUID|INTERVAL|BLOB|TIMETZ|TIME WITH TIME ZONE|ENUM ?\(.*\)",
}
_NESTED = re.compile(r"(?is)JSON|(STRUCT|MAP|UNION) ?\(.*\)|.+\[\d*\]")
# DuckDB's casts take `01-02-24` for the year 1, and drop a time or a zone that has no room.
_DAY = r"\d{4}\D\d\d?\D\d\d?"
_SHAPES: dict[Kind, str] = {
    "date": rf"{_DAY}([ T][0:.]+Z?)?",
    "timestamp": rf"{_DAY}([ T][\d:.]+ ?(Z|UTC|[+-][0:]+)?)?",
    "zoned": rf"{_DAY}.*",
}


def kind_of(type_: str) -> Kind | None:
    """`None` for a nested type, and for a word such as `number`, which is no type of DuckDB's."""
    found = (kind for kind, names in _KINDS.items() if re.fullmatch(names, type_, re.IGNORECASE))
    return next(found, None)


def is_duckdb_type(type_: str) -> bool:
    return bool(kind_of(type_) or _NESTED.fullmatch(type_))


def typed_value(name: str, type_: str, form: str, spelling: Mapping[str, str]) -> str:
    """An expression for one column of a `csv`, `json`, `parquet` or `xlsx` file."""
    column, kind = quote_identifier(name), kind_of(type_)
    if kind == "text":
        return f"{column}::VARCHAR"
    given = f"trim({column}::VARCHAR)"
    # `trim` costs more than the cast, and the casts to numbers and dates do not need it.
    text = given if kind in ("plain", "time") else f"{column}::VARCHAR"
    text = _in_usual_spelling(text, kind, form, spelling) if kind else column
    value = f"TRY_CAST({text} AS {type_})"
    # DuckDB drops the other cases while it plans, so filters still reach into a Parquet file.
    same = f"WHEN typeof({column}) = typeof(NULL::{type_}) THEN {column}::{type_} "
    message = (
        f"concat({PLACE}, {quote_string(f', column `{name}`: `')}, {column}::VARCHAR, "
        f"{quote_string(f'` does not fit {type_}')})"
    )
    return (
        f"CASE {same if form == 'parquet' else ''}WHEN {_fits(text, value, kind)} THEN {value} "
        f"WHEN {given} <> '' THEN error({message}) END"
    )


def _fits(text: str, value: str, kind: Kind | None) -> str:
    number = f"TRY_CAST({text} AS DOUBLE)"
    if kind == "integer":
        return f"{value} = {number}"
    if kind == "decimal":
        return f"abs({value} - {number}) <= abs({number}) * 1e-15"
    if kind == "float":  # a number that is too large is cast to infinity
        return f"isfinite({value}) OR {value} IS NOT NULL AND NOT regexp_matches({text}, '\\d')"
    if kind in _SHAPES:
        return f"regexp_full_match({text}, ' *{_SHAPES[kind]} *') AND {value} IS NOT NULL"
    return f"{value} IS NOT NULL"


def _in_usual_spelling(text: str, kind: Kind, form: str, spelling: Mapping[str, str]) -> str:
    if kind in ("integer", "decimal", "float") and form == "csv":
        if thousands := spelling.get("thousands"):
            text = f"replace({text}, {quote_string(thousands)}, '')"
        if (point := spelling.get("decimal_separator", ".")) != ".":
            # They swap places, so that a stray `.` does not pass for the decimal point.
            text = f"translate({text}, {quote_string(point + '.')}, '.,')"
        return text
    readings = []
    if form == "xlsx" and kind in (*_SHAPES, "time"):
        milliseconds = f"TRY_CAST(TRY_CAST({text} AS DOUBLE) * 86400000 AS BIGINT)"
        readings.append(f"TRY({EXCEL_EPOCH} + to_milliseconds({milliseconds}))::VARCHAR")
    pattern = spelling.get("dateformat" if kind == "date" else "timestampformat")
    if pattern and kind in _SHAPES:
        readings.append(f"try_strptime({text}, {quote_string(pattern)})::VARCHAR")
    return f"coalesce({', '.join([*readings, text])})" if readings else text
