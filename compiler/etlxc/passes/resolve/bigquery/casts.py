"""Types and casts. DuckDB accepts more spellings than BigQuery, and prints values differently."""

import re

from sqlglot import exp

from etlx_plan.filling import quote_identifier
from etlxc.passes.resolve.bigquery import dates, floats, guards
from etlxc.passes.resolve.bigquery import values as v
from etlxc.passes.resolve.bigquery.parsing import name_of
from etlxc.passes.resolve.bigquery.values import UntranslatedError, Value, fill

_Type = exp.DataType.Type
_TYPES = {
    **dict.fromkeys((_Type.BIGINT, _Type.INT, _Type.SMALLINT, _Type.TINYINT), v.INT64),
    _Type.DOUBLE: v.FLOAT64,
    _Type.DECIMAL: v.NUMERIC,
    _Type.TEXT: v.STRING,
    _Type.BINARY: v.BYTES,
    _Type.BOOLEAN: v.BOOL,
    _Type.DATE: v.DATE,
    _Type.TIME: v.TIME,
    _Type.TIMESTAMP: v.DATETIME,
    _Type.TIMESTAMPTZ: v.TIMESTAMP,
}

_TEXT = "CAST({0} AS VARCHAR)"
_DOUBLE = "CAST({0} AS DOUBLE)"
# By the first letters of DuckDB's name for the type.
_AS_STRING = {
    # Adding 0 takes the sign off a negative zero.
    "DOUB": (
        f"printf(if(CAST(printf('%.15g', {_DOUBLE}) AS DOUBLE) = {_DOUBLE},"
        f" '%.15g', '%.17g'), {_DOUBLE} + 0)"
    ),
    "DECI": rf"regexp_replace({_TEXT}, '\.0*$|(\.\d*?)0+$', '\1')",
    # A fraction of a second has three digits or six.
    "TIME": rf"regexp_replace(regexp_replace({_TEXT}, '\.\d+', '\000'), '(\.(\d\d\d)+)\d*', '\1')",
    "BLOB": f"decode(CAST({_TEXT} AS BLOB))",
}
_ANY_AS_STRING = (
    "«CASE left(typeof({0}), 4) "
    + " ".join(f"WHEN '{name}' THEN {form}" for name, form in _AS_STRING.items())
    + " WHEN 'INTE' THEN if(typeof({0}) = 'INTERVAL', error('an interval as a string'), "
    + f"{_TEXT}) ELSE »{_TEXT}« END»"
)

# DuckDB also has a year 0 and an hour 24.
_DATE = r"([1-9]\d\d\d|0[1-9]\d\d|00[1-9]\d|000[1-9])-\d\d?-\d\d?"
_TIME = r"([01]?\d|2[0-3]):\d\d?:\d\d?(\.\d\d?\d?\d?\d?\d?)?"
_LEAP = r":[0-5]?\d:60"
_ZONE = r" ([A-Za-z][\w/+-]+)$"
_DIGITS = r"(\d+\.?\d*|\.\d+)(e[+-]?\d+)?"
# The strings that BigQuery casts to each type.
_SPELLINGS = {
    v.INT64: r"\s*[+-]?(\d+|0x[\da-f]+)\s*",
    v.FLOAT64: rf"\s*[+-]?({_DIGITS}|inf|infinity|nan)\s*",
    v.NUMERIC: rf"\s*[+-]?{_DIGITS}\s*",
    v.BOOL: "true|false",
    v.DATE: _DATE,
    v.TIME: _TIME,
    v.DATETIME: f"{_DATE}([ t]{_TIME})?",
    v.TIMESTAMP: rf"{_DATE}([ t]{_TIME}( ?(z|[+-](0?\d|1[0-4])(:?[0-5]\d)?)| [a-z][\w/+-]+)?)?",
}
# DuckDB takes no sign or space with these.
_HEXADECIMAL = (
    f"WHEN typeof({{0}}) = 'VARCHAR' AND {_TEXT} ILIKE '%x%' THEN VERB("
    f"CAST(VERB(regexp_extract({_TEXT}, '0[xX]\\w+') AS UBIGINT) AS HUGEINT)"
    f" * if(contains({_TEXT}, '-'), -1, 1) AS BIGINT)"
)


def type_of(node: exp.Expr) -> str:
    if node.this == _Type.ARRAY and len(node.expressions) == 1:
        return type_of(node.expressions[0]) + "[]"
    if node.this == _Type.STRUCT and all(isinstance(f, exp.ColumnDef) for f in node.expressions):
        fields = (
            f"{quote_identifier(name_of(f.this))} {type_of(f.args['kind'])}"
            for f in node.expressions
        )
        return f"STRUCT({', '.join(fields)})"
    if node.this == _Type.DECIMAL and node.expressions:
        precision, scale = [*(each.name for each in node.expressions), "0"][:2]
        return f"DECIMAL({int(precision)}, {int(scale)})"
    if node.this not in _TYPES or node.expressions:
        raise UntranslatedError(f"the type {node.sql('bigquery')}")
    return _TYPES[node.this]


def coerced(value: Value, to: str) -> Value:
    """A conversion that BigQuery makes by itself, as for an argument or a variable."""
    if not to or (value.type == to and value.literal is None):
        return value
    cast = Value(f"CAST({_exact(value)} AS {to})", to)
    return (
        guards.of_one_type(cast, [value, Value(f"CAST(NULL AS {to})")]) if "STRUCT" in to else cast
    )


def _exact(value: Value) -> str:
    """A literal such as `0.1` becomes a NUMERIC without being a FLOAT64 first."""
    return f"'{value.literal}'" if value.literal and value.type == v.FLOAT64 else value.sql


def as_string(value: Value) -> Value:
    if value.type == v.STRING:
        return value
    if value.type == "INTERVAL":
        raise UntranslatedError("an interval as a string")
    template = _AS_STRING.get(value.type[:4], _TEXT) if value.known_type else _ANY_AS_STRING
    return fill(template, v.STRING, value)


def cast(value: Value, to: str, *, is_safe: bool = False) -> Value:
    verb = "TRY_CAST" if is_safe else "CAST"
    if value.sql == "NULL" or value.type == to:
        return coerced(value, to)
    if to == v.STRING:
        if is_safe and value.type in ("", v.BYTES):
            template = _ANY_AS_STRING.replace(_AS_STRING["BLOB"], f"TRY({_AS_STRING['BLOB']})")
            return fill(template, to, value)
        return as_string(value)
    if to == v.BYTES:
        return fill("encode({0})", to, value)
    if to not in _SPELLINGS:
        raise UntranslatedError("a cast to an array, a struct or a type with parameters")
    if to == v.NUMERIC and value.type == v.FLOAT64 and value.literal:
        return Value(f"{verb}({_exact(value)} AS {to})", to)
    branches = []
    is_valid = value.string and re.fullmatch(_SPELLINGS[to], value.string, re.I | re.ASCII)
    if value.type in ("", v.STRING) and not is_valid:
        # The prefix makes the cast fail, or give NULL.
        branches.append(
            f"WHEN typeof({{0}}) = 'VARCHAR' AND NOT regexp_full_match({_TEXT}, "
            f"'(?i){_SPELLINGS[to]}') THEN {verb}('invalid: ' || {_TEXT} AS {to})"
        )
    may_leap = value.type in ("", v.STRING) and ":60" in (value.string or ":60")
    if is_safe and may_leap and to in (v.TIME, v.DATETIME, v.TIMESTAMP):
        has_leap = f"regexp_matches({_TEXT}, '{_LEAP}')"
        branches.append(f"WHEN typeof({{0}}) = 'VARCHAR' AND {has_leap} THEN {dates.NO_LEAP}")
    if to == v.INT64 and value.type in ("", v.STRING) and "x" in (value.string or "x").lower():
        branches.append(_HEXADECIMAL.replace("VERB", verb))
    if to == v.TIMESTAMP and value.type in ("", v.STRING):
        branches += _in_named_zone(value, verb)
    if to == v.INT64 and value.type in (*v.UNKNOWN, v.FLOAT64):
        # DuckDB's cast rounds a half to the even number.
        rounded = f"{verb}(round(CAST({{0}} AS DOUBLE)) AS BIGINT)"
        branches.append(f"WHEN typeof({{0}}) IN ('DOUBLE', 'FLOAT') THEN {rounded}")
    if to == v.NUMERIC and value.type in (*v.UNKNOWN, v.FLOAT64):
        branches.append(f"WHEN typeof({{0}}) = 'DOUBLE' THEN {floats.as_numeric(verb)}")
    plain = f"{verb}({{0}} AS {to})"
    if value.type in (v.COMPUTED, v.SHIFTED):
        # To lineage it is a computed value with or without the cast.
        plain = f"«{verb}(»{{0}}« AS {to})»"
    if to == v.TIME and value.type != v.STRING:
        plain = f"{verb}(regexp_extract({_TEXT}, '{_TIME}') AS TIME)"
    return fill(f"«CASE {' '.join(branches)} ELSE »{plain}« END»" if branches else plain, to, value)


def _in_named_zone(value: Value, verb: str) -> list[str]:
    """The branch of a cast for a string that ends in a zone, whose clocks may repeat an hour."""
    if value.string is not None and not re.search(_ZONE, value.string):
        return []
    local = f"CAST(regexp_replace({_TEXT}, '{_ZONE}', '') AS TIMESTAMP)"
    zone = f"regexp_extract({_TEXT}, '{_ZONE}', 1)"
    has_zone = f"typeof({{0}}) = 'VARCHAR' AND regexp_matches({_TEXT}, '{_ZONE}')"
    is_known = f"{verb}({{0}} AS TIMESTAMPTZ) IS NOT NULL"
    instant = dates.FIRST_INSTANT.format(local, zone)
    is_short = f"regexp_matches({zone}, '{dates.NO_ZONE}')"
    return [
        f"WHEN {has_zone} AND {is_short} THEN {verb}('invalid: ' || {_TEXT} AS TIMESTAMPTZ)",
        f"WHEN {has_zone} AND {is_known} THEN {instant}",
    ]
