"""Where in a piece of SQL a placeholder stands."""

from bisect import bisect_right
from functools import cached_property

from sqlglot.tokenizer_core import TokenType

from etlx_plan.text import Context
from etlxc.sql.credentials import is_connecting
from etlxc.sql.text import SqlText
from etlxc.sql.tokens import tokenize, word

_CONTEXTS: dict[TokenType, Context] = {
    TokenType.STRING: "string",
    TokenType.NATIONAL_STRING: "string",
    TokenType.BYTE_STRING: "escape_string",
    TokenType.HEREDOC_STRING: "dollar_string",
    TokenType.IDENTIFIER: "identifier",
}


class Contexts:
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
        return _CONTEXTS.get(self._tokens[index].token_type, "bare")

    def token_text(self, offset: int) -> str:
        return self._tokens[self._index(offset)].text

    @cached_property
    def _statement_starts(self) -> list[int]:
        kinds = (token.token_type for token in self._tokens)
        return [0, *(i + 1 for i, kind in enumerate(kinds) if kind == TokenType.SEMICOLON)]

    def is_connecting(self, offset: int) -> bool:
        starts = self._statement_starts
        return is_connecting(self._tokens, starts[bisect_right(starts, self._index(offset)) - 1])

    def is_path(self, offset: int) -> bool:
        """Whether it is in a string that names a file to read or write."""
        tokens, index = self._tokens, self._index(offset)
        if tokens[index].token_type != TokenType.STRING:
            return False
        if word(tokens, index - 1) in ("FROM", "JOIN", "TO"):
            is_comparison = word(tokens, index - 2) in ("DISTINCT", "SIMILAR")
            return not is_comparison and any(c in tokens[index].text for c in "./")
        while word(tokens, index - 1) == "," and tokens[index - 2].token_type == TokenType.STRING:
            index -= 2
            if index < 2:
                return False
        in_list = word(tokens, index - 1) == "["
        if in_list:
            index -= 1
        elif index != self._index(offset):
            return False
        function = word(tokens, index - 2) if word(tokens, index - 1) == "(" else ""
        return function.startswith("READ_") or function.endswith("_SCAN") or function == "GLOB"
