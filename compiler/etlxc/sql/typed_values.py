"""SQL that gives a value from a file its declared type, or fails. It never rounds or guesses."""

import re
from collections.abc import Mapping
from typing import Literal

from sqlglot import exp
from sqlglot.errors import SqlglotError

from etlx_plan.described_files import EXCEL_EPOCH
from etlx_plan.filling import quote_identifier, quote_string

# A column of the reader's rows that says where each came from.
PLACE = "etlx_place"
# The options of a source that say how values are spelt. The others go to DuckDB's reader.
SPELLING_OPTIONS = ("dateformat", "timestampformat", "decimal_separator", "thousands")

Kind = Literal[
    "text", "integer", "decimal", "float", "date", "timestamp", "zoned", "time", "timetz", "plain"
]
NUMBERS = ("integer", "decimal", "float")
_KINDS: dict[Kind, str] = {
    "text": r"(VARCHAR|CHAR|BPCHAR|TEXT|STRING)(\(\d+\))?",
    "integer": r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|U?INT(8|16|32|64|128)|INT[124]?|LONG|SHORT",
    "decimal": r"(DECIMAL|NUMERIC) ?(\( ?\d+ ?(, ?\d+ ?)?\))?",
    "float": r"DOUBLE( PRECISION)?|FLOAT[48]?|REAL",
    "date": r"DATE",
    "timestamp": r"DATETIME|TIMESTAMP(_[MN]?S)?",
    "zoned": r"TIMESTAMPTZ|TIMESTAMP WITH TIME ZONE",
    "time": r"TIME",
    "timetz": r"TIMETZ|TIME WITH TIME ZONE",
    "plain": r"BOOL(EAN)?|UUID|INTERVAL|BLOB|ENUM ?\(.*\)",
}
_NESTED = re.compile(r"(?is)JSON|(STRUCT|MAP|UNION) ?\(.*\)|.+\[\d*\]")
# DuckDB's casts take `01-02-24` for the year 1, and drop `PM`, or a time or zone that has no room.
_DAY = r"\d{4}\D\d\d?\D\d\d?"
_SHAPES: dict[Kind, str] = {
    "date": rf"{_DAY}([ T][0:.]+Z?)?",
    "timestamp": rf"{_DAY}([ T]CLOCK ?(Z|UTC|[+-][0:]+)?)?",
    "zoned": rf"{_DAY}([ T]CLOCK)?([ Z+-][^.]*)?",
    "time": "CLOCK",
    "timetz": r"CLOCK ?(Z|[+-][\d:]+)?",
}
_DIGITS_OF_A_SECOND = {"TIMESTAMP_S": 0, "TIMESTAMP_MS": 3, "TIMESTAMP_NS": 9}
# A DOUBLE holds this many digits, with two to spare.
_SAFE_DIGITS = 13


def kind_of(type_: str) -> Kind | None:
    """`None` for a nested type, and for a word such as `number`, which is no type of DuckDB's."""
    found = (kind for kind, names in _KINDS.items() if re.fullmatch(names, type_, re.IGNORECASE))
    return next(found, None)


def is_duckdb_type(type_: str) -> bool:
    return bool(kind_of(type_) or _NESTED.fullmatch(type_))


def as_text(type_: str) -> str:
    """The type with text in place of each single value, so that a reader rounds nothing.

    >>> as_text("STRUCT(n INTEGER)[]")
    'STRUCT("n" VARCHAR)[]'
    """
    kind, parts = _parts(type_)
    if kind == "STRUCT":
        fields = (f"{quote_identifier(name)} {as_text(part)}" for name, part in parts.items())
        return f"STRUCT({', '.join(fields)})"
    if kind:
        inner = ", ".join(map(as_text, parts.values()))
        return f"MAP({inner})" if kind == "MAP" else f"{inner}[]"
    return "VARCHAR" if kind_of(type_) else type_


def keeps_more_than_a_float(type_: str) -> bool:
    """Whether the type shows it when a number has passed through a DOUBLE."""
    kind = kind_of(type_)
    return kind == "text" or (kind in ("integer", "decimal") and _is_wide(type_))


def typed_value(name: str, type_: str, form: str, spelling: Mapping[str, str]) -> str:
    """An expression for one column of a `csv`, `json`, `parquet` or `xlsx` file."""
    column, kind = quote_identifier(name), kind_of(type_)
    if kind == "text":
        return f"{column}::VARCHAR"
    given = f"trim({column}::VARCHAR)"
    # `trim` costs more than the cast, and the casts to numbers and dates do not need it.
    text = given if kind in ("plain", "time", "timetz") else f"{column}::VARCHAR"
    text = _in_usual_spelling(text, kind, form, spelling) if kind else column
    fits = _fits(text, type_)
    says_point = "decimal_separator" in spelling or "thousands" in spelling
    if form == "csv" and kind in ("integer", "decimal") and _scale(type_) < 3 and not says_point:
        # `1.200` has more decimals than its type, so it may well be twelve hundred.
        grouped = rf"regexp_full_match({text}, ' *-?[1-9]\d?\d?\.\d\d0')"
        fits += f" AND ({text} NOT LIKE '%.__0' OR NOT {grouped})"
    # DuckDB drops the other cases while it plans, so filters still reach into a Parquet file.
    same = f"WHEN typeof({column}) = typeof(NULL::{type_}) THEN {column}::{type_} "
    message = (
        f"concat({PLACE}, {quote_string(f', column `{name}`: `')}, {column}::VARCHAR, "
        f"{quote_string(f'` does not fit {type_}')})"
    )
    return (
        f"CASE {same if form == 'parquet' else ''}WHEN {fits} THEN TRY_CAST({text} AS {type_}) "
        f"WHEN {given} <> '' THEN error({message}) END"
    )


def _fits(text: str, type_: str) -> str:
    kind = kind_of(type_)
    value, number = f"TRY_CAST({text} AS {type_})", f"TRY_CAST({text} AS DOUBLE)"
    if kind in ("integer", "decimal"):
        # The margin is for a float's last digit, as in 0.30000000000000004.
        near = f"abs({value} - {number}) <= abs({number}) * 1e-15"
        fits = f"{value} = {number}" if kind == "integer" else near
        if not _is_wide(type_):
            return fits
        scale = _scale(type_)
        excess = rf"regexp_matches({text}, '\.\d{{{scale}}}\d*[1-9][0 ]*$')"
        return f"{fits} AND (abs({number}) < 1e{_SAFE_DIGITS - scale} OR NOT {excess})"
    if kind == "float":
        # A whole number must come back as it was, and one that is too large is cast to infinity.
        returns = f"TRY_CAST({value} AS HUGEINT), TRY_CAST({value}::VARCHAR AS HUGEINT)"
        return (
            f"CASE WHEN abs({value}) < 1e7 THEN true WHEN NOT isfinite({value}) "
            rf"THEN NOT regexp_matches({text}, '\d') "
            rf"WHEN regexp_full_match({text}, ' *-?\d{{1,38}} *') "
            f"THEN TRY_CAST({text} AS HUGEINT) IN ({returns}) ELSE {value} IS NOT NULL END"
        )
    if kind in _SHAPES:
        clock = rf"[\d:]+(\.\d{{0,{_DIGITS_OF_A_SECOND.get(type_.upper(), 6)}}}0*)?"
        shape = _SHAPES[kind].replace("CLOCK", clock)
        return f"regexp_full_match({text}, ' *{shape} *') AND {value} IS NOT NULL"
    if _parts(type_)[0]:
        texts = f"TRY_CAST({text} AS {as_text(type_)})"
        return f"{value} IS NOT NULL AND {_each_fits(texts, type_)}"
    return f"{value} IS NOT NULL"


def _each_fits(texts: str, type_: str, depth: int = 0) -> str:
    """Whether every value inside a list, a struct or a map fits. `texts` has the type `as_text`."""
    kind, parts = _parts(type_)
    if not kind:
        return f"({texts} IS NULL OR coalesce({_fits(texts, type_)}, false))"
    checks = []
    for name, part in parts.items():
        if kind == "STRUCT":
            checks.append(_each_fits(f"({texts})[{quote_string(name)}]", part, depth))
        else:
            each, items = f"etlx_{depth}", f"map_{name}({texts})" if kind == "MAP" else texts
            fit = f"[{_each_fits(each, part, depth + 1)} FOR {each} IN {items}]"
            checks.append(f"list_contains({fit}, false) IS NOT true")
    return " AND ".join(checks)


def _parts(type_: str) -> tuple[str, dict[str, str]]:
    """`ARRAY`, `STRUCT` or `MAP`, with the type of each part by its name; else nothing."""
    try:
        nested = _NESTED.fullmatch(type_) and exp.DataType.build(type_, dialect="duckdb")
    except (SqlglotError, ValueError):  # DuckDB will say what is wrong with it
        nested = None
    if not nested or nested.this.name not in ("ARRAY", "STRUCT", "MAP"):
        return "", {}
    if nested.this.name == "STRUCT":
        parts = {each.name: each.args.get("kind", each) for each in nested.expressions}
    else:
        parts = dict(zip(("keys", "values"), nested.expressions, strict=False))
    return nested.this.name, {name: part.sql("duckdb") for name, part in parts.items()}


def _size(type_: str) -> list[int]:
    """The digits of a whole or decimal number: in all, and after the point."""
    if kind_of(type_) == "integer":
        return [38 if re.search(r"(?i)BIG|HUGE|LONG|8|64", type_) else 10, 0]
    return [*map(int, re.findall(r"\d+", type_) or (18, 3)), 0]


def _scale(type_: str) -> int:
    return _size(type_)[1]


def _is_wide(type_: str) -> bool:
    return _size(type_)[0] > _SAFE_DIGITS


def _in_usual_spelling(text: str, kind: Kind, form: str, spelling: Mapping[str, str]) -> str:
    if kind in NUMBERS and form == "csv":
        return _plain_number(text, spelling)
    readings = []
    if form == "xlsx" and kind in _SHAPES:
        readings.append(_from_excel_days(f"TRY_CAST({text} AS DOUBLE)", kind))
    pattern = spelling.get("dateformat" if kind == "date" else "timestampformat")
    if pattern and kind in ("date", "timestamp", "zoned"):
        read = f"try_strptime({text}, {quote_string(pattern)})::VARCHAR"
        # `%Y` takes `24` for the year 24.
        whole_year = f"{read} NOT LIKE '0%' OR contains({text}, left({read}, 4))"
        readings.append(f"CASE WHEN {whole_year} THEN {read} END")
    return f"coalesce({', '.join([*readings, text])})" if readings else text


def _plain_number(text: str, spelling: Mapping[str, str]) -> str:
    point = spelling.get("decimal_separator", ".")
    if thousands := spelling.get("thousands"):
        # Without this, `1,5` would be 15. India groups by twos.
        mark = f"\\Q{thousands}\\E"
        groups = rf" *[+-]?([1-9]\d?\d?({mark}\d\d\d?)*{mark}\d\d\d)(\Q{point}\E\d*)? *"
        text = (
            f"CASE WHEN regexp_full_match({text}, {quote_string(groups)}) "
            f"THEN replace({text}, {quote_string(thousands)}, '') "
            f"ELSE replace({text}, {quote_string(thousands)}, '?') END"
        )
    # They swap places, so that a stray `.` does not pass for the decimal point.
    return text if point == "." else f"translate({text}, {quote_string(point + '.')}, '.,')"


def _from_excel_days(days: str, kind: Kind) -> str:
    if kind in ("time", "timetz"):
        start, days = "TIME '00:00'", f"CASE WHEN {days} >= 0 AND {days} < 1 THEN {days} END"
    else:
        # Excel counts a 29 February 1900, which never was.
        is_early = f"year({EXCEL_EPOCH}) < 1900 AND {days} >= 1 AND {days} < 60"
        start, days = EXCEL_EPOCH, f"({days} + ({is_early})::INTEGER)"
    return f"TRY({start} + to_milliseconds(TRY_CAST({days} * 86400000 AS BIGINT)))::VARCHAR"
