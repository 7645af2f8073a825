"""How a value is written in each context, so that whatever parses it gets the value back."""

import re
from collections.abc import Callable
from urllib.parse import quote

from etlx_plan.text import Context
from etlx_plan.urls import is_web_url

# A value that has `%XX` escapes, and nothing else that a URL would need escaped.
_PERCENT_ENCODED = r"(?=.*%)(?:[\w.~!$'()*+,;=:{safe}-]|%[0-9A-Fa-f]{{2}})+"


def escape(value: str, context: Context) -> str:
    escaper = _ESCAPERS.get(context)
    return escaper(value) if escaper else value


def objection(value: str, context: Context) -> str:
    """Why no escaping can make a run's value safe in this context; empty if it can."""
    allowed, reason = _LIMITS.get(context, ("", ""))
    return reason if allowed and not re.fullmatch(allowed, value) else ""


def spellings(value: str) -> set[str]:
    """The value as it is, and as each context writes it."""
    return {value, *(escaper(value) for escaper in _ESCAPERS.values())}


def _backslashed(value: str, characters: str) -> str:
    return re.sub(rf"(?a)[\\{characters}]", r"\\\g<0>", value)


def _setting(value: str, quote: str) -> str:
    is_one_word = re.fullmatch(r"""[^\s\\'"=]+""", value)
    return value if is_one_word else quote + _backslashed(value, quote) + quote


def _percent_encoded(value: str, safe: str = "") -> str:
    if re.fullmatch(_PERCENT_ENCODED.format(safe=safe), value):
        return value
    # DuckDB's MySQL driver decodes ASCII only, and every client takes other letters as they are.
    return re.sub(r"[\0-\x7f]+", lambda run: quote(run[0], safe=safe), value)


def _without_globs(path: str) -> str:
    # In a URL, `?` starts the query.
    return path if is_web_url(path) else re.sub(r"[*?\[]", r"[\g<0>]", path)


_ESCAPERS: dict[Context, Callable[[str], str]] = {
    "string": lambda value: value.replace("'", "''"),
    "escape_string": lambda value: value.replace("\\", "\\\\").replace("'", "''"),
    "identifier": lambda value: value.replace('"', '""'),
    "postgres_value": lambda value: _setting(value, "'"),
    "postgres_quoted": lambda value: _backslashed(value, r"\s'"),
    "mysql_value": lambda value: _setting(value, '"'),
    "mysql_quoted": lambda value: _backslashed(value, '"'),
    "url_login": lambda value: _percent_encoded(value, ":"),
    "url_part": _percent_encoded,
    "url_path": lambda value: _percent_encoded(value, "/"),
    "glob": _without_globs,
}

_NO_QUESTION_MARK = (r"[^?]*", "holds a `?`, which MySQL takes only in a `mysql://` URL")
# What a value must match in the contexts that have no escaping, and what to say if it does not.
_LIMITS: dict[Context, tuple[str, str]] = {
    "bare": (r"-?\d+(\.\d+)?|\w+", "stands outside quotes, so it must be a number or a name"),
    "dollar_string": (r"[^$]*", "holds a `$`: put it in single quotes"),
    "plain": (
        r"(?!.*--)[\w./:@-]*",
        "stands where etlxc cannot tell how to quote it, so it may hold only letters, digits and "
        "`_./:@-`. Write it between quotes in the text itself, as in 'WHERE name = ''@ENV.X'''",
    ),
    # DuckDB's driver first tries these settings as a URL, and fails on a `?` however it is quoted.
    "mysql_value": _NO_QUESTION_MARK,
    "mysql_quoted": _NO_QUESTION_MARK,
    "url_host": (r"[\w.:,%\[\]-]*", "stands in a URL's host, and holds what no host name can"),
    "url_base": (
        r"[^\s?#@\\]*",
        "stands as a URL's host, so it may hold no `?`, `#`, `@` or space",
    ),
}
