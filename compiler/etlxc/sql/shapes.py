"""The outline of a statement that writes a query's rows, from its tokens."""

from contextlib import suppress

from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token

from etlx_plan import outline
from etlxc.sql.tokens import closing_bracket, name_end, tokens_of, top_level, word, words_of

_PIVOTS = {
    "PIVOT": "PIVOT",
    "PIVOT_WIDER": "PIVOT",
    "UNPIVOT": "UNPIVOT",
    "PIVOT_LONGER": "UNPIVOT",
}
_HEAD_LINES = 2
_BEFORE_TARGET = ("OR", "REPLACE", "IGNORE", "INTO", "FROM", "TABLE", "VIEW", "IF", "EXISTS")


def query_start(tokens: list[Token]) -> int | None:
    """The index at which the query of a `CREATE ... AS` or an INSERT starts."""
    # The query nearly always starts early, and a long statement has many words.
    return outline.query_start(words_of(tokens[:12])) or outline.query_start(words_of(tokens))


def early_query_offset(sql: str) -> int | None:
    """Where that query starts, if the first lines show it. The rest is not tokenized."""
    head = "\n".join(sql.split("\n", _HEAD_LINES)[:_HEAD_LINES])
    with suppress(TokenError):
        tokens = tokens_of(head)
        if (start := query_start(tokens)) and word(tokens, start) in ("SELECT", "WITH", "FROM"):
            return tokens[start].start
    return None


def _query_span(tokens: list[Token]) -> tuple[int, int] | None:
    """Where the query stands in a `CREATE ... AS`, an INSERT or a `COPY (...) TO`."""
    if word(tokens, 0) == "COPY" and word(tokens, 1) == "(":
        return 2, closing_bracket(tokens, 2)
    start = query_start(tokens) if word(tokens, 0) in ("CREATE", "INSERT") else None
    return (start, len(tokens)) if start else None


def query_of(tokens: list[Token]) -> list[Token]:
    """The query whose rows a statement writes; else the whole statement."""
    return tokens[slice(*span)] if (span := _query_span(tokens)) else tokens


def outline_of(tokens: list[Token]) -> list[Token] | None:
    """A simple statement that writes the same table, for one that sqlglot cannot parse."""
    if span := _query_span(tokens):
        return [*tokens[: span[0]], *tokens_of("SELECT NULL"), *tokens[span[1] :]]
    if word(tokens, 0) not in ("ALTER", "DELETE", "INSERT", "MERGE", "UPDATE"):
        return None
    start = 1
    while word(tokens, start) in _BEFORE_TARGET:
        start += 1
    name = tokens[start : name_end(tokens, start)]
    return [*tokens_of("DELETE FROM"), *name, *tokens_of("WHERE NULL")]


def as_sqlglot_reads(tokens: list[Token]) -> list[Token]:
    """Respell the forms that sqlglot refuses or misreads. Tokens keep their offsets."""
    if word(tokens, 0) == "ALTER" and word(tokens[-4:], 0) + word(tokens[-4:], 2) == "RENAMETO":
        return [*tokens[:-3], *tokens_of("COLUMN"), *tokens[-3:]]
    if word(tokens, 0) not in ("CREATE", "INSERT") or not (start := query_start(tokens)):
        return tokens
    head, query = tokens[:start], tokens[start:]
    if word(head, start - 2) + word(head, start - 1) == "BYPOSITION":
        head = head[:-2]
    if verb := _PIVOTS.get(word(query, 0)):
        clauses = (i for i in top_level(query) if word(query, i) in ("ORDER BY", "LIMIT"))
        end = next(clauses, len(query))
        opening = tokens_of(f"SELECT * FROM ({verb}")
        return [*head, *opening, *query[1:end], *tokens_of(")"), *query[end:]]
    if word(tokens, 0) == "INSERT" and word(query, 0) + word(query, 1) == "(FROM":
        return [*head, *tokens_of("SELECT * FROM"), *query]
    return head + query
