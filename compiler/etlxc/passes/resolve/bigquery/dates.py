"""Dates and times. A run's time zone is UTC, which is BigQuery's default too.

As in BigQuery, `DATE_ADD`, `DATETIME_ADD` and `TIMESTAMP_ADD` go by the type of their argument.
"""

import itertools
import math
import re

from sqlglot import exp

from etlxc.passes.resolve.bigquery import values as v
from etlxc.passes.resolve.bigquery.parsing import name_of
from etlxc.passes.resolve.bigquery.printer import DATE_PARTS
from etlxc.passes.resolve.bigquery.values import UntranslatedError, Value, fill, refusing

_WEEKDAYS = ("MONDAY", "SUNDAY", "SATURDAY", "FRIDAY", "THURSDAY", "WEDNESDAY", "TUESDAY")
_MICROSECONDS = {"MICROSECOND": 1, "MILLISECOND": 10**3, "SECOND": 10**6, "MINUTE": 60 * 10**6}
_MICROSECONDS |= {"HOUR": 3600 * 10**6, "DAY": 86400 * 10**6}
_UNITS = {*_MICROSECONDS, "WEEK", "MONTH", "QUARTER", "YEAR"}
_OFFSET = r"^(UTC|GMT)?[+-]"
_WHOLE_HOURS = r"(?:UTC)?([+-](?:0?[0-9]|1[0-2]))(?::00)?"
# DuckDB knows these from Java. They are not in the tz database, so BigQuery refuses them.
NO_ZONE = (
    "(?i)^(A[CEGRS]T|B[ES]T|C[ANST]T|E[AC]T|I[ES]T|JST|MIT|N[ES]T|P[LNRS]T|[SV]ST|SystemV/.*)$"
)
_OUT_OF_RANGE = "{0} NOT BETWEEN '0001-01-01' AND '9999-12-31 23:59:59.999999'"
_NO_SUCH_YEAR = "a year outside 1 to 9999"
# BigQuery takes the second 60 for the next minute. DuckDB's safe forms would give NULL.
NO_LEAP = "error('the second 60 has no translation')"
_EARLIER = "timezone({1}, {0} - to_hours(24)) + to_hours(24)"
# A local time that occurs twice is the first instant in BigQuery, and the second in DuckDB.
FIRST_INSTANT = (
    f"CASE WHEN timezone({{1}}, {_EARLIER}) = {{0}} THEN {_EARLIER} ELSE timezone({{1}}, {{0}}) END"
)

_EXTRACTED = {
    **{part: f"{part.lower()}({{0}})" for part in ("YEAR", "ISOYEAR", "QUARTER", "MONTH", "DAY")},
    **{part: f"{part.lower()}({{0}})" for part in ("DAYOFYEAR", "HOUR", "MINUTE", "SECOND")},
    "DAYOFWEEK": "(dayofweek({0}) + 1)",
    "ISOWEEK": "week({0})",
    "SUNDAY": "CAST(strftime({0}, '%U') AS BIGINT)",
    "MONDAY": "CAST(strftime({0}, '%W') AS BIGINT)",
    "MILLISECOND": "(millisecond({0}) % 1000)",
    "MICROSECOND": "(microsecond({0}) % 1000000)",
}
_PARSED = {f"%{letter}": f"%{letter}" for letter in "YymdHMSbB%"}
_PARSED |= {"%F": "%Y-%m-%d", "%T": "%H:%M:%S", "%E4Y": "%Y"}
_READ = _PARSED | {"%R": "%H:%M", "%e": "%d", "%I": "%I", "%l": "%I", "%p": "%p"}
_READ |= {"%E*S": "%S.%f", "%Ez": "%z"}
# DuckDB reads `epoch` and `infinity` in any format, as a day in 1900.
_NO_WORDS = r"regexp_replace({0}, '(?i)epoch|infinity', '(\0)')"
_CHOICES = {" ": (" ", ""), ".%f": (".%f", ""), "%b": ("%b", "%B"), "%B": ("%B", "%b")}
_MOST_SPELLINGS = 128
_FORMATTED = _PARSED | {f"%{letter}": f"%{letter}" for letter in "aAjIpUWVGuw"}
_FORMATTED |= {"%R": "%H:%M", "%D": "%m/%d/%y", "%E6S": "%S.%f", "%E3S": "%S.%g"}


def part(node: exp.Expr) -> Value:
    """A date part, as a literal. A week is named by its first day, except for `ISOWEEK`."""
    name = name_of(node).upper()
    if isinstance(node, exp.Anonymous) and name == "WEEK" and len(node.expressions) == 1:
        name = node.expressions[0].name.upper()
    return v.string("SUNDAY" if name == "WEEK" else name)


def _known(unit: Value) -> str:
    if unit.literal not in (*DATE_PARTS, *_WEEKDAYS):
        raise UntranslatedError(f"the date part {unit.literal}")
    return "MONDAY" if unit.literal == "ISOWEEK" else str(unit.literal)


def interval(amount: Value, unit: str) -> Value:
    if unit not in _UNITS:
        raise UntranslatedError(f"an interval of {unit or 'this form'}")
    size = "BIGINT" if unit in _MICROSECONDS and unit != "DAY" else "INTEGER"
    count = amount.sql if amount.integer is not None else f"CAST({amount.sql} AS {size})"
    return Value(f"to_{unit.lower()}s({count})", "INTERVAL")


def zone(name: Value) -> Value:
    """DuckDB does not read an offset such as `+05:30` as BigQuery does."""
    if name.string is None:
        is_wrong = f"regexp_matches({{0}}, '{_OFFSET}') OR regexp_matches({{0}}, '{NO_ZONE}')"
        return refusing(is_wrong, "give the time zone a name such as Asia/Tokyo", name)
    if re.match(NO_ZONE, name.string):
        raise UntranslatedError(f"the time zone {name.string}")
    if whole := re.fullmatch(_WHOLE_HOURS, name.string):
        # The tz database gives these zones the opposite sign.
        return v.string(f"Etc/GMT{-int(whole[1]):+}")
    if re.match(_OFFSET, name.string):
        raise UntranslatedError("a time zone given as this offset")
    return name


def local(moment: Value, name: Value) -> Value:
    return fill("timezone({1}, CAST({0} AS TIMESTAMPTZ))", v.DATETIME, moment, name)


def instant(moment: Value, name: Value) -> Value:
    return fill(FIRST_INSTANT, v.TIMESTAMP, moment, name)


def in_range(moment: Value, *, is_safe: bool = False) -> Value:
    """BigQuery fails outside the years 1 to 9999, as when milliseconds are taken for seconds."""
    if is_safe:
        return v.unless(_OUT_OF_RANGE, "NULL", moment)
    return v.failing(_OUT_OF_RANGE, _NO_SUCH_YEAR, moment)


def shifted(operand: Value, result: Value) -> Value:
    """`operand` plus or minus an integer. If it is a date, a wrong year makes its text longer."""
    is_outside = "typeof({1}) = 'DATE' AND length(CAST({0} AS VARCHAR)) > 10"
    return v.failing(is_outside, _NO_SUCH_YEAR, result, operand)


def _like(moment: Value, template: str, *others: Value) -> Value:
    """DuckDB's date arithmetic gives a timestamp, where BigQuery's keeps the type."""
    form = f"CAST({template} AS {moment.type})"
    form = form if moment.known_type else f"cast_to_type({template}«, {{0}}»)"
    return fill(form, moment.type, moment, *others)


def add(moment: Value, step: Value) -> Value:
    return in_range(_like(moment, "{0} + {1}", step))


def subtract(moment: Value, step: Value) -> Value:
    return in_range(_like(moment, "{0} - {1}", step))


def _start(operand: str, unit: str) -> str:
    if unit not in _WEEKDAYS:
        return f"date_trunc('{unit.lower()}', {operand})"
    shift = f"to_days({_WEEKDAYS.index(unit)})"
    return f"(date_trunc('week', {operand} + {shift}) - {shift})"


def truncate(moment: Value, unit: Value) -> Value:
    return _like(moment, _start("{0}", _known(unit)))


def truncate_in_zone(moment: Value, unit: Value, name: Value) -> Value:
    # When clocks go back, a local hour does not tell which of two instants it began at.
    if _known(unit) in _MICROSECONDS and unit.literal != "DAY":
        raise UntranslatedError("truncation to less than a day in a time zone")
    start = _start("timezone({1}, CAST({0} AS TIMESTAMPTZ))", _known(unit))
    return instant(fill(start, v.DATETIME, moment, name), name)


def last_day(moment: Value, unit: Value) -> Value:
    name = _known(unit)
    if name in (*_MICROSECONDS, "ISOYEAR"):
        raise UntranslatedError(f"LAST_DAY of {name}")
    length = interval(v.integer(1), "WEEK" if name in _WEEKDAYS else name)
    return fill(f"(CAST({_start('{0}', name)} + {length.sql} AS DATE) - 1)", v.DATE, moment)


def difference(end: Value, start: Value, unit: Value) -> Value:
    """Between TIMESTAMPs it counts whole units, and otherwise the boundaries that are crossed."""
    name = _known(unit)
    first, last = (_start(f"CAST({{{n}}} AS TIMESTAMP)", name) for n in (1, 0))
    if name in _WEEKDAYS:
        template = f"(date_diff('day', {first}, {last}) // 7)"
    elif name == "ISOYEAR":
        template = "(isoyear({0}) - isoyear({1}))"
    else:
        template = f"date_diff('{name.lower()}', {first}, {last})"
    if name in _MICROSECONDS:
        whole = f"((epoch_us({{0}}) - epoch_us({{1}})) // {_MICROSECONDS[name]})"
        if v.TIMESTAMP in (end.type, start.type):
            template = whole
        elif not (end.known_type and start.known_type):
            has_zone = "typeof(coalesce({0}, {1})) = 'TIMESTAMP WITH TIME ZONE'"
            template = f"«CASE WHEN {has_zone} THEN {whole} ELSE »{template}« END»"
    return fill(template, v.INT64, end, start)


def extract(unit: Value, moment: Value) -> Value:
    name = str(unit.literal)
    # The cast refuses an interval, whose parts DuckDB counts differently.
    if moment.type not in (v.DATE, v.TIME, v.DATETIME):
        moment = Value(f"CAST({moment.sql} AS TIMESTAMP)")
    if to := {"DATE": v.DATE, "TIME": v.TIME, "DATETIME": v.DATETIME}.get(name):
        return Value(f"CAST({moment.sql} AS {to})", to)
    if name not in _EXTRACTED:
        raise UntranslatedError(f"EXTRACT of {name}")
    return fill(_EXTRACTED[name], v.INT64, moment)


def date_format(pattern: Value) -> Value:
    """BigQuery leaves an element such as `%H` as it stands."""
    return _format(pattern, {k: e for k, e in _FORMATTED.items() if not re.search("[HIMSp]", e)})


def output_format(pattern: Value) -> Value:
    return _format(pattern, _FORMATTED)


def parsed(parser: str, to: str, pattern: Value, text: Value, *name: Value) -> Value:
    """`name` is a time zone, if one is given."""
    form = str(_format(pattern, _READ).literal)
    elements = set(re.findall("%.", form))
    # The year that is assumed otherwise differs, and so does the hour 12.
    if not elements & {"%Y", "%y"} or ("%I" in elements) != ("%p" in elements):
        raise UntranslatedError("a format with no year, or with half of a 12-hour time")
    cleaned = _NO_WORDS
    if "%z" in elements:
        if name or to != v.TIMESTAMP or not form.endswith("%z"):
            raise UntranslatedError("%Ez other than at the end of a timestamp with no other zone")
        cleaned = rf"regexp_replace({cleaned}, '[Zz]\s*$', '+00')"
    if "%f" in elements:
        cleaned = rf"regexp_replace({cleaned}, '(:\d\d?\.\d\d\d\d\d\d)\d+', '\1')"
    first, *others = map(v.string, _spellings(form))
    formats = Value(f"[{v.listed([first, *others])}]", literal=form) if others else first
    arguments = [text, formats]
    template = f"{parser}({cleaned}, {{1}})"
    if parser != "strptime" and "%S" in elements:
        leaps = v.listed([v.string(each.replace("%S", "60")) for each in _spellings(form)])
        is_leap = f"contains({{0}}, '60') AND {parser}({cleaned}, {{2}}) IS NOT NULL"
        template = f"«coalesce(»{template}«, CASE WHEN {is_leap} THEN {NO_LEAP} END)»"
        arguments.append(Value(f"[{leaps}]", literal=form))
    template = template if name else f"CAST({template} AS {to})"
    moment = fill(template, v.DATETIME if name else to, *arguments)
    moment = in_range(moment, is_safe=parser != "strptime")
    return instant(moment, *name) if name else moment


def cast_by_format(text: Value, pattern: Value, *, is_safe: bool) -> Value:
    """`CAST(text AS DATE FORMAT 'YYYYMMDD')`, whose format sqlglot has respelt as `%Y%m%d`."""
    pieces = re.findall("%.|.", pattern.string or "")
    if sorted(each for each in pieces if each not in "-/.") != ["%Y", "%d", "%m"]:
        raise UntranslatedError("a cast to DATE by a FORMAT other than YYYY, MM and DD")
    template = f"CAST({'try_' * is_safe}strptime({_NO_WORDS}, {{1}}) AS DATE)"
    return in_range(fill(template, v.DATE, text, pattern), is_safe=is_safe)


def _spellings(form: str) -> list[str]:
    """DuckDB's formats for one of BigQuery's, in which a space or a fraction may be missing."""
    choices = [_CHOICES.get(each, (each,)) for each in re.findall(r"(?s)\.%f|%.|.", form)]
    if math.prod(map(len, choices)) > _MOST_SPELLINGS:
        raise UntranslatedError("a format with so many spaces")
    return ["".join(each) for each in itertools.product(*choices)]


def _format(pattern: Value, elements: dict[str, str]) -> Value:
    def element(found: re.Match[str]) -> str:
        if found[0] not in elements:
            raise UntranslatedError(f"the format element {found[0]}")
        return elements[found[0]]

    if pattern.string is None:
        raise UntranslatedError("a format that is not a literal")
    return v.string(re.sub(r"%(E[\d*]*)?.?", element, pattern.string))
