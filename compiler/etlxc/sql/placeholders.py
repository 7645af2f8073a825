"""How placeholders are spelt, and what they become in text that is not SQL."""

import re
from collections.abc import Iterator, Mapping
from enum import Enum, auto
from typing import Any, NamedTuple

from etlx_plan.filling import DATE_FIELD
from etlx_plan.secrets import secrets_in_address
from etlx_plan.text import DateHole, EnvHole, NowHole
from etlxc.diagnostics import Place, Problem, Report, codes
from etlxc.sql import holes
from etlxc.sql.addresses import has_url_form
from etlxc.sql.credentials import protect_address
from etlxc.sql.nesting import nest_in_url
from etlxc.sql.text import Written

NAMED = {
    **dict.fromkeys(("table", "table_name", "tablename"), "table"),
    **dict.fromkeys(("file", "fname", "filename", "file_name"), "file"),
    **dict.fromkeys(("path", "filepath", "file_path"), "file"),
    **dict.fromkeys(("tmp", "tmp_path"), "tmp"),
}
_DAY_FIELD = r"(?:YYYY|AAAA|YY|AA|MM|DD|HH(?:[-_.:]?mm(?:[-_.:]?SS)?)?)"
# `{yyyy-MM-dd}` or `{YYYY-MM-DD-1}`
_ALMOST_DATE = (
    rf"(?<!\$)\{{(?i:(?=[^{{}}]{{0,20}}yyyy)(?:(?:{DATE_FIELD}|MI)[-_/.: T]{{0,3}}){{1,8}}"
    r"(?: ?[-+] ?\d+ ?[a-z]{0,6})?)\}"
)
_PLACEHOLDER = re.compile(
    r"<(?P<key>[\w-]+)>"
    rf"|\{{(?P<named>{'|'.join(NAMED)})\}}"
    r"|\{(?P<now>TSTAMP|STAMP|TS)\}"
    rf"|\{{(?P<date>(?:{DATE_FIELD})(?:[-_/.: T]*(?:{DATE_FIELD})){{0,7}})\}}"
    rf"|(?P<misspelt>{_ALMOST_DATE}|(?<!\w)@(?:env|Env)\.[A-Z][A-Z\d_]*\b)"
    r"|@ENV\.(?P<env>[A-Za-z_][A-Za-z\d_]*)"
    r"|(?<![^\W_])(?:@\.?|\$)(?P<short>[A-Z][A-Z\d_]*)(?![\w$])"
    r"|\[\[ ?(?P<insert>[^\[\]\n,']+?) ?\]\]"
    r"""|@(?P<field>\w+|"[^"\n]+")"""
    rf"|(?:(?<![A-Z])|(?=YYYY))(?P<bare_date>{_DAY_FIELD}(?:[-_./T]?{_DAY_FIELD}){{0,5}}"
    # Lower-case fields are taken in, so that `check_spelling` can refuse them.
    r"(?:(?:[-_./]?(?:mm|dd|DD)){1,2}(?![a-z]))?)(?![A-Z])"
    r"|(?P<escape>[<{@$\[YAMDH])!"
)
# A minute in the place of the month, a month in that of the minute, or a day in lower case.
_MIXED_UP = re.compile(r"^(?!.*HH)(?=.*(?:YY|AA|DD)).*mm|(?:YY|AA)[-_/.]?mm|HH[-_.:]?MM|dd")
# Looking for the first characters is many times faster than the full pattern.
# It starts with one set of characters, which `re` scans for without trying the rest.
_START = re.compile(r"([<{@$\[YAMDH])(?:\1|!|(?<![YAMDH]))")


class Style(Enum):
    """Which of the loose spellings count."""

    TEXT = auto()  # neither
    SUBJECT = auto()  # bare dates
    ADDRESS = auto()  # short variables
    PATH = auto()  # both


class Found(NamedTuple):
    kind: str
    name: str
    start: int
    end: int


def find_placeholders(text: str) -> Iterator[Found]:
    """Everything spelt like a placeholder. For an `escape`, the name is the literal text."""
    position = 0
    while start := _START.search(text, position):
        position = start.start() + 1
        match = _PLACEHOLDER.match(text, start.start())
        if match is None or match.lastgroup is None:
            continue
        if match.lastgroup != "escape":
            position = match.end()
            yield Found(match.lastgroup, match[match.lastgroup], *match.span())
        elif literal := _PLACEHOLDER.match(match[0][0] + text[match.end() : match.end() + 200]):
            position = match.end() + len(literal[0]) - 1
            if literal.lastgroup != "escape":
                yield Found("escape", literal[0], match.start(), position)


def has_bare_date(text: str) -> bool:
    """A lone `MM` or `DD` is a date only beside a clearer one."""
    dates = [found.name for found in find_placeholders(text) if found.kind == "bare_date"]
    return any(
        "YYYY" in date or ("MM" in date and len(date) > 2 and date != "MMMM") for date in dates
    )


def is_in_password(found: Found, text: str) -> bool:
    spans = secrets_in_address(text) if text[found.start] == "$" else ()
    return any(start <= found.start < end for start, end in spans)


def check_spelling(found: Found, place: Place) -> None:
    """Refuse what was meant as a placeholder, and would stay as text or give a wrong date."""
    if found.kind == "misspelt":
        label = "this is almost a placeholder, and would stay as text"
        spelling = (
            "`@ENV.NAME`" if found.name[0] == "@" else "`{YYYY-MM-DD HH:mm:SS}` or a part of it"
        )
        literal = f"{found.name[0]}!{found.name[1:]}"
        advice = f"write {spelling}; or `{literal}` to keep the text"
        raise Problem(codes.BAD_PLACEHOLDER, place, label, advice)
    if found.kind in ("date", "bare_date") and _MIXED_UP.search(found.name):
        label = "`MM` is the month, `DD` the day, and `mm` the minute"
        raise Problem(codes.BAD_PLACEHOLDER, place, label, "write them as in `{YYYY-MM-DD HH:mm}`")


def value_of(found: Found, named: Mapping[str, str]) -> str | None:
    """The marked value of a placeholder, wherever it stands; `None` if it is just text."""
    match found.kind:
        case "key" | "named":
            return named.get(NAMED.get(found.name, ""))
        case "now":
            return holes.mark(NowHole())
        case "date" | "bare_date":
            return holes.mark(DateHole(found.name))
        case "env" | "short":
            return holes.mark(EnvHole(found.name))
    return None


def resolve_text(
    source: Written, style: Style, named: Mapping[str, str], report: Report | None = None
) -> str:
    """With holes marked. Given a report, credentials in addresses and paths become holes too."""
    text = source.text
    has_variables = style in (Style.ADDRESS, Style.PATH)
    has_dates = style in (Style.SUBJECT, Style.PATH)
    parts: list[str] = []
    done = 0
    for found in find_placeholders(text):
        if found.kind == "short" and (not has_variables or is_in_password(found, text)):
            continue
        if found.kind == "bare_date" and not (has_dates and has_bare_date(text)):
            continue
        check_spelling(found, source)
        value = found.name if found.kind == "escape" else value_of(found, named)
        if value is not None:
            parts += text[done : found.start], value
            done = found.end
    marked = "".join(parts) + text[done:]
    if report and has_variables and (style is Style.ADDRESS or "://" in marked):
        marked = protect_address(marked, source, report)
    is_url = has_variables and holes.has_holes(marked) and has_url_form(marked)
    return nest_in_url(marked) if is_url else marked


def scalar_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def fill_own_keys(text: str, own_keys: Mapping[str, Any], *, depth: int = 3) -> str:
    def value_of(match: re.Match[str]) -> str:
        value = own_keys.get(match[1])
        if value is None or isinstance(value, dict | list) or match[0] in str(value):
            return match[0]
        return fill_own_keys(scalar_text(value), own_keys, depth=depth - 1)

    return re.sub(r"<([\w-]+)>", value_of, text, count=100) if own_keys and depth else text
