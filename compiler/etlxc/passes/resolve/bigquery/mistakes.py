"""Report the mistakes that BigQuery is certain to refuse, in SQL that has no translation.

sqlglot does not know all of BigQuery's grammar, so its failure alone does not prove a mistake.
"""

from collections.abc import Iterator
from difflib import get_close_matches
from itertools import pairwise

from sqlglot.tokenizer_core import Token

from etlxc.diagnostics import Problem, codes
from etlxc.sql.text import SqlText
from etlxc.sql.tokens import CLOSERS, OPENERS, span_of, top_level, word, words_of

_VERBS = ("SELECT", "WITH", "INSERT", "UPDATE", "DELETE", "MERGE", "CREATE", "DECLARE", "TRUNCATE")
_CLAUSES = frozenset({"FROM", "WHERE", "GROUP BY", "HAVING", "ORDER BY", "LIMIT", "UNION", "JOIN"})
# These are reserved words and operators, which something must follow.
_UNFINISHED = _CLAUSES | {"SELECT", "AND", "OR", "NOT", "ON", "=", "<=", ">=", "<>", "+", "/", "||"}


def check(sql: SqlText, tokens: list[Token]) -> None:
    for token, label in _mistakes(tokens):
        raise Problem(codes.BAD_SQL, span_of(sql, token), label)


def _mistakes(tokens: list[Token]) -> Iterator[tuple[Token, str]]:
    opened = []
    for token in tokens:
        if token.token_type in OPENERS:
            opened.append(token)
        elif token.token_type in CLOSERS and not (opened and opened.pop()):
            yield token, "this bracket closes nothing"
    yield from ((token, "this bracket is not closed") for token in opened)

    words = [*words_of(tokens), ")"]
    for at, (this, following) in enumerate(pairwise(words)):
        # After a dot, a reserved word is a field's name.
        if word(tokens, at - 1) == "." or "|>" in words[at - 1 : at]:
            continue
        if this in _UNFINISHED and (following in _CLAUSES or following in (",", ")")):
            yield tokens[at], f"something must follow `{this}`"
        elif this == "UNION" and following in ("SELECT", "("):
            yield tokens[at], "BigQuery needs `UNION ALL` or `UNION DISTINCT`"

    first = words[0]
    if first in ("UPDATE", "DELETE") and "WHERE" not in (words[at] for at in top_level(tokens)):
        yield tokens[0], f"BigQuery needs a WHERE in each {first}: write `WHERE TRUE` for all rows"
    if first not in _VERBS and words[1] != ":":
        for verb in get_close_matches(first, _VERBS, n=1, cutoff=0.8):
            yield tokens[0], f"no statement begins with this: did you mean `{verb}`?"
