"""Parse BigQuery statements, keeping each function call as the author wrote it."""

import threading
from collections.abc import Container, Iterator
from contextlib import suppress
from typing import ClassVar

from sqlglot import exp
from sqlglot.dialects.bigquery import BigQuery
from sqlglot.errors import TokenError
from sqlglot.parsers.bigquery import BigQueryParser
from sqlglot.tokenizer_core import Token, TokenType

from etlxc.diagnostics import Problem, codes
from etlxc.sql.parsing import too_deep_at
from etlxc.sql.text import SqlText
from etlxc.sql.tokens import QUOTED, PerThread, word, words_of

# sqlglot rewrites the arguments of the functions that it knows. With this suffix it knows none.
_DISGUISE = "\ufdd3"


class _Tokenizer(BigQuery.Tokenizer):
    COMMANDS: ClassVar[set[TokenType]] = set()


_reused = PerThread(BigQuery(), _Tokenizer)
_switching = threading.Lock()


def split(sql: SqlText) -> Iterator[tuple[SqlText, list[Token]]]:
    tokens = _tokenize(sql)
    candidates = tokens if ";" in sql.text else ()
    ends = [token.start for token in candidates if token.token_type == TokenType.SEMICOLON]
    if not ends:
        yield from [(sql, tokens)] if tokens else []
        return
    for start, end in zip([-1, *ends], [*ends, len(sql.text)], strict=True):
        part = sql.slice(min(start + 1, end), end).strip()
        tokens = _tokenize(part)
        # The statements in a procedure's body do not run when it is created.
        if "PROCEDURE" in words_of(tokens[1:4]) and tokens[0].token_type == TokenType.CREATE:
            rest = sql.slice(start + 1, len(sql.text)).strip()
            yield rest, tokens[:1]
            return
        if tokens:
            yield part, tokens


def tokens_of(sql: str) -> list[Token]:
    return _reused.tokenizer.tokenize(sql)


def _tokenize(sql: SqlText) -> list[Token]:
    try:
        return tokens_of(sql.text)
    except TokenError as error:
        raise Problem(codes.BAD_SQL, sql, "a quote or a comment is not closed") from error


def parse(sql: str, tokens: list[Token], functions: Container[str] = ()) -> exp.Expr | None:
    """Each call of one of the `functions`, named in upper case, becomes an `exp.Anonymous`."""
    if too_deep_at(tokens):
        return None
    bracket = TokenType.L_PAREN
    for index in [n for n, token in enumerate(tokens[1:]) if token.token_type is bracket]:
        name = tokens[index]
        if name.text.upper() in functions and _is_call(tokens, index):
            name.token_type, name.text = TokenType.VAR, name.text + _DISGUISE
    # sqlglot's function builders can fail in any way on arguments that they do not expect.
    with suppress(Exception):
        if word(tokens, 0) == "ASSERT":
            return _assertion(sql, tokens)
        return _trees(tokens, sql)[0]
    return None


def _trees(tokens: list[Token], sql: str) -> list[exp.Expr | None]:
    """sqlglot would copy each FROM clause to look for arrays, which `unnest_paths` finds.

    The switch is on a compiled class, which can have no subclass.
    """
    with _switching:
        BigQueryParser.SUPPORTS_IMPLICIT_UNNEST = False
        try:
            return _reused.parser.parse(tokens, sql)
        finally:
            BigQueryParser.SUPPORTS_IMPLICIT_UNNEST = True


def _assertion(sql: str, tokens: list[Token]) -> exp.Expr:
    """`ASSERT condition [AS 'message']`, as a query that fails."""
    has_message = word(tokens, len(tokens) - 2) == "AS"
    [condition] = _trees(tokens[1 : -2 if has_message else None], sql)
    message = exp.Literal.string(tokens[-1].text if has_message else "an ASSERT failed")
    fails = exp.Not(this=exp.Is(this=exp.Paren(this=condition), expression=exp.true()))
    error = exp.Anonymous(this="ERROR", expressions=[message])
    return exp.Select(expressions=[error], where=exp.Where(this=fails))


def _is_call(tokens: list[Token], index: int) -> bool:
    """`* REPLACE (...)` and `* EXCEPT (...) REPLACE (...)` are not."""
    kind = tokens[index].token_type
    if kind == TokenType.REPLACE:
        return tokens[index - 1].token_type not in (TokenType.STAR, TokenType.R_PAREN)
    return kind not in QUOTED


def name_of(node: exp.Expr) -> str:
    return node.name.removesuffix(_DISGUISE)
