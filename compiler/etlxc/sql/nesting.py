"""Escape a hole for what its string holds, as well as for the string's own quotes.

In `query('FROM t WHERE name = ''@ENV.V''')` the string holds SQL, so a quote in the value must be
doubled twice. A string may also hold a connection string, a URL or a path with globs.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token

from etlx_plan.text import Context, EnvHole, FileHole, Hole, TmpHole
from etlxc.sql import addresses, holes
from etlxc.sql.addresses import Layers
from etlxc.sql.contexts import context_of, is_distinct_from, path_function
from etlxc.sql.credentials import is_connecting
from etlxc.sql.text import Edit
from etlxc.sql.tokens import STATEMENT_WORDS, tokens_of, word

# The holes whose values can hold any character.
_FREE_TEXT = (EnvHole, FileHole, TmpHole)
# The functions that run a string as SQL, and the engine that reads it.
_RUNS_SQL = {
    "QUERY": "duckdb",
    "SQLITE_QUERY": "sqlite",
    **dict.fromkeys(("POSTGRES_QUERY", "POSTGRES_EXECUTE"), "postgres"),
    **dict.fromkeys(("MYSQL_QUERY", "MYSQL_EXECUTE"), "mysql"),
}
# Where an engine reads DuckDB's quotes in another way. PostgreSQL's `$$` may hold code.
_OWN_QUOTING: dict[tuple[str, Context], Context] = {
    ("mysql", "string"): "escape_string",
    ("mysql", "identifier"): "plain",
    ("postgres", "dollar_string"): "plain",
}
_DRIVER = re.compile(r"(?i)(?:ducklake:)?(postgres|mysql)")
_FILTER_CLAUSES = frozenset({"WHERE", "ON", "HAVING", "QUALIFY", "WHEN"})
_VALUE_CLAUSES = frozenset({"SELECT", "FROM", "JOIN", "THEN", "ELSE", "VALUES"})
_DELIMITERS = _FILTER_CLAUSES | _VALUE_CLAUSES | {",", ":", "=", "AS", "TO", "DISTINCT", "UNION"}
# Words before a bracket that hands a string on unchanged.
_CARRIERS = _DELIMITERS | {"", "(", "[", "ALL", "CONCAT", "IF", "STRING_AGG", "UNNEST"}
# After these, `query (` starts the columns of a table of that name.
_NAME_NEXT = frozenset({".", "AS", "EXISTS", "INTO", "TABLE", "VIEW"})
_QUERY_WORDS = frozenset({"SELECT", "FROM", "WITH"})
_TAKES_FROM = frozenset({"EXTRACT", "OVERLAY", "SUBSTRING", "TRIM"})


class _Expression(Struct):
    """Operands joined by `||`, such as `'DROP TABLE ' || name`."""

    # The word before each bracket that it is in, outermost first.
    calls: tuple[str, ...] = ()
    in_filter: bool = False
    # The index of its statement's first token.
    statement: int = 0
    # The index of each operand's first token.
    operands: list[int] = []


class _Hit(NamedTuple):
    """A token with holes."""

    at: int
    expression: _Expression


def nesting_edits(
    sql: str, tokens: Sequence[Token], *, is_generator: bool = False
) -> Iterator[Edit]:
    """Edits that give holes their inner contexts. A generator's own rows are SQL too."""
    if not holes.has_holes(sql) or not any(isinstance(h, _FREE_TEXT) for h in holes.holes_in(sql)):
        return
    for token, layers, is_read in _Statement(tokens, is_generator).strings():
        old = sql[token.start : token.end + 1]
        if (new := _with_layers(old, layers, (context_of(token),), is_read)) != old:
            yield Edit(token.start, token.end + 1, new)


def nest_in_url(marked: str) -> str:
    """For a URL that is not in SQL."""
    return _with_layers(marked, addresses.layers_in_url(marked), (), False)


def _with_layers(marked: str, found: list[Layers], outer: Layers, is_read: bool) -> str:
    remaining = iter(found)

    def nested(hole: Hole) -> str:
        layers = next(remaining)
        if is_read and isinstance(hole, FileHole):
            default = holes.from_text(hole.default)
            default = _with_layers(default, addresses.layers_in_path(default), (), True)
            hole = replace(hole, default=holes.to_text(default))
        if layers and isinstance(hole, _FREE_TEXT):
            hole = holes.with_contexts(hole, (*layers, *outer))
        return holes.mark(hole)

    return holes.substitute(marked, nested)


def _layers_in_sql(sql: str, engine: str) -> list[Layers]:
    found: list[Layers] = [("plain",)] * sql.count(holes.OPEN)  # stays so in a comment
    if engine == "mysql" and "\\" in sql:  # it may escape a quote, which DuckDB's tokens miss
        return found
    try:
        tokens = tokens_of(sql)
    except TokenError:
        return found
    for token, layers, _ in _Statement(tokens).strings():
        context, first = context_of(token), sql.count(holes.OPEN, 0, token.start)
        context = _OWN_QUOTING.get((engine, context), context)
        found[first : first + len(layers)] = [(*inner, context) for inner in layers]
    return found


class _Statement:
    def __init__(self, tokens: Sequence[Token], is_generator: bool = False) -> None:
        self._tokens = tokens
        self._is_generator = is_generator
        # For each operand of the expressions read so far, its holes' contexts.
        self._joined: dict[int, list[Layers]] = {}

    def strings(self) -> Iterator[tuple[Token, list[Layers], bool]]:
        """Each token with holes, their inner contexts, and whether it is a path that is read."""
        for hit in list(_hits(self._tokens)):
            token = self._tokens[hit.at]
            if context_of(token) == "bare":
                yield token, self._all(hit, ()), False
            elif self._is_read(hit):
                yield token, addresses.layers_in_path(token.text), True
            else:
                yield token, self._layers(hit), False

    def _layers(self, hit: _Hit) -> list[Layers]:
        tokens, expression = self._tokens, hit.expression
        text, calls = tokens[hit.at].text, expression.calls
        if context_of(tokens[hit.at]) == "identifier":
            return self._all(hit, ())
        if runner := next((call for call in calls if call in _RUNS_SQL), ""):
            if runner != "QUERY" and word(tokens, hit.at - 1) + word(tokens, hit.at + 1) == "(,":
                return self._all(hit, ())  # the database's alias
            return self._as_sql(hit, _RUNS_SQL[runner] if calls[-1] == runner else None)
        if driver := self._driver(hit):
            return addresses.layers_in_dsn(text, driver)
        connects = is_connecting(tokens, expression.statement)
        if connects or path_function(tokens, hit.at):
            if connects and self._first_word(expression) in _QUERY_WORDS:  # for query() to run
                return self._as_sql(hit, "duckdb")
            is_url = addresses.has_url_form(text)
            return addresses.layers_in_url(text) if is_url else self._all(hit, ())
        if self._is_generator and not expression.in_filter:
            is_statement = self._first_word(expression) in STATEMENT_WORDS | _QUERY_WORDS
            is_whole = is_statement and _CARRIERS.issuperset(calls)
            return self._as_sql(hit, "duckdb" if is_whole else None)
        return self._all(hit, ())

    def _as_sql(self, hit: _Hit, engine: str | None) -> list[Layers]:
        """With no engine, the string is a piece of SQL whose surroundings are unknown."""
        operands = hit.expression.operands
        if engine is None or hit.at not in operands:
            return self._all(hit, ("plain",))
        if hit.at not in self._joined:
            # Any other operand, such as a column, is taken to open and close no quotes.
            tokens = [self._tokens[index] for index in operands]
            parts = [token.text if _is_string(token) else "x" for token in tokens]
            layers = iter(_layers_in_sql("".join(parts), engine))
            for index, part in zip(operands, parts, strict=True):
                self._joined[index] = list(islice(layers, part.count(holes.OPEN)))
        return self._joined[hit.at]

    def _first_word(self, expression: _Expression) -> str:
        first = self._tokens[expression.operands[0]]
        words = first.text.upper().split(maxsplit=1) if _is_string(first) else []
        return words[0] if words else ""

    def _is_read(self, hit: _Hit) -> bool:
        tokens, calls = self._tokens, hit.expression.calls
        if _TAKES_FROM.intersection(calls[-1:]):
            return False
        function = path_function(tokens, hit.at)
        return function in ("FROM", "JOIN", "GLOB") or function.startswith(("READ_", "PARQUET_"))

    def _driver(self, hit: _Hit) -> str:
        """`postgres` or `mysql`, if the string is the address of such a server."""
        tokens, start = self._tokens, hit.expression.statement
        prefix, colon, _ = tokens[hit.at].text.partition(":")
        names = list(hit.expression.calls[-1:]) if word(tokens, hit.at - 1) == "(" else []
        if colon and prefix.isalpha() and is_connecting(tokens, start):
            names.append(tokens[hit.at].text)
        if word(tokens, start) == "ATTACH" and not hit.expression.calls:
            options = (i + 1 for i in range(hit.at, len(tokens) - 1) if word(tokens, i) == "TYPE")
            names.append(tokens[next(options, start)].text)
        return next((found[1].lower() for found in map(_DRIVER.match, names) if found), "")

    def _all(self, hit: _Hit, layers: Layers) -> list[Layers]:
        return [layers] * self._tokens[hit.at].text.count(holes.OPEN)


def _is_string(token: Token) -> bool:
    return context_of(token) not in ("bare", "identifier")


def _hits(tokens: Sequence[Token]) -> Iterator[_Hit]:
    current = _Expression()
    outer: list[_Expression] = []
    for index, token in enumerate(tokens):
        text = word(tokens, index)
        if text == ";":
            current, outer = _Expression(statement=index + 1), []
        elif text in _DELIMITERS and not is_distinct_from(tokens, index):
            in_filter = text in _FILTER_CLAUSES or (
                current.in_filter and text not in _VALUE_CLAUSES
            )
            current = _Expression(current.calls, in_filter, current.statement)
        elif text in (")", "]", "}", "END") and outer:
            current = outer.pop()
        elif not current.operands or word(tokens, index - 1) == "||":
            current.operands.append(index)
        if text in ("(", "[", "{", "CASE"):
            outer.append(current)
            is_table = word(tokens, index - 1) == "QUERY" and word(tokens, index - 2) in _NAME_NEXT
            calls = (*current.calls, "" if is_table else word(tokens, index - 1))
            current = _Expression(calls, current.in_filter, current.statement)
        if holes.has_holes(token.text):
            yield _Hit(index, current)
