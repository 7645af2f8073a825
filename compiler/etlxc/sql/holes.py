"""Carry holes inside plain strings.

A hole is written as its JSON in hex, between two Unicode noncharacters. To sqlglot that is part of
a name or a string, so SQL with holes parses as it is; and lower-casing leaves it whole.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache

import msgspec

from etlx_plan import text as plan_text
from etlx_plan.escaping import escape
from etlx_plan.text import Context, Hole, Lines, Text

OPEN, CLOSE = "\ufdd0", "\ufdd1"
_MARK = re.compile(f"{OPEN}([0-9a-fA-F]+){CLOSE}")
_SQL_QUOTES = ("string", "escape_string", "dollar_string", "identifier", "bare")


def mark(hole: Hole) -> str:
    return OPEN + msgspec.json.encode(hole).hex() + CLOSE


@cache
def _decode(digits: str) -> Hole:
    hole: Hole = msgspec.json.decode(bytes.fromhex(digits), type=Hole)
    return hole


def has_holes(marked: str) -> bool:
    return OPEN in marked


def is_one_hole(marked: str) -> bool:
    return bool(_MARK.fullmatch(marked))


def is_well_marked(text: str) -> bool:
    """Whether every marker is whole. The author's JavaScript may have cut one up."""
    try:
        return OPEN not in display(text)
    except ValueError:
        return False


def holes_in(marked: str) -> Iterator[Hole]:
    return map(_decode, _MARK.findall(marked))


def to_text(marked: str) -> Text:
    """The plan's form of a marked string."""
    if OPEN not in marked:
        return marked
    parts = _MARK.split(marked)
    return tuple(_decode(part) if i % 2 else part for i, part in enumerate(parts) if part)


def to_lines(marked: str) -> Lines:
    lines = marked.split("\n")
    return tuple(map(to_text, lines)) if OPEN in marked else tuple(lines)


def from_text(text: Text) -> str:
    return plan_text.substitute(text, mark)


def from_lines(lines: Lines) -> str:
    """A plan's SQL in a form that sqlglot can parse."""
    return "\n".join(map(from_text, lines))


def display(marked: str) -> str:
    return plan_text.display(to_text(marked)) if OPEN in marked else marked


def substitute(marked: str, value_of: Callable[[Hole], str]) -> str:
    return plan_text.substitute(to_text(marked), value_of)


def with_contexts(hole: Hole, contexts: tuple[Context, ...]) -> Hole:
    only = contexts[0] if contexts else "text"
    return msgspec.structs.replace(hole, context=contexts if len(contexts) > 1 else only)


def placed(marked: str, context: Context) -> str:
    """A value put in SQL quotes: its text is escaped now, and its holes when they are filled.

    A value that was taken out of other SQL quotes loses those.
    """

    def moved(hole: Hole) -> str:
        inner = hole.contexts
        inner = inner[:-1] if inner and inner[-1] in _SQL_QUOTES else inner
        return mark(with_contexts(hole, inner if context == "text" else (*inner, context)))

    return escape(substitute(marked, moved) if OPEN in marked else marked, context)


def nested(sql: str, context: Context) -> str:
    """SQL put in a string. Its holes are escaped for their own quotes, and then for the string."""
    moved = substitute(sql, lambda hole: mark(with_contexts(hole, (*hole.contexts, context))))
    return escape(moved, context)


def string_literal(marked: str) -> str:
    return f"'{placed(marked, 'string')}'"


def identifier(marked: str) -> str:
    return f'"{placed(marked, "identifier")}"'


def value_text(marked: str) -> Text:
    """The plan's form of a name or path that was taken out of its SQL quotes."""
    return to_text(placed(marked, "text"))
