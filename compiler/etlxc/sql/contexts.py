"""Tell where in a piece of SQL a placeholder stands: in which quotes, and whether in a path."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property

from sqlglot.tokenizer_core import Token, TokenType

from etlx_plan.text import Context, FileHole
from etlxc.sql import holes
from etlxc.sql.credentials import is_connecting
from etlxc.sql.text import SqlText
from etlxc.sql.tokens import CLOSERS, OPENERS, tokenize, word

_CONTEXTS: dict[TokenType, Context] = {
    TokenType.STRING: "string",
    TokenType.NATIONAL_STRING: "string",
    TokenType.BYTE_STRING: "escape_string",
    TokenType.HEREDOC_STRING: "dollar_string",
    TokenType.IDENTIFIER: "identifier",
}
_CLAUSES = ("SELECT", "FROM", "GROUP BY", "ORDER BY", "RETURNING")


def context_of(token: Token) -> Context:
    return _CONTEXTS.get(token.token_type, "bare")


def is_distinct_from(tokens: Sequence[Token], index: int) -> bool:
    """Whether a token is the FROM of `IS DISTINCT FROM`, which starts no clause."""
    return word(tokens, index - 1) == "DISTINCT" and word(tokens, index) == "FROM"


def path_function(tokens: Sequence[Token], index: int) -> str:
    """If a token is a path, the word that makes it one, such as FROM, TO or READ_CSV."""
    token, before = tokens[index], word(tokens, index - 1)
    is_file = any(isinstance(hole, FileHole) for hole in holes.holes_in(token.text))
    if token.token_type != TokenType.STRING and not is_file:
        return ""
    if is_file and before == "," and _clause_of(tokens, index) == "FROM":
        return "FROM"
    if before in ("FROM", "JOIN", "TO"):
        is_comparison = is_distinct_from(tokens, index - 1) or word(tokens, index - 2) == "SIMILAR"
        looks_like_path = is_file or "." in token.text or "/" in token.text
        return before if looks_like_path and not is_comparison else ""
    first = index
    while first >= 2 and word(tokens, first - 1) == "," and not word(tokens, first - 2):
        first -= 2
    if word(tokens, first - 1) == "[":
        first -= 1
    elif first != index:
        return ""
    function = word(tokens, first - 2) if word(tokens, first - 1) == "(" else ""
    takes_path = function.startswith(("READ_", "PARQUET_")) or function.endswith("_SCAN")
    return function if takes_path or function == "GLOB" else ""


def _clause_of(tokens: Sequence[Token], index: int) -> str:
    """The last clause that starts before a token, within its brackets."""
    depth = 0
    for at in reversed(range(index)):
        depth += (tokens[at].token_type in CLOSERS) - (tokens[at].token_type in OPENERS)
        if depth < 0:
            break
        if depth == 0 and word(tokens, at) in _CLAUSES and not is_distinct_from(tokens, at):
            return word(tokens, at)
    return ""


class Contexts:
    """Answers by offset in the text."""

    def __init__(self, sql: SqlText) -> None:
        self._tokens = tokenize(sql)
        self._starts = [token.start for token in self._tokens]

    def _index(self, offset: int) -> int:
        return bisect_right(self._starts, offset) - 1

    def at(self, offset: int) -> Context | None:
        """`None` in a comment."""
        index = self._index(offset)
        if index < 0 or offset > self._tokens[index].end:
            return None
        return context_of(self._tokens[index])

    def token_text(self, offset: int) -> str:
        return self._tokens[self._index(offset)].text

    @cached_property
    def _statement_starts(self) -> list[int]:
        kinds = (token.token_type for token in self._tokens)
        return [0, *(i + 1 for i, kind in enumerate(kinds) if kind == TokenType.SEMICOLON)]

    def _statement_start(self, offset: int) -> int:
        starts = self._statement_starts
        return starts[bisect_right(starts, self._index(offset)) - 1]

    def is_connecting(self, offset: int) -> bool:
        return is_connecting(self._tokens, self._statement_start(offset))

    def is_address(self, offset: int) -> bool:
        """Whether it is in a statement that connects, other than `SET VARIABLE`."""
        second = word(self._tokens, self._statement_start(offset) + 1)
        return self.is_connecting(offset) and second != "VARIABLE"

    def is_path(self, offset: int) -> bool:
        """Whether it is in a string that names a file to read or write."""
        return bool(path_function(self._tokens, self._index(offset)))
