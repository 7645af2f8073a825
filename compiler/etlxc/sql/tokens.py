"""sqlglot's tokens of a piece of SQL."""

import threading
from collections.abc import Iterator, Sequence
from typing import ClassVar

from sqlglot.dialects.duckdb import DuckDB
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token, TokenType

from etlxc.diagnostics import Problem, Span, codes
from etlxc.sql.text import SqlText

DIALECT = DuckDB()
OPENERS = frozenset({TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE})
CLOSERS = frozenset({TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE})
QUOTED = frozenset(
    {TokenType.STRING, TokenType.BYTE_STRING, TokenType.HEREDOC_STRING, TokenType.IDENTIFIER}
)
QUERY_WORDS = frozenset({"SELECT", "FROM", "WITH", "VALUES", "PIVOT", "UNPIVOT", "TABLE"})


class _Tokenizer(DuckDB.Tokenizer):
    # sqlglot would return all that follows CALL or EXPLAIN as one token, with no positions.
    COMMANDS: ClassVar[set[TokenType]] = set()


class _PerThread(threading.local):
    """Making a tokenizer costs more than a short text does."""

    def __init__(self) -> None:
        self.tokenizer = _Tokenizer(DIALECT)


_reused = _PerThread()


def tokens_of(sql: str) -> list[Token]:
    return _reused.tokenizer.tokenize(sql)


def tokenize(sql: SqlText) -> list[Token]:
    tokenizer = _reused.tokenizer
    try:
        return tokenizer.tokenize(sql.text)
    except TokenError as error:
        end = tokenizer.tokens[-1].end + 1 if tokenizer.tokens else 0
        place = sql.slice(min(end, len(sql.text) - 1), len(sql.text))
        raise Problem(codes.BAD_SQL, place, "a quote or a comment is not closed") from error


def word(tokens: Sequence[Token], index: int) -> str:
    """An unquoted token in upper case; nothing for a quoted one, or beyond either end."""
    if 0 <= index < len(tokens) and tokens[index].token_type not in QUOTED:
        return tokens[index].text.upper()
    return ""


def top_level(tokens: Sequence[Token]) -> Iterator[int]:
    """The indexes of the tokens outside all brackets, with the outermost opening ones."""
    depth = 0
    for index, token in enumerate(tokens):
        if depth == 0:
            yield index
        depth += (token.token_type in OPENERS) - (token.token_type in CLOSERS)


def starts_query(tokens: Sequence[Token], index: int = 0) -> bool:
    while word(tokens, index) == "(":
        index += 1
    return word(tokens, index) in QUERY_WORDS


def span_of(sql: SqlText, token: Token) -> Span:
    return sql.span(token.start, token.end + 1)
