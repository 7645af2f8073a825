"""Fit pieces of SQL together, whatever they end in."""

from collections.abc import Sequence

from sqlglot.tokenizer_core import Token, TokenType

from etlxc.sql.text import Edit, SqlText
from etlxc.sql.tokens import STATEMENT_WORDS, tokenize, top_level, word

_SET_OPERATORS = frozenset({"UNION", "EXCEPT", "INTERSECT"})


def without_semicolons(tokens: list[Token], edits: list[Edit]) -> list[Token]:
    """Drop the tokens' trailing semicolons, adding the edits that do so."""
    while tokens and tokens[-1].token_type == TokenType.SEMICOLON:
        semicolon = tokens.pop()
        edits.append(Edit(semicolon.start, semicolon.end + 1, ""))
    return tokens


def insertable(sql: SqlText, following: str = "") -> SqlText:
    """SQL that can stand in the middle of other SQL: its `;` or comment must not end that too."""
    sql = sql.strip()
    if ";" not in sql.text and "--" not in sql.text:
        return sql
    edits: list[Edit] = []
    tokens = tokenize(sql)
    ends_in_comment = "--" in sql.text[tokens[-1].end + 1 if tokens else 0 :]
    next_word = "".join(following.split(maxsplit=1)[:1]).upper()
    if next_word not in STATEMENT_WORDS or word(tokens, 0) == "WITH":
        without_semicolons(tokens, edits)
    if ends_in_comment:
        edits.append(Edit(len(sql.text), len(sql.text), "\n"))
    return sql.edit(edits)


def stack(queries: Sequence[SqlText], operator: str) -> SqlText:
    """Join queries by a set operator, in brackets where a clause would leak into the rest."""
    parts = []
    for position, query in enumerate(map(insertable, queries)):
        tokens = tokenize(query)
        words = {word(tokens, index) for index in top_level(tokens)}
        leaks = (
            words & {*_SET_OPERATORS, "LIMIT", "OFFSET"}
            or ("ORDER BY" in words and position < len(queries) - 1)
            or (word(tokens, 0) == "WITH" and position > 0)
        )
        parts.append(query.wrap("(", ")") if leaks else query)
    return SqlText.join(f"\n{operator}\n", parts)
