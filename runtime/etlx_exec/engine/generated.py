"""SQL that a query wrote at run time, made as safe as the compiler makes what it can see."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import duckdb

from etlx_exec.engine import extensions
from etlx_exec.engine.session import Session
from etlx_plan.staging import DROP_STAGED, Splice, staging
from etlx_plan.statement import Sql

# DuckDB says where a token starts, in bytes, but not where it ends.
_TOKEN = re.compile(rb"[\w\x80-\xff]+|.")
_READING = {"SELECT", "FROM", "PIVOT", "UNPIVOT"}


class _Statement(NamedTuple):
    text: bytes
    words: list[str]
    offsets: list[int]


def statements(session: Session, text: str, origin: str) -> Iterator[Sql]:
    """Run each before asking for the next: it may attach a SQLite file."""

    def loggable(sql: bytes, *, transient: bool = False) -> Sql:
        return Sql((session.attempt.mask.with_holes(sql.decode()),), origin, transient=transient)

    for sql, words, offsets in _split(text):
        reads = not _READING.isdisjoint(words) or "TABLE" in words[4:]
        staged = staging(words, offsets, len(sql)) if reads else None
        if staged and _has_sqlite(session):
            yield loggable(_edit(sql, staged.fill), transient=True)
            yield loggable(_edit(sql, staged.move))
            yield DROP_STAGED
        else:
            yield loggable(sql)


def _split(text: str) -> Iterator[_Statement]:
    sql = text.encode()
    start = 0
    words: list[str] = []
    offsets: list[int] = []
    for offset, kind in duckdb.tokenize(text):
        token = _TOKEN.match(sql, offset)
        if token is None or kind.name == "comment":
            continue
        if token[0] == b";":
            if words:
                yield _Statement(sql[start:offset], words, offsets)
            start, words, offsets = offset + 1, [], []
        else:
            quoted = kind.name == "string_const" or token[0] == b'"'
            words.append("" if quoted else token[0].decode().upper())
            offsets.append(offset - start)
    # Even without words: DuckDB's tokens stop at a fault, which it must still report.
    if sql[start:].strip():
        yield _Statement(sql[start:], words, offsets)


def _edit(sql: bytes, splices: list[Splice]) -> bytes:
    for start, end, replacement in reversed(splices):
        sql = sql[:start] + replacement.encode() + sql[end:]
    return sql


def _has_sqlite(session: Session) -> bool:
    with session.reporting(Sql(("-- is a SQLite file attached?",))):
        session.instance.detach_idle()
        return extensions.tame_sqlite(session.cursor)
