"""sqlglot's tokens of a piece of SQL."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar

from sqlglot.dialects.dialect import Dialect
from sqlglot.dialects.duckdb import DuckDB
from sqlglot.errors import TokenError
from sqlglot.parser import Parser
from sqlglot.tokenizer_core import Token, TokenType
from sqlglot.tokens import Tokenizer

from etlx_plan.outline import is_query, outer_words
from etlxc.diagnostics import Problem, Span, codes
from etlxc.sql.text import SqlText

DIALECT = DuckDB()
OPENERS = frozenset({TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE})
CLOSERS = frozenset({TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE})
QUOTED = frozenset(
    {TokenType.STRING, TokenType.BYTE_STRING, TokenType.HEREDOC_STRING, TokenType.IDENTIFIER}
)
STATEMENT_WORDS = frozenset(
    {"ALTER", "ATTACH", "BEGIN", "CALL", "CHECKPOINT", "COMMENT", "COMMIT", "COPY", "CREATE"}
    | {"DELETE", "DETACH", "DROP", "INSERT", "INSTALL", "LOAD", "MERGE", "PRAGMA", "SELECT"}
    | {"SET", "TRUNCATE", "UPDATE", "USE", "WITH"}
)


class _Tokenizer(DuckDB.Tokenizer):
    # sqlglot would return all that follows CALL or EXPLAIN as one token, with no positions.
    COMMANDS: ClassVar[set[TokenType]] = set()


class PerThread(threading.local):
    """Making a tokenizer or a parser is slower than using it on a short text."""

    def __init__(self, dialect: Dialect, tokenizer: type[Tokenizer]) -> None:
        self.tokenizer = tokenizer(dialect)
        self.parser = dialect.parser()


_reused = PerThread(DIALECT, _Tokenizer)


def tokens_of(sql: str) -> list[Token]:
    return _reused.tokenizer.tokenize(sql)


def parser() -> Parser:
    return _reused.parser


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


def words_of(tokens: Iterable[Token]) -> list[str]:
    return ["" if token.token_type in QUOTED else token.text.upper() for token in tokens]


def top_level(tokens: Sequence[Token]) -> Iterator[int]:
    """The indexes of the tokens outside all brackets, with the outermost opening ones."""
    return (index for index, _ in outer_words(words_of(tokens)))


def closing_bracket(tokens: Sequence[Token], inside: int) -> int:
    """The index of the `)` that closes around a token, else the number of tokens."""
    closers = (index for index in top_level(tokens[inside:]) if word(tokens, inside + index) == ")")
    return inside + next(closers, len(tokens) - inside)


def name_end(tokens: Sequence[Token], start: int) -> int:
    """The index after a name such as `a.b.c`."""
    end = start + 1
    while word(tokens, end) == ".":
        end += 2
    return end


def starts_query(tokens: Sequence[Token], index: int = 0) -> bool:
    return is_query(word(tokens, i) for i in range(index, len(tokens)))


def span_of(sql: SqlText, token: Token) -> Span:
    return sql.span(token.start, token.end + 1)
