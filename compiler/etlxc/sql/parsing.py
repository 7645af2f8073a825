"""Parse one statement with sqlglot; where it cannot, ask DuckDB whether the SQL is valid."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial
from typing import TYPE_CHECKING

from sqlglot import exp
from sqlglot.errors import ParseError
from sqlglot.tokenizer_core import Token, TokenType

from etlxc.diagnostics import Problem, Span, codes, limits
from etlxc.sql import holes
from etlxc.sql.lossless import parse_whole
from etlxc.sql.shapes import as_sqlglot_reads
from etlxc.sql.text import SqlText
from etlxc.sql.tokens import CLOSERS, OPENERS, parser, span_of

if TYPE_CHECKING:
    import duckdb

# sqlglot logs each statement that it passes over.
logging.getLogger("sqlglot").addHandler(logging.NullHandler())

_NESTING = OPENERS | {TokenType.CASE}
_UNNESTING = CLOSERS | {TokenType.END}
_PREFIXES = frozenset({TokenType.NOT, TokenType.DASH, TokenType.PLUS, TokenType.TILDE})
# sqlglot also takes a lone expression for a statement.
_NOT_STATEMENTS = (exp.Command, exp.Condition, exp.Alias, exp.Star, exp.Tuple, exp.Identifier)


def parse_tree(sql: str, tokens: list[Token]) -> exp.Expr | None:
    """The tree of one statement, if sqlglot understands it."""
    return parse_whole(tokens, partial(_parse, sql))


def _parse(sql: str, tokens: list[Token]) -> exp.Expr | None:
    # sqlglot's function builders can fail in any way on arguments that they do not expect.
    with suppress(Exception):
        tree = parser().parse(as_sqlglot_reads(tokens), sql)[0]
        return None if isinstance(tree, _NOT_STATEMENTS) else tree
    return None


def parse_statement(sql: SqlText, tokens: list[Token]) -> exp.Expr | None:
    """As `parse_tree`, but SQL that DuckDB does not take either is a problem."""
    if token := too_deep_at(tokens):
        label = f"the SQL is nested more than {limits.SQL_DEPTH} deep"
        raise Problem(codes.OVER_LIMIT, span_of(sql, token), label, "split it up with CTEs")
    tree = parse_tree(sql.text, tokens)
    if tree is None:
        _check_syntax(sql, tokens)
    return tree


def too_deep_at(tokens: Sequence[Token]) -> Token | None:
    """The first token that is nested too deeply: sqlglot's parser would overflow the C stack."""
    depth = run = 0
    for token in tokens if len(tokens) > 2 * limits.SQL_DEPTH else ():
        kind = token.token_type
        depth += (kind in _NESTING) - (kind in _UNNESTING)
        run = run + 1 if kind in _PREFIXES else 0
        if depth + run > limits.SQL_DEPTH:
            return token
    return None


def locked_duckdb(*setup: str) -> "duckdb.DuckDBPyConnection":
    """An empty database that can reach no file and no network. `setup` runs before the lock."""
    import duckdb

    off = (
        "autoload_known_extensions",
        "autoinstall_known_extensions",
        "python_enable_replacements",
    )
    connection = duckdb.connect(config={"threads": 1, **dict.fromkeys(off, False)})
    # Otherwise SQL could still reach the temporary folder.
    closing = ("SET temp_directory = ''", "SET enable_external_access = false")
    for statement in (*closing, *setup, "SET lock_configuration = true"):
        connection.execute(statement)
    return connection


syntax_checker = cache(locked_duckdb)


def _check_syntax(sql: SqlText, tokens: list[Token]) -> None:
    import duckdb

    messages = []
    # A bare hole may become a name or a number.
    for value in ("x", "1"):
        try:
            filled = holes.substitute(sql.text, lambda _: value)  # noqa: B023
            syntax_checker().cursor().extract_statements(filled)
        except duckdb.ParserException as error:
            messages.append(str(error).partition("\n")[0].removeprefix("Parser Error: "))
        except duckdb.Error:
            return  # the syntax is good: a PRAGMA is looked up as soon as it is parsed
    if len(messages) == 2:
        raise Problem(codes.BAD_SQL, _fault(sql, tokens, messages[0]), messages[0])


def _fault(sql: SqlText, tokens: list[Token], message: str) -> Span:
    """Locate a syntax error: the token that DuckDB names, nearest to where sqlglot stopped."""
    stop = tokens[-1] if "end of input" in message else tokens[0]
    with suppress(Exception):
        try:
            parser().parse(tokens, sql.text)
        except ParseError as error:
            position = error.errors[0]["line"], error.errors[0]["col"]
            stop = next((token for token in tokens if (token.line, token.col) == position), stop)
    named = [token for token in tokens if f'"{sql.text[token.start : token.end + 1]}"' in message]
    return span_of(sql, min(named, key=lambda token: abs(token.start - stop.start), default=stop))
