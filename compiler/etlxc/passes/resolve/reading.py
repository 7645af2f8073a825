"""Split SQL into statements, and parse them."""

from functools import cache
from typing import NamedTuple

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from etlx_plan.outline import is_query
from etlxc.diagnostics import Report
from etlxc.sql.credentials import credential_edits
from etlxc.sql.nesting import nesting_edits
from etlxc.sql.parsing import parse_statement
from etlxc.sql.stability import Stability, stability_of
from etlxc.sql.text import SqlText
from etlxc.sql.tokens import starts_query, tokenize, word
from etlxc.sql.translation import without_guards

_OPENING_WORDS = 6


class Part(NamedTuple):
    sql: SqlText
    is_query: bool


class Reading(NamedTuple):
    sql: SqlText
    tree: exp.Expr | None
    words: tuple[str, ...]
    stability: Stability


def _tokenize(sql: SqlText) -> list[Token]:
    return tokenize(without_guards(sql))


class Reader:
    def __init__(self, report: Report) -> None:
        self._report = report
        self._tokens = cache(_tokenize)

    def split(self, sql: SqlText, *, gets_suffix: bool) -> list[Part]:
        # A lone query is tokenized only by `read`, with what is put before it. That also finds an
        # unclosed quote, unless more text is put after it.
        first_word = sql.text.upper().split(maxsplit=1)[:1]
        if not gets_suffix and ";" not in sql.text and is_query(first_word):
            return [Part(sql.strip(), is_query=True)]
        bounds = self._bounds(sql)
        return [Part(sql.slice(start, end).strip(), query) for start, end, query in bounds]

    def _bounds(self, sql: SqlText) -> list[tuple[int, int, bool]]:
        tokens, bounds = self._tokens(sql), []
        start = first = 0
        for index, token in enumerate(tokens if ";" in sql.text else ()):
            if token.token_type == TokenType.SEMICOLON:
                if index > first:
                    bounds.append((start, token.start, starts_query(tokens[first:index])))
                start, first = token.start + 1, index + 1
        if first < len(tokens):
            bounds.append((start, len(sql.text), starts_query(tokens[first:])))
        return bounds

    def read(self, sql: SqlText, *, is_generator: bool) -> Reading:
        final = sql.edit(list(credential_edits(sql, self._tokens(sql), self._report)))
        edits = nesting_edits(final.text, self._tokens(final), is_generator=is_generator)
        final = final.edit(list(edits))
        tokens = self._tokens(final)
        words = tuple([word(tokens, index) for index in range(_OPENING_WORDS)])
        # sqlglot has no tree for LOAD, and it is too common to wake DuckDB for.
        is_load = words[0] == "LOAD" and len(tokens) == 2
        tree = None if is_load else parse_statement(final, tokens)
        # A guard only repeats what the rest of a translation has.
        stability = stability_of(without_guards(final).text, tokens)
        return Reading(final, tree, words, stability)
