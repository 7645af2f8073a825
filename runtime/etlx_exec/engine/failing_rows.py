"""Fetch the rows that break a check, as text that is bounded and safe to store."""

from collections.abc import Iterator

from msgspec.structs import replace

from etlx_exec.engine.session import Session
from etlx_exec.executor import FailingRows
from etlx_plan.statement import Sql
from etlx_plan.text import Text
from etlx_stores.writing.columns import is_number

# For each check: the most rows that are kept, and the most characters in a value and in all.
_ROWS_KEPT = 1000
_LONGEST_VALUE = 1000
_MOST_TEXT = 2**20
_ROWS_SHOWN = 5
_LONGEST_ROW = 200


def failing_rows(session: Session, query: Sql, check: str, count: int | None = None) -> FailingRows:
    """The first rows of the query. Without a `count`, they are counted too."""
    cells = f"left(COLUMNS(*)::VARCHAR, {_LONGEST_VALUE + 1}), typeof(COLUMNS(*))"
    with session.query(_around(query, f"SELECT {cells} FROM", f"LIMIT {_ROWS_KEPT}")) as result:
        width = len(result.columns) // 2
        columns, rows = result.columns[:width], list(result)
    if count is None and len(rows) == _ROWS_KEPT:
        [(count,)] = session.fetch(_around(query, "SELECT count(*) FROM", ""))
    kept = list(_bounded(session, [row[:width] for row in rows]))
    # Numbers keep their type, so that they sort as numbers, unless one of them was masked.
    types = [
        type
        if (is_number(type) or type == "BOOLEAN")
        and all(new[n] == old[n] for new, old in zip(kept, rows, strict=False))
        else "VARCHAR"
        for n, type in enumerate(rows[0][width:] if rows else ())
    ]
    return FailingRows(check, len(rows) if count is None else count, columns, types, kept)


def sample_of(found: FailingRows) -> str:
    """A few of the rows, each on a new line, for a message."""
    lines = (", ".join(map(_cell, found.columns, row)) for row in found.rows[:_ROWS_SHOWN])
    return "".join(f"\n  {line[:_LONGEST_ROW]}" for line in lines)


def _around(query: Sql, head: str, tail: str) -> Sql:
    """Each line keeps its number, so that an error still points at the right one."""
    first, *rest = query.sql
    opened: Text = f"{head} ({first}" if isinstance(first, str) else (f"{head} (", *first)
    return replace(query, sql=(opened, *rest, f") {tail}".rstrip()))


def _bounded(
    session: Session, rows: list[tuple[str | None, ...]]
) -> Iterator[tuple[str | None, ...]]:
    def safe(value: str) -> str:
        cut = value if len(value) <= _LONGEST_VALUE else f"{value[:_LONGEST_VALUE]}..."
        return session.attempt.mask(cut)

    size = 0
    for row in rows:
        yield tuple(value and safe(value) for value in row)
        size += sum(len(value or " ") for value in row)
        if size > _MOST_TEXT:
            return


def _cell(name: str, value: str | None) -> str:
    return f"{name}={'NULL' if value is None else value}"
