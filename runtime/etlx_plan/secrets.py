"""Recognise credentials by their names, and in connection strings and URLs."""

import re
from collections.abc import Iterator

from etlx_plan.text import MASK

SECRET_WORD = (
    r"password|passwd|pwd|secret|token|(?:encryption|account|api|access)[-_]?key|key_value"
)
_NAME = rf"(?i)(?:.*[-_])?(?:{SECRET_WORD}|pass|passphrase|authorization|cookie|connection_string)"
# The group that matches is the credential. `doubled` is a quoted value inside a SQL string.
IN_ADDRESS = (
    r"://[^\s:/@]*:(?P<userinfo>[^\s/]+|(?!\d+/)[^\s@]{1,256}(?=@[\w\[.-]+(?:[:/?\s'\"]|$)))@"
    rf"|(?i:(?:{SECRET_WORD}|\bsig|signature) ?= ?)"
    r"(?:''(?P<doubled>.+?)''|'(?P<single>(?:[^'\\]|\\.)+)'"
    r"""|\\?"(?P<double>(?:[^"\\]|\\.)+?)\\?\""""
    r"|(?P<plain>(?:(?!&\w+=)[^\s;])+))"
)


def is_secret_name(name: str) -> bool:
    return bool(re.fullmatch(_NAME, name))


def is_secret_parameter(name: str) -> bool:
    """For a header, or a parameter of a URL. Elsewhere a `key` is more often a column."""
    return is_secret_name(name) or name.lower() in ("key", "sig", "signature")


def secrets_in_address(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each credential in a connection string or a URL."""
    return (match.span(match.lastgroup or 0) for match in re.finditer(IN_ADDRESS, text))


def masked_address(text: str) -> str:
    """`https://ann:secret@host/a` becomes `https://ann:***@host/a`."""
    for start, end in reversed(list(secrets_in_address(text))):
        text = text[:start] + MASK + text[end:]
    return text
