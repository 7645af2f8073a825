"""Find the tables, files and table functions that a statement reads.

>>> tokens = Tokens("WITH a AS (FROM a) SELECT extract(day FROM d) FROM a, pg.b x JOIN f(1) ON 1")
>>> [(each.parts, each.is_call, each.has_alias) for each in references(tokens)]
[(('a',), False, False), (('pg', 'b'), False, True), (('f',), True, False)]
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from etlx_exec.statements.tokens import Tokens

_QUERY_STARTS = {"SELECT", "FROM", "VALUES", "TABLE", "INSERT", "UPDATE", "DELETE", "MERGE"}
# A table follows these words at the start of a query, and no list of tables.
_BEFORE_ONE_TABLE = {
    "PIVOT",
    "UNPIVOT",
    "PIVOT_WIDER",
    "PIVOT_LONGER",
    "SUMMARIZE",
    "TABLE",
    "COPY",
}
_AFTER_TABLES = {
    "SELECT", "VALUES", "WHERE", "GROUP", "HAVING", "WINDOW", "QUALIFY", "ORDER", "LIMIT", "OFFSET",
    "FETCH", "UNION", "EXCEPT", "INTERSECT", "SET", "RETURNING", "CONFLICT",
}  # fmt: skip
_NO_ALIAS = (_AFTER_TABLES - {"VALUES", "SET", "CONFLICT"}) | {
    "JOIN", "LEFT", "RIGHT", "INNER", "FULL", "CROSS", "NATURAL", "POSITIONAL", "ASOF", "SEMI",
    "ANTI", "ON", "USING", "TABLESAMPLE", "PIVOT", "UNPIVOT", "AT", "TO", "WITH", "FOR",
}  # fmt: skip
_FUNCTIONS_WITH_FROM = {"EXTRACT", "SUBSTRING", "TRIM", "OVERLAY"}


class Reference(NamedTuple):
    # Empty for a file's path in a string.
    parts: tuple[str, ...]
    # Its first token and the one after its last. A call's arguments are included.
    start: int
    end: int
    is_call: bool
    has_alias: bool


@dataclass
class _Scope:
    """The state of the scan inside one pair of brackets."""

    expects_table: bool = False
    in_tables: bool = False
    is_function: bool = False
    in_with: bool = False
    is_recursive: bool = False
    ctes: set[str] = field(default_factory=set)
    # The CTE that is being defined. Unless it is recursive, it does not see itself.
    defining: str = ""


def references(tokens: Tokens) -> Iterator[Reference]:
    scopes = [_Scope()]
    for index, word in enumerate(tokens.words):
        scope = scopes[-1]
        if word in ("(", "[", "{"):
            is_function = tokens.word(index - 1) in _FUNCTIONS_WITH_FROM
            scopes.append(_Scope(scope.expects_table, scope.expects_table, is_function))
            scope.expects_table = False
        elif word in (")", "]", "}"):
            scopes = scopes[:-1] or scopes
        elif _follow_keyword(tokens, index, scope) or not scope.expects_table:
            continue
        elif word not in ("LATERAL", ":") and tokens.word(index + 1) != ":":  # `alias: table`
            scope.expects_table = False
            found = _reference(tokens, index)
            name = found.parts[0].lower() if len(found.parts) == 1 and not found.is_call else None
            if not any(name in each.ctes for each in scopes):
                yield found


def _follow_keyword(tokens: Tokens, index: int, scope: _Scope) -> bool:
    """Update the scope. False if the token does not steer the statement."""
    word, before = tokens.words[index], tokens.word(index - 1)
    if scope.in_with and _follow_ctes(tokens, index, scope):
        return True
    if word == "WITH" and tokens.word(index + 1) not in ("ORDINALITY", "TIME"):
        scope.in_with, scope.expects_table, scope.in_tables = True, False, False
    elif word == "FROM" and not (scope.is_function or tokens.ends_comparison(index)):
        scope.in_tables, scope.expects_table = True, before != "DELETE"
    elif word == "JOIN" or (word == "," and scope.in_tables):
        scope.expects_table = True
    elif word == "USING" and tokens.word(index + 1) != "SAMPLE":
        # In a join, columns in brackets follow it. In a DELETE or a MERGE, a table does.
        scope.expects_table = not scope.in_tables or tokens.word(index + 1) != "("
        scope.in_tables = True
    elif word in _BEFORE_ONE_TABLE and _starts_query(tokens, index):
        scope.expects_table, scope.in_tables = True, False
    elif word in _AFTER_TABLES and not (word in ("SET", "CONFLICT") and scope.expects_table):
        scope.expects_table = scope.in_tables = False
    else:
        return False
    return True


def _starts_query(tokens: Tokens, index: int) -> bool:
    before = tokens.word(index - 1)
    if before == ")":  # either a CTE ends here, or a subquery that `PIVOT (...)` follows
        return tokens.word(index + 1) != "("
    return index == 0 or before in ("(", "AS", "UNION", "ALL", "EXCEPT", "INTERSECT", "NAME")


def _follow_ctes(tokens: Tokens, index: int, scope: _Scope) -> bool:
    """False at the word that ends the WITH clause."""
    word, before = tokens.words[index], tokens.word(index - 1)
    if before == "WITH" and word == "RECURSIVE":
        scope.is_recursive = True
    elif before in ("WITH", "RECURSIVE", ","):
        scope.defining = tokens.names[index].lower()
        scope.ctes |= {scope.defining} if scope.is_recursive else set()
    elif word == "," or word in _QUERY_STARTS or word in _BEFORE_ONE_TABLE:
        scope.ctes.add(scope.defining)
        scope.in_with = word == ","
    return scope.in_with


def _reference(tokens: Tokens, index: int) -> Reference:
    parts, end = tokens.dotted(index)
    is_call = tokens.word(end) == "(" and tokens.word(index - 1) != "COPY"
    end = tokens.after(end) if is_call else end
    has_alias = tokens.word(index - 1) == ":" or (
        bool(tokens.name(end)) and tokens.word(end) not in _NO_ALIAS
    )
    return Reference(parts if parts[0] else (), index, end, is_call, has_alias)
