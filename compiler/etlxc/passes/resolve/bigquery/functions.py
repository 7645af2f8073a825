"""The scalar functions that are verified. Any other is untranslated.

A row is a signature, and either a type and a template or a function that builds the value.
Each parameter names the way in which its argument is prepared: see `PARAMETERS`.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from etlxc.passes.resolve.bigquery import casts, dates, guards, json_text, numbers, strings
from etlxc.passes.resolve.bigquery.fingerprint import fingerprint
from etlxc.passes.resolve.bigquery.values import (
    BOOL,
    BYTES,
    COMPUTED,
    DATE,
    DATETIME,
    FLOAT64,
    INT64,
    STRING,
    TIME,
    TIMESTAMP,
    Value,
    fill,
    listed,
    refusing,
    string,
)

_Build = Callable[..., Value]


def _literal_as(to: str) -> Callable[[Value], Value]:
    return lambda value: value if value.string is None else casts.cast(value, to)


def _size(value: Value) -> Value:
    if value.integer is not None and value.integer >= 0:
        return value
    return refusing("{0} < 0", "a length must not be negative", value)


def _below(limit: int, value: Value) -> Value:
    """DuckDB has an hour 24 and a second 60."""
    if value.integer is not None and value.integer < limit:
        return value
    return refusing(f"{{0}} >= {limit}", f"this part of a time must be less than {limit}", value)


def _step(value: Value) -> Value:
    zero = "to_days(0)" if value.type == "INTERVAL" else "0"
    return value if value.integer else refusing(f"{{0}} = {zero}", "a step must not be 0", value)


PARAMETERS: dict[str, Callable[[Value], Value]] = {
    "x": lambda value: value,
    "part": lambda value: value,
    "float": numbers.floating,
    "size": _size,
    "step": _step,
    "hour": partial(_below, 24),
    "second": partial(_below, 60),
    "digits": lambda value: casts.coerced(value, "INTEGER" if value.integer is None else ""),
    "date": _literal_as(DATE),
    "datetime": _literal_as(DATETIME),
    "timestamp": _literal_as(TIMESTAMP),
    "zone": dates.zone,
    "date_format": dates.date_format,
    "datetime_format": dates.output_format,
    "timestamp_format": dates.output_format,
    "pattern": strings.valid_pattern,
    "path": json_text.path,
    "old_path": json_text.old_path,
}


def _coalesce(*values: Value) -> Value:
    unified = numbers.unified(values)
    return numbers.one_of(f"coalesce({listed(unified)})", unified)


def _if(condition: Value, *results: Value) -> Value:
    yes, no = numbers.unified(results)
    return numbers.one_of(f"CASE WHEN {condition.sql} THEN {yes.sql} ELSE {no.sql} END", [yes, no])


def _null_if(value: Value, other: Value) -> Value:
    """DuckDB's has the type of its first argument, and BigQuery's the wider of both."""
    value, other = numbers.unified([value, other])
    first = numbers.as_wide_as(other, guards.equated(value, [other]))
    return Value(f"nullif({first.sql}, {other.sql})", first.type)


def _array_concat(*arrays: Value) -> Value:
    return guards.of_one_type(Value(" || ".join(a.operand for a in arrays), "", "||"), arrays)


def _extreme(name: str, *values: Value) -> Value:
    """DuckDB's `greatest` and `least` skip a NULL."""
    unified = numbers.unified(values)
    slots = [f"{{{n}}}" for n in range(len(values))]
    known = " AND ".join(f"{slot} IS NOT NULL" for slot in slots)
    # GREATEST gives NaN in both.
    risks = [
        slots[n] for n, each in enumerate(values) if name == "least" and guards.may_be_nan(each)
    ]
    has_nan = " OR ".join(map(guards.IS_NAN.format, risks))
    refusal = f"WHEN {has_nan} THEN error('{guards.NO_NAN}') " if risks else ""
    template = f"«CASE {refusal}WHEN {known} THEN »{name}({', '.join(slots)})« END»"
    return fill(template, numbers.common_type(unified), *unified)


def _finite(template: str, also: str = "") -> tuple[str, str]:
    """Outside a function's domain BigQuery fails, and DuckDB may give NaN or infinity."""
    message = "error('floating point error')"
    return (
        FLOAT64,
        f"«CASE WHEN NOT isfinite({template}{also}) THEN {message} ELSE »{template}« END»",
    )


def _in_zone(to: str) -> _Build:
    return lambda moment, zone: casts.coerced(dates.local(moment, zone), to)


def _in_range(to: str, template: str) -> _Build:
    return lambda *values: dates.in_range(fill(template, to, *values))


def _timestamp_text(value: Value) -> Value:
    """STRING also takes a JSON value."""
    is_other = "typeof({0}) <> 'TIMESTAMP WITH TIME ZONE'"
    return casts.as_string(refusing(is_other, "STRING takes only a TIMESTAMP here", value))


def _date(value: Value) -> Value:
    """Unlike a cast, it takes a string that has a time."""
    is_text = value.type in ("", STRING)
    return Value(f"CAST({casts.coerced(value, TIMESTAMP if is_text else '').sql} AS DATE)", DATE)


_SIGN = f"«CASE WHEN {guards.IS_NAN} THEN {{0}} ELSE cast_to_type(»sign({{0}})«, {{0}}) END»"
_SPACE = r"[\s\pZ\v\x85]+"
_DATES = "CAST(generate_series(CAST({0} AS DATE), CAST({1} AS DATE), %s) AS DATE[])"
_JOINED = "CASE WHEN {0} IS NOT NULL AND {1} IS NOT NULL THEN coalesce(array_to_string(%s), '') END"

# fmt: off
_ROWS: dict[str, tuple[str, str] | _Build] = {
    "COALESCE(x...)": _coalesce,
    "IFNULL(x, x)": _coalesce,
    "IF(x, x, x)": _if,
    "NULLIF(x, x)": _null_if,
    "GREATEST(x...)": partial(_extreme, "greatest"),
    "LEAST(x...)": partial(_extreme, "least"),
    "ERROR(x)": ("", "error({0})"),

    "ABS(x)": (COMPUTED, "abs({0})"),
    "SIGN(x)": (COMPUTED, _SIGN),
    "ROUND(x)": partial(numbers.rounded, "round"),
    "ROUND(x, digits)": partial(numbers.rounded, "round"),
    "TRUNC(x)": partial(numbers.rounded, "trunc"),
    "TRUNC(x, digits)": partial(numbers.rounded, "trunc"),
    "CEIL(x)": partial(numbers.rounded, "ceil"),
    "CEILING(x)": partial(numbers.rounded, "ceil"),
    "FLOOR(x)": partial(numbers.rounded, "floor"),
    "DIV(x, x)": numbers.whole_quotient,
    "MOD(x, x)": numbers.remainder,
    "SAFE_DIVIDE(x, x)": partial(numbers.quotient, by_zero="NULL"),
    "IEEE_DIVIDE(x, x)": (FLOAT64, "(CAST({0} AS DOUBLE) / CAST({1} AS DOUBLE))"),
    "SQRT(float)": _finite("sqrt({0})"),
    "POW(float, float)": _finite("pow({0}, {1})"),
    "POWER(float, float)": _finite("pow({0}, {1})"),
    "EXP(float)": _finite("exp({0})"),
    "LN(float)": _finite("ln({0})"),
    "LOG(float)": _finite("ln({0})"),
    "LOG(float, float)": _finite("(ln({0}) / ln({1}))", also=" * ln({1})"),
    "LOG10(float)": _finite("log10({0})"),
    "IS_NAN(x)": (BOOL, "isnan({0})"),
    "IS_INF(x)": (BOOL, "isinf({0})"),
    "RAND()": (FLOAT64, "random()"),

    "CONCAT(x...)": strings.concat,
    "FORMAT(x...)": strings.formatted,
    "LENGTH(x)": (INT64, "length({0})"),
    "BYTE_LENGTH(x)": (INT64, "(length(hex({0})) // 2)"),
    "CHAR_LENGTH(x)": (INT64, "length({0})"),
    "LOWER(x)": (STRING, strings.LOWER),
    "UPPER(x)": (STRING, strings.UPPER),
    "TRIM(x)": (STRING, f"regexp_replace({{0}}, '^{_SPACE}|{_SPACE}$', '', 'g')"),
    "LTRIM(x)": (STRING, f"regexp_replace({{0}}, '^{_SPACE}', '')"),
    "RTRIM(x)": (STRING, f"regexp_replace({{0}}, '{_SPACE}$', '')"),
    "TRIM(x, x)": (STRING, "trim({0}, {1})"),
    "LTRIM(x, x)": (STRING, "ltrim({0}, {1})"),
    "RTRIM(x, x)": (STRING, "rtrim({0}, {1})"),
    "SUBSTR(x, x)": strings.substring,
    "SUBSTR(x, x, size)": strings.substring,
    "SUBSTRING(x, x)": strings.substring,
    "SUBSTRING(x, x, size)": strings.substring,
    "LEFT(x, size)": (STRING, "left({0}, {1})"),
    "RIGHT(x, size)": (STRING, "right({0}, {1})"),
    "LPAD(x, size)": (STRING, "lpad({0}, CAST({1} AS INTEGER), ' ')"),
    "RPAD(x, size)": (STRING, "rpad({0}, CAST({1} AS INTEGER), ' ')"),
    "LPAD(x, size, x)": (STRING, "lpad({0}, CAST({1} AS INTEGER), {2})"),
    "RPAD(x, size, x)": (STRING, "rpad({0}, CAST({1} AS INTEGER), {2})"),
    "REPEAT(x, size)": ("", "repeat({0}, {1})"),
    "REPLACE(x, x, x)": (STRING, "replace({0}, {1}, {2})"),
    "STRPOS(x, x)": (INT64, "strpos({0}, {1})"),
    "INSTR(x, x)": (INT64, "strpos({0}, {1})"),
    "STARTS_WITH(x, x)": (BOOL, "starts_with({0}, {1})"),
    "ENDS_WITH(x, x)": (BOOL, "ends_with({0}, {1})"),
    "SPLIT(x)": ("", "string_split({0}, ',')"),
    "SPLIT(x, x)": ("", "CASE WHEN {1} IS NOT NULL THEN string_split({0}, {1}) END"),
    "REGEXP_CONTAINS(x, x)": (BOOL, "regexp_matches({0}, {1})"),
    "SAFE.REGEXP_CONTAINS(x, pattern)": (BOOL, "regexp_matches({0}, {1})"),
    "REGEXP_REPLACE(x, x, x)": strings.replaced,
    "REGEXP_EXTRACT(x, x)": strings.first_match,
    "SAFE.REGEXP_EXTRACT(x, x)": strings.first_match,
    "REGEXP_SUBSTR(x, x)": strings.first_match,
    "REGEXP_EXTRACT_ALL(x, x)": strings.all_matches,
    "MD5(x)": (BYTES, "unhex(md5({0}))"),
    "SHA1(x)": (BYTES, "unhex(sha1({0}))"),
    "SHA256(x)": (BYTES, "unhex(sha256({0}))"),
    "FARM_FINGERPRINT(x)": fingerprint,
    "TO_HEX(x)": (STRING, "lower(hex({0}))"),
    "TO_BASE64(x)": (STRING, "to_base64({0})"),
    "TO_JSON_STRING(x)": (STRING, json_text.ENCODED),
    "GENERATE_UUID()": (STRING, "CAST(uuid() AS VARCHAR)"),

    "ARRAY_LENGTH(x)": (INT64, "array_length({0})"),
    "ARRAY_CONCAT(x...)": _array_concat,
    "ARRAY_REVERSE(x)": ("", "list_reverse({0})"),
    "ARRAY_TO_STRING(x, x)": (STRING, _JOINED % "{0}, {1}"),
    "ARRAY_TO_STRING(x, x, x)":
        (STRING, _JOINED % "list_transform({0}, lambda _e: coalesce(_e, {2})), {1}"),
    "GENERATE_ARRAY(x, x)": ("", "generate_series({0}, {1})"),
    "GENERATE_ARRAY(x, x, step)": ("", "generate_series({0}, {1}, {2})"),
    "GENERATE_DATE_ARRAY(date, date)": ("", _DATES % "to_days(1)"),
    "GENERATE_DATE_ARRAY(date, date, step)": ("", _DATES % "{2}"),

    "CURRENT_DATE()": (DATE, "CAST(now() AS DATE)"),
    "CURRENT_DATE(zone)": (DATE, "CAST(timezone({0}, now()) AS DATE)"),
    "CURRENT_DATETIME()": (DATETIME, "CAST(now() AS TIMESTAMP)"),
    "CURRENT_DATETIME(zone)": (DATETIME, "timezone({0}, now())"),
    "CURRENT_TIMESTAMP()": (TIMESTAMP, "now()"),
    "DATE(x)": _date,
    "DATE(x, zone)": _in_zone(DATE),
    "DATE(x, x, x)": _in_range(DATE, "make_date({0}, {1}, {2})"),
    "DATETIME(x)": partial(casts.cast, to=DATETIME),
    "DATETIME(x, zone)": dates.local,
    "DATETIME(x, x, x, hour, x, second)":
        _in_range(DATETIME, "make_timestamp({0}, {1}, {2}, {3}, {4}, {5})"),
    "TIME(x)": (TIME, "CAST(CAST({0} AS TIMESTAMP) AS TIME)"),
    "TIME(x, zone)": _in_zone(TIME),
    "TIME(hour, x, second)": (TIME, "make_time({0}, {1}, {2})"),
    "TIMESTAMP(x)": partial(casts.cast, to=TIMESTAMP),
    "TIMESTAMP(x, zone)": lambda x, zone: dates.instant(casts.cast(x, DATETIME), zone),
    "STRING(timestamp)": _timestamp_text,
    "TIMESTAMP_SECONDS(x)": _in_range(TIMESTAMP, "make_timestamptz(CAST({0} AS BIGINT) * 1000000)"),
    "TIMESTAMP_MILLIS(x)": _in_range(TIMESTAMP, "make_timestamptz(CAST({0} AS BIGINT) * 1000)"),
    "TIMESTAMP_MICROS(x)": _in_range(TIMESTAMP, "make_timestamptz(CAST({0} AS BIGINT))"),
    "UNIX_SECONDS(timestamp)": (INT64, "(epoch_us(date_trunc('second', {0})) // 1000000)"),
    "UNIX_MILLIS(timestamp)": (INT64, "(epoch_us(date_trunc('millisecond', {0})) // 1000)"),
    "UNIX_MICROS(timestamp)": (INT64, "epoch_us({0})"),
    "UNIX_DATE(date)": (INT64, "({0} - DATE '1970-01-01')"),
    "DATE_FROM_UNIX_DATE(digits)": _in_range(DATE, "(DATE '1970-01-01' + {0})"),
    "LAST_DAY(date)": lambda moment: dates.last_day(moment, string("MONTH")),
    "LAST_DAY(date, part)": dates.last_day,
    "TIMESTAMP_TRUNC(timestamp, part, zone)": dates.truncate_in_zone,
    "FORMAT_TIMESTAMP(timestamp_format, timestamp, zone)":
        (STRING, "strftime(timezone({2}, CAST({1} AS TIMESTAMPTZ)), {0})"),
    "PARSE_TIMESTAMP(x, x, zone)": partial(dates.parsed, "strptime", TIMESTAMP),
    "SAFE.PARSE_TIMESTAMP(x, x, zone)": partial(dates.parsed, "try_strptime", TIMESTAMP),
}
# fmt: on
for _new, _old, _type, _template in (
    ("JSON_VALUE", "JSON_EXTRACT_SCALAR", STRING, json_text.VALUE),
    ("JSON_QUERY", "JSON_EXTRACT", STRING, json_text.QUERY),
    ("JSON_VALUE_ARRAY", "JSON_EXTRACT_STRING_ARRAY", f"{STRING}[]", json_text.VALUE_ARRAY),
    ("JSON_QUERY_ARRAY", "JSON_EXTRACT_ARRAY", f"{STRING}[]", json_text.QUERY_ARRAY),
):
    for _name, _path in ((_new, "path"), (_old, "old_path")):
        _ROWS[f"{_name}(x)"] = partial(json_text.of_whole, _template, _type)
        _ROWS[f"{_name}(x, {_path})"] = (_type, _template)
for _name, _type in (("DATE", DATE), ("DATETIME", DATETIME), ("TIMESTAMP", TIMESTAMP)):
    _x = _name.lower()
    _ROWS |= {
        f"{_name}_ADD({_x}, x)": dates.add,
        f"{_name}_SUB({_x}, x)": dates.subtract,
        f"{_name}_TRUNC({_x}, part)": dates.truncate,
        f"{_name}_DIFF({_x}, {_x}, part)": dates.difference,
        f"FORMAT_{_name}({_x}_format, {_x})": (STRING, "strftime({1}, {0})"),
        f"PARSE_{_name}(x, x)": partial(dates.parsed, "strptime", _type),
        f"SAFE.PARSE_{_name}(x, x)": partial(dates.parsed, "try_strptime", _type),
    }


class Form(NamedTuple):
    parameters: tuple[str, ...]
    build: _Build


def _forms() -> dict[str, dict[int | None, Form]]:
    forms: dict[str, dict[int | None, Form]] = {}
    for signature, row in _ROWS.items():
        name, _, rest = signature.removesuffix(")").partition("(")
        parameters = tuple(rest.removesuffix("...").replace(",", " ").split())
        build = partial(fill, row[1], row[0]) if isinstance(row, tuple) else row
        count = None if rest.endswith("...") else len(parameters)
        forms.setdefault(name, {})[count] = Form(parameters, build)
    return forms


# By name, and then by the number of arguments; `None` stands for one or more.
FUNCTIONS = _forms()
