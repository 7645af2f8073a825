"""Find the tables and other objects that a statement changes.

>>> [(each.parts, each.needs_rows) for each in targets(Tokens("DELETE FROM s.a USING b"))]
[(('s', 'a'), True)]
>>> [(each.parts, each.needs_rows) for each in targets(Tokens("DROP TABLE IF EXISTS a"))]
[(('a',), False)]
"""

from collections.abc import Iterator
from typing import NamedTuple

from etlx_exec.statements.outlines import after_ctes
from etlx_exec.statements.tokens import Tokens

_OBJECTS = {"TABLE", "VIEW", "MACRO", "FUNCTION", "SEQUENCE", "TYPE", "INDEX", "SCHEMA", "SECRET"}


class Target(NamedTuple):
    parts: tuple[str, ...]
    # The first token of its name, and the one after the last.
    start: int
    end: int
    # The word for what it is, such as TABLE or INDEX.
    kind: str = "TABLE"
    # False if the statement replaces or drops it.
    needs_rows: bool = True
    # The statement creates it only if it is absent.
    if_absent: bool = False


def targets(tokens: Tokens) -> Iterator[Target]:
    """A table that a new foreign key refers to counts too, since it may not be a view."""
    verb = after_ctes(tokens, len(tokens))
    match tokens.word(verb):
        case "INSERT" | "MERGE":
            yield _named(tokens, tokens.find({"INTO"}, verb, len(tokens)) + 1)
        case "UPDATE" | "DELETE" | "TRUNCATE":
            yield _named(tokens, verb + 1 + (tokens.word(verb + 1) in ("FROM", "TABLE")))
        case "COPY" if tokens.word(tokens.find({"FROM", "TO"}, 1, len(tokens))) == "FROM":
            yield _named(tokens, 1)
        case "COMMENT":
            named = _named(tokens, 3)
            is_column = tokens.word(2) == "COLUMN"
            yield named._replace(parts=named.parts[:-1], end=named.end - 2) if is_column else named
        case "CREATE" | "DROP" | "ALTER":
            yield from _defined(tokens)


def _defined(tokens: Tokens) -> Iterator[Target]:
    verb, at = tokens.word(0), tokens.find(_OBJECTS, 1, len(tokens))
    kind, is_temporary = tokens.word(at), {"TEMP", "TEMPORARY"} & {*tokens.words[:at]}
    if is_temporary or kind in ("", "SCHEMA", "SECRET"):
        return
    if (verb, kind) == ("CREATE", "INDEX"):
        yield _named(tokens, tokens.find({"ON"}, at, len(tokens)) + 1)
        return
    at += 1 + (kind in ("MACRO", "FUNCTION") and tokens.word(at + 1) == "TABLE")
    if_absent = tokens.follows(at, "IF", "NOT", "EXISTS")
    at += 3 * if_absent + 2 * tokens.follows(at, "IF", "EXISTS")
    yield _named(tokens, at)._replace(kind=kind, needs_rows=verb == "ALTER", if_absent=if_absent)
    for index, word in enumerate(tokens.words):
        if word == "REFERENCES":
            yield _named(tokens, index + 1)


def _named(tokens: Tokens, start: int) -> Target:
    parts, end = tokens.dotted(start)
    return Target(parts, start, end)
