"""Mask credentials in text that a diagnostic quotes or the plan keeps as documentation."""

import re

from etlx_plan.secrets import IN_ADDRESS, SECRET_WORD, is_secret_name
from etlx_plan.text import MASK

_IN_ADDRESS = re.compile(IN_ADDRESS)
_PARQUET_KEY = r"add_parquet_key\s*\(\s*'[^']*'\s*,\s*"
_QUOTED = r"""'(?P<single>(?:[^']|'')+)'|"(?P<double>[^"]+)"|\$\$(?P<dollars>.+?)\$\$"""
_ASSIGNMENT = (
    rf"""(?i)(?:(?:{SECRET_WORD}|authorization)(?:["']? ?[:=] *| +(?=['$]))|{_PARQUET_KEY})"""
)
_IN_SQL = re.compile(f"{_ASSIGNMENT}(?:{_QUOTED})")
_IN_SOURCE = re.compile(rf"""{_ASSIGNMENT}(?:{_QUOTED}|(?P<bare>(?:Bearer |Basic )?[^\s"']+))""")
_CONNECTING = re.compile(
    r"(?i)\b(?:secret(?: +\w+)?\s*\(|attach\s|set\s+\w+(?: \w+)?\s*(?:=|to\b))"
    r"|add_parquet_key|key_value"
)


def redact(text: str) -> str:
    """Prose or SQL, with the credentials in its addresses and connecting statements masked."""
    if ":" not in text and "=" not in text and "'" not in text and "$$" not in text:
        return text
    masked = _mask(_IN_ADDRESS, text, MASK)
    return _mask(_IN_SQL, masked, MASK) if _CONNECTING.search(text) else masked


def credentials_in(text: str) -> set[str]:
    """The values that `redact` masks, less any quote or punctuation that follows them."""
    patterns = (_IN_ADDRESS, _IN_SQL) if _CONNECTING.search(text) else (_IN_ADDRESS,)
    found = {match[match.lastgroup or 0] for each in patterns for match in each.finditer(text)}
    return {value.rstrip("\"'`).,") for value in found if not _is_variable(value)}


def redact_line(line: str) -> str:
    """A line of a document, with any credential masked and every column in its place."""
    return _mask(_IN_SOURCE, _mask(_IN_ADDRESS, line, ""), "")


def redact_values(value: object, key: str = "") -> object:
    """Metadata, with credentials masked."""
    if isinstance(value, dict):
        return {name: redact_values(inner, name) for name, inner in value.items()}
    if isinstance(value, list):
        return [redact_values(inner, key) for inner in value]
    if is_secret_name(key) and value and value is not True and not _is_variable(str(value)):
        return MASK
    return redact(value) if isinstance(value, str) else value


def _is_variable(text: str) -> bool:
    return bool(re.fullmatch(r"""(\w+ )?@(ENV\.\w+|\.?[A-Z_][A-Z\d_]*)['",)]*""", text))


def _mask(pattern: re.Pattern[str], text: str, mask: str) -> str:
    def masked(match: re.Match[str]) -> str:
        start, end = match.span(match.lastgroup or 0)
        if _is_variable(text[start:end]):
            return match[0]
        return text[match.start() : start] + (mask or "*" * (end - start)) + text[end : match.end()]

    return pattern.sub(masked, text)
