"""Split SQL that a query wrote at run time into statements, and stage its writes to SQLite."""

from collections.abc import Iterator

from etlx_exec.engine.session import Session
from etlx_exec.statements.tokens import Tokens, edited
from etlx_plan.staging import DROP_STAGED, staging
from etlx_plan.statement import Sql
from etlx_stores import adapter_for

_READING = {"SELECT", "FROM", "PIVOT", "UNPIVOT"}


def statements(session: Session, text: str, origin: str) -> Iterator[Sql]:
    """Run each before asking for the next: it may attach a store."""

    def loggable(sql: str, *, transient: bool = False) -> Sql:
        return Sql((session.attempt.mask.with_holes(sql),), origin, transient=transient)

    for tokens in _split(text):
        sql, words = tokens.sql, tokens.words
        reads = not _READING.isdisjoint(words) or "TABLE" in words[4:]
        staged = staging(words, tokens.starts, len(sql)) if reads else None
        kinds = session.exact.attached.values()
        if staged and any(adapter_for(kind).values.needs_staging for kind in kinds):
            yield loggable(edited(sql, staged.fill), transient=True)
            yield loggable(edited(sql, staged.move))
            yield DROP_STAGED
        else:
            yield loggable(sql)
        if tokens.word(0) in ("ATTACH", "DETACH"):
            session.exact.attached = session.instance.other_stores(session.cursor)


def _split(text: str) -> Iterator[Tokens]:
    whole = Tokens(text)
    cuts = [start for word, start in zip(whole.words, whole.starts, strict=True) if word == ";"]
    for start, end in zip([-1, *cuts], [*cuts, len(text)], strict=True):
        tokens = Tokens(text[start + 1 : end])
        # DuckDB's tokens stop at a syntax error, and the rest must still run to report it.
        if tokens.words or (end == len(text) and tokens.sql.strip()):
            yield tokens
