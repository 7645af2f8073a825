"""Values from metadata, as SQL."""

import re
from collections.abc import Iterable

from etlx_plan.filling import quote_string

# Metadata keeps `1.10` and `1e3` as text.
_FRACTION = r"-?(0|[1-9]\d*)(\.\d+|(\.\d+)?[eE][+-]?\d+)"
_DATE = r"\d{4}-\d\d-\d\d"
_TIMESTAMP = rf"{_DATE}([ T]\d\d:\d\d(:\d\d(\.\d+)?)?)?"
_WRITTEN_AS = {
    "DOUBLE": _FRACTION,
    "DATE": _DATE,
    "TIMESTAMP": _TIMESTAMP,
    "TIMESTAMPTZ": rf"{_TIMESTAMP} ?(Z|[+-]\d\d(:?\d\d)?)?",
}


def literal(value: object) -> str:
    match value:
        case None:
            return "NULL"
        case bool() | int() | float():
            return repr(value).lower()
        case list():
            return f"[{', '.join(map(literal, value))}]"
        case dict():
            fields = (f"{quote_string(key)}: {literal(inner)}" for key, inner in value.items())
            return f"{{{', '.join(fields)}}}" if value else "MAP {}"
    return quote_string(str(value))


def inferred_type(values: Iterable[object]) -> str:
    """The type that a column's values suggest; nothing where DuckDB's own choice will do."""
    present = [value for value in values if value is not None]
    kinds = set(map(type, present))
    if kinds <= {int} or kinds <= {bool} or kinds & {list, dict}:
        return ""
    texts = [value for value in present if isinstance(value, str)]
    for kind, pattern in _WRITTEN_AS.items():
        others = {int, float} if kind == "DOUBLE" else set()
        if kinds - {str} <= others and all(re.fullmatch(pattern, text) for text in texts):
            return kind
    return "VARCHAR"
