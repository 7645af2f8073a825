"""Find what a model's own SQL attaches to its table, which each whole build must drop first.

The SQL is read as tokens, since sqlglot does not parse a policy or a trigger.

>>> sql = "CALL postgres_execute('pg', 'CREATE POLICY mine ON m; ALTER TABLE m ADD UNIQUE (id)')"
>>> list(attached_by(sql, "m"))
['POLICY mine', 'UNNAMED']
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token, TokenType

from etlx_plan.operations import FORCED_SECURITY, PRIMARY_KEY, UNNAMED
from etlxc.sql.tokens import QUOTED, name_end, tokens_of, top_level, word, words_of

_UNNAMED_CONSTRAINTS = ("UNIQUE", "CHECK", "FOREIGN KEY", "EXCLUDE")


def attached_by(sql: str, table: str, *, in_hook: bool = False) -> Iterator[str]:
    """The entries of `Write.remade`.

    A hook's index IF NOT EXISTS is left in place, or the table would be without it for a moment.
    """
    try:
        tokens = tokens_of(sql.replace("`", '"'))
    except TokenError:  # a server's SQL, in a dialect of its own
        return
    for statement in _split(tokens, ";"):
        if word(statement, 0) == "CREATE":
            yield from _created(statement, table, in_hook=in_hook)
        elif words_of(statement[:2]) == ["ALTER", "TABLE"]:
            yield from _added(statement, table)
        elif not {"POSTGRES_EXECUTE", "MYSQL_EXECUTE"}.isdisjoint(words_of(statement)):
            for token in statement:
                if token.token_type in QUOTED - {TokenType.IDENTIFIER}:
                    yield from attached_by(token.text, table, in_hook=in_hook)


def _created(tokens: Sequence[Token], table: str, *, in_hook: bool) -> Iterator[str]:
    words = words_of(tokens)
    at = 1 + (word(tokens, 1) in ("UNIQUE", "CONSTRAINT"))
    kind = word(tokens, at)
    if kind not in ("INDEX", "POLICY", "TRIGGER") or "ON" not in words:
        return
    at += 1 + (word(tokens, at + 1) == "CONCURRENTLY")
    at += 3 * (word(tokens, at) == "IF" and not in_hook)
    if word(tokens, at) != "IF" and _after_table(tokens, words.index("ON") + 1, table):
        yield UNNAMED if word(tokens, at) == "ON" else f"{kind} {tokens[at].text}"


def _added(tokens: Sequence[Token], table: str) -> Iterator[str]:
    start = _after_table(tokens, 2 + 2 * (word(tokens, 2) == "IF"), table)
    for action in _split(tokens[start:], ",") if start else ():
        if word(action, 0) == "FORCE":
            yield FORCED_SECURITY
        if word(action, 0) != "ADD" or len(action) < 3:
            continue
        what = word(action, 1)
        if PRIMARY_KEY in words_of(action):
            yield PRIMARY_KEY
        if what in ("CONSTRAINT", "INDEX"):
            yield f"{what} {action[2].text}"
        elif what in _UNNAMED_CONSTRAINTS:
            yield UNNAMED
        elif what != PRIMARY_KEY and word(action, name := 1 + (what == "COLUMN")) != "IF":
            yield f"COLUMN {action[name].text}"


def _after_table(tokens: Sequence[Token], at: int, table: str) -> int:
    """The token after the name that starts here; 0 if that is another table's."""
    end = name_end(tokens, at + (word(tokens, at) == "ONLY"))
    return end if end <= len(tokens) and tokens[end - 1].text.lower() == table.lower() else 0


def _split(tokens: Sequence[Token], separator: str) -> Iterator[Sequence[Token]]:
    cuts = [at for at in top_level(tokens) if word(tokens, at) == separator]
    return (tokens[start + 1 : end] for start, end in pairwise([-1, *cuts, len(tokens)]))
