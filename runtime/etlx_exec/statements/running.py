"""Run one statement, and the queries that keep it exact, in one transaction."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import duckdb

from etlx_exec.statements.catalog import Connection
from etlx_exec.statements.indexes import load_before_drop
from etlx_exec.statements.indirect import refuse_unchecked
from etlx_exec.statements.outlines import outline
from etlx_exec.statements.tokens import Tokens
from etlx_exec.statements.writing import Writer
from etlx_plan.outline import QUERY_WORDS

_READING = QUERY_WORDS | {"(", "SUMMARIZE", "PIVOT_WIDER", "PIVOT_LONGER"}
_WRITING = {"INSERT", "UPDATE", "DELETE", "TRUNCATE", "MERGE", "COPY"}


@contextmanager
def exactly(
    link: Connection, sql: str, *, in_transaction: bool, copies_rows: bool
) -> Iterator[str]:
    """Yields the statement to run in place of `sql`, whose rows must be read within the block.

    A write has been done by then, and the statement gives its count. `copies_rows` is as in `Sql`.
    """
    tokens = Tokens(sql)
    if not _moves_values(tokens):
        refuse_unchecked(link, tokens)
        load_before_drop(link, tokens)
        yield sql
        return
    link.parse(sql)
    # Types are chosen by the values, so the store must show the same values twice.
    with transaction(link, is_begun=in_transaction) as begins:
        writer, write = Writer(link, tokens, copies_rows=copies_rows), outline(tokens)
        writer.reader.is_unwritten = begins and write is None
        rest = writer.perform(write)
        gives_rows = "RETURNING" in tokens.words or (not write and tokens.word(0) in _READING)
        if isinstance(rest, str) and gives_rows:
            yield rest
        elif isinstance(rest, str):
            rest = next((row[0] for row in link.fetch(rest) if isinstance(row[0], int)), -1)
        for table in writer.scratch:
            link.fetch(f"DROP TABLE {table}")
    if isinstance(rest, int):
        yield f'SELECT {rest}::BIGINT AS "Count" WHERE {rest} >= 0'


@contextmanager
def transaction(link: Connection, *, is_begun: bool) -> Iterator[bool]:
    """Run the block in the transaction that is under way, or else in its own. Yields True if so."""
    if is_begun or _is_in_transaction(link):
        yield False
        return
    link.fetch("BEGIN")
    try:
        yield True
        link.fetch("COMMIT")
    except BaseException:
        with suppress(duckdb.Error):
            link.roll_back()
        raise


def _moves_values(tokens: Tokens) -> bool:
    verb = tokens.word(0)
    if verb in ("CREATE", "ALTER"):
        head = tokens.words[:6]
        return "TABLE" in head and {"MACRO", "FUNCTION", "VIEW"}.isdisjoint(
            head[: head.index("TABLE")]
        )
    return verb in _READING or verb in _WRITING or tokens.follows(0, "SET", "VARIABLE")


def _is_in_transaction(link: Connection) -> bool:
    """Whether the author has written BEGIN. Outside a transaction, each statement has a new id."""
    ask = "SELECT current_transaction_id()"
    return link.may_have_begun and link.fetch(ask) == link.fetch(ask)
