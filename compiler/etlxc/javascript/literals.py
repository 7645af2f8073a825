"""Read an object literal that is JSON but for its spelling, which is faster than running it."""

import json
import re
from typing import Any, NoReturn

_SPELLING = re.compile(
    r""""[^"]*+"|[\[{]\s*+,"""  # these stay as they are
    r"|(?P<key>[A-Za-z_]\w*+)(?=\s*+:)|'(?P<text>[^'\x00-\x1f]*+)'|(?P<last_comma>,)(?=\s*+[\]}])",
    re.ASCII,
)
# JavaScript rounds a longer integer.
_EXACT_DIGITS = 15


def literal_object(text: str) -> dict[str, Any] | None:
    """The value that JavaScript would give, or None where only JavaScript can tell.

    >>> literal_object("{type: 'view', tags: ['a', 'b'],}")
    {'type': 'view', 'tags': ['a', 'b']}
    >>> literal_object("{type: kind}")
    """
    # The two languages differ in their escapes, and the engine has a check for `undefined`.
    if "\\" in text or "undefined" in text:
        return None
    try:
        value: dict[str, Any] = _DECODER.decode(_SPELLING.sub(_as_json, text))
    except (ValueError, RecursionError):
        return None
    return value


def _as_json(match: re.Match[str]) -> str:
    if match.lastgroup is None:
        return match[0]
    if match.lastgroup == "key":
        return f'"{match[0]}"'
    return "" if match.lastgroup == "last_comma" else json.dumps(match["text"])


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    # JavaScript puts keys that are numbers first, and `__proto__` is no key to it.
    if len(members) < len(pairs) or "__proto__" in members or any(map(str.isdigit, members)):
        _refuse(members)
    return members


def _integer(digits: str) -> int:
    return int(digits) if len(digits) <= _EXACT_DIGITS else _refuse(digits)


def _refuse(value: object) -> NoReturn:
    raise ValueError(value)


_DECODER = json.JSONDecoder(
    object_pairs_hook=_object, parse_int=_integer, parse_float=_refuse, parse_constant=_refuse
)
