"""What a placeholder becomes in SQL, which depends on where it stands."""

from collections.abc import Mapping
from typing import NamedTuple

from etlx_plan.text import Context, DateHole, FileHole, ScratchHole, TmpHole
from etlxc.diagnostics import Place, Problem, Report, Span, codes
from etlxc.sql import holes
from etlxc.sql.contexts import Contexts
from etlxc.sql.placeholders import (
    NAMED,
    Found,
    check_spelling,
    find_placeholders,
    has_bare_date,
    is_in_password,
    value_of,
)
from etlxc.sql.text import SqlText


class Occurrence(NamedTuple):
    sql: SqlText
    found: Found

    def locate(self) -> Span:
        return self.sql.span(self.found.start, self.found.end)


def value_in_sql(
    place: Occurrence,
    named: Mapping[str, str],
    context: Context,
    contexts: Contexts,
    report: Report,
) -> str | None:
    """Escaped for its context, with holes marked; `None` if it is just text here."""
    found = place.found
    if found.kind == "escape":
        return found.name
    if found.kind == "bare_date" and not _is_dated_path(found, contexts):
        return None
    if found.kind == "short" and not _is_variable(place, contexts, report):
        return None
    check_spelling(found, place)
    if (value := value_of(found, named)) is None:
        return None
    if context == "bare":
        _check_bare(value, place)
    return holes.placed(value, context)


def is_text_in_sqlx(
    place: Occurrence, context: Context, contexts: Contexts, report: Report
) -> bool:
    """In a `.sqlx` file only dates, `@ENV.NAME` and `[[name]]` outside quotes are placeholders."""
    found = place.found
    spelling = next(find_placeholders(found.name)) if found.kind == "escape" else found
    if spelling.kind in ("date", "bare_date", "now", "env"):
        return False
    if spelling.kind == "insert":
        return context != "bare" or found.kind == "escape"
    # In a path or an address it is probably meant as a placeholder, and would misplace data.
    is_placeholder = found.kind == "short" or (found.kind != "field" and found.name in NAMED)
    is_address = contexts.is_path(found.start) or contexts.is_address(found.start)
    if is_placeholder and is_address and not is_in_password(found, place.sql.text):
        advice = "write `@ENV.NAME` for a variable, or `${...}` for a value known when compiling"
        report.add(codes.SHORT_VARIABLE, place, "in a `.sqlx` file this stays as it is", advice)
    return True


def _is_dated_path(found: Found, contexts: Contexts) -> bool:
    return contexts.is_path(found.start) and has_bare_date(contexts.token_text(found.start))


def _is_variable(place: Occurrence, contexts: Contexts, report: Report) -> bool:
    found, text = place.found, place.sql.text
    if contexts.is_connecting(found.start) or contexts.is_path(found.start):
        return not is_in_password(found, text)
    literal = f"{text[found.start]}!{text[found.start + 1 : found.end]}"
    advice = f"write `@ENV.{found.name}` for the variable, or `{literal}` to keep the text"
    report.add(codes.SHORT_VARIABLE, place, "this stays as it is", advice)
    return False


def _check_bare(value: str, place: Place) -> None:
    for hole in holes.holes_in(value):
        is_path = isinstance(hole, FileHole | TmpHole | ScratchHole)
        if is_path or (isinstance(hole, DateHole) and not hole.format.replace("_", "").isalpha()):
            label = "outside quotes, a value must be a number or a name"
            raise Problem(codes.BAD_PLACEHOLDER, place, label, "put it in single quotes")
