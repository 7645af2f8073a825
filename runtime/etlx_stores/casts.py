"""SQL that tells whether a cast between two of DuckDB's types would change a value.

>>> loss("v", "INTEGER", "BIGINT")
''
>>> loss("v", "TIMESTAMP", "DATE")
'TRY_CAST(TRY_CAST(v AS DATE) AS TIMESTAMP) IS DISTINCT FROM v'
"""

import re
from collections.abc import Mapping

FLOATS = ("FLOAT", "DOUBLE")
TIMESTAMPTZ = "TIMESTAMP WITH TIME ZONE"
# The most digits that a DECIMAL has, and the most that every DOUBLE keeps.
DECIMAL_DIGITS, DOUBLE_DIGITS = 38, 15
# The bits of each integer type, less a sign.
_BITS = {"TINYINT": 7, "SMALLINT": 15, "INTEGER": 31, "BIGINT": 63, "HUGEINT": 127}
_BITS |= {f"U{name}": bits + 1 for name, bits in _BITS.items()}
# A name that ends a type, outside quotes. A struct's field name is followed by a space.
_PLAIN_TYPE = re.compile(r""""[^"]*"|'[^']*'|\b(\w+(?: WITH TIME ZONE)?)(?=[,)\[]|$)""")


def element(type: str) -> str:
    """The type of the values in a list, however deep; any other type itself."""
    return re.sub(r"(\[\d*\])+$", "", type)


def brackets(type: str) -> str:
    """`[]` for each level of a list or an array."""
    return "[]" * type.removeprefix(element(type)).count("[")


def types_in(type: str) -> set[str]:
    """The plain types in a type, those of a struct's fields among them."""
    return {found[1] for found in _PLAIN_TYPE.finditer(type) if found[1]}


def with_types(type: str, replacements: Mapping[str, str]) -> str:
    """Replace the plain types in a type.

    >>> with_types('STRUCT(HUGEINT INTEGER, b HUGEINT[])', {"HUGEINT": "BIGINT"})
    'STRUCT(HUGEINT INTEGER, b BIGINT[])'
    """
    return _PLAIN_TYPE.sub(lambda found: replacements.get(found[1], found[0]), type)


def decimal_size(type: str) -> tuple[int, int] | None:
    """The precision and scale of a decimal, in DuckDB's spelling or a server's."""
    size = re.match(r"(?i)(?:decimal|numeric)\((\d+), ?(-?\d+)\)", type)
    return (int(size[1]), int(size[2])) if size else None


def decimal_for(whole_digits: int, scale: int) -> str:
    """The type that holds such numbers. Past DECIMAL's limit, only text does."""
    fits = whole_digits + scale <= DECIMAL_DIGITS
    return f"DECIMAL({DECIMAL_DIGITS},{scale})" if fits else "VARCHAR"


def is_widest_decimal(type: str) -> bool:
    """Its scale may have come from the values of one run, and be larger in the next."""
    return type.startswith(f"DECIMAL({DECIMAL_DIGITS},")


def is_exact_number(type: str) -> bool:
    return type in _BITS or type == "BIGNUM" or type.startswith("DECIMAL(")


def is_number(type: str) -> bool:
    return type in FLOATS or is_exact_number(type)


def is_clock(type: str) -> bool:
    return type.startswith(("TIME", "DATE"))


def convert(value: str, source: str, target: str, cast: str = "CAST") -> str:
    if source == target:
        return value
    # DuckDB's own cast of a wide decimal can miss the nearest float.
    if target in FLOATS and (size := decimal_size(source)) and size[0] > DOUBLE_DIGITS:
        value = f"{value}::VARCHAR"
    return f"{cast}({value} AS {target})"


def for_any(value: str, type: str, condition: str, depth: int = 0) -> str:
    """Apply a condition on `{}` to a value, or to each element of a list."""
    if not condition:
        return ""
    if depth == len(brackets(type)) // 2:
        return condition.replace("{}", value)
    each = f"etlx_{depth}"
    inner = for_any(each, type, condition, depth + 1)
    return f"list_bool_or(list_transform({value}, lambda {each}: {inner}))"


def loss(value: str, source: str, target: str) -> str:
    """A condition that is true where the cast changes the value; empty if it never does."""
    if brackets(source) and brackets(source) == brackets(target):
        return for_any(value, source, loss("{}", element(source), element(target)))
    if _always_fits(source, target):
        return ""
    kept = convert(value, source, target, "TRY_CAST")
    if source == "VARCHAR":
        return _parsing_loss(value, kept, target)
    differs = f"TRY_CAST({kept} AS {source}) IS DISTINCT FROM {value}"
    if is_number(source) and (source in FLOATS or target in FLOATS):
        # 0.1 is no float, but a float that prints as 0.1 has lost nothing.
        return f"CASE WHEN {differs} THEN {_digits_differ(value, kept)} END"
    return differs


def respelling(value: str, source: str, target: str, carrier: str) -> str:
    """A condition: text would come back from a number or a BOOLEAN as other text, as '007' would.

    The `carrier` is VARCHAR where the store parses the text itself, and keeps every digit.
    """
    stored = element(target)
    if element(source) != "VARCHAR" or not (is_number(stored) or stored == "BOOLEAN"):
        return ""
    if brackets(source) != brackets(target):
        return f"TRY_CAST({value} AS {target})::VARCHAR IS DISTINCT FROM {value}::VARCHAR"
    if carrier == "VARCHAR":
        condition = r"NOT regexp_full_match({}, '-?(0|[1-9]\d*)(\.\d+)?|NaN|-?Infinity')"
    else:
        condition = f"TRY_CAST({{}} AS {stored})::VARCHAR IS DISTINCT FROM {{}}"
    return for_any(value, source, condition)


def beyond_scale(value: str, scale: int) -> str:
    """A condition: the number, which may be text, has digits after this decimal place."""
    text = f"{value}::VARCHAR"
    fraction = f"length(regexp_extract({text}, '\\.(\\d*)', 1))"
    exponent = f"coalesce(TRY_CAST(regexp_extract({text}, '[eE](.*)', 1) AS INTEGER), 0)"
    zeros = f"length({_digits(value)}) - length(rtrim({_digits(value)}, '0'))"
    return (
        f"regexp_matches({text}, '^[^eE]*[1-9]') AND {fraction} - {exponent} - ({zeros}) > {scale}"
    )


def beyond_second(value: str, digits: int) -> str:
    """A condition: the time, which may be text, has more digits than these after its seconds."""
    return f"regexp_matches({value}::VARCHAR, ':\\d\\d\\.\\d{{{digits}}}\\d*[1-9]')"


def _always_fits(source: str, target: str) -> bool:
    if source in (target, '"NULL"') or target in ("VARCHAR", "JSON"):
        return True
    if source in _BITS and target in _BITS:
        has_sign = not target.startswith("U") or source.startswith("U")
        return has_sign and _BITS[source] <= _BITS[target]
    size = decimal_size(source) or (source in _BITS and (len(str(2 ** _BITS[source])), 0))
    if size and (room := decimal_size(target)):
        return size[1] <= room[1] and size[0] - size[1] <= room[0] - room[1]
    if target == "DOUBLE":
        return source == "FLOAT" or bool(size and size[0] <= DOUBLE_DIGITS)
    return source == "BOOLEAN" and is_number(target)


def _parsing_loss(text: str, parsed: str, target: str) -> str:
    """Text may be spelt in many ways, so what counts is that no digit of it is dropped."""
    if is_number(target):
        changed = f"CASE WHEN {parsed}::VARCHAR <> {text} THEN {_digits_differ(text, parsed)} END"
        return f"({text} IS NOT NULL AND {parsed} IS NULL OR {changed})"
    if is_clock(target):
        finest = TIMESTAMPTZ if target.startswith(("DATE", "TIMESTAMP")) else "TIMETZ"
        differs = f"TRY_CAST({parsed} AS {finest}) <> TRY_CAST({text} AS {finest})"
        return f"({differs} OR {beyond_second(text, 9 if target.endswith('_NS') else 6)})"
    return ""


def _digits(number: str) -> str:
    return f"regexp_replace({number}::VARCHAR, '[eE].*|\\D', '', 'g')"


def _digits_differ(one: str, other: str) -> str:
    return f"{other} IS NULL OR trim({_digits(one)}, '0') <> trim({_digits(other)}, '0')"
