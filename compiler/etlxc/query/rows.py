"""Run a query, for a page of its rows or for all of them as CSV or JSON."""

import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from msgspec import Struct

from etlx_exec.engine import optimizers
from etlx_plan.filling import quote_identifier, quote_string
from etlxc.query.connection import Connection, Where, connect
from etlxc.query.request import Query

_COPY_OPTIONS = {"csv": "FORMAT csv, HEADER", "json": "FORMAT json, ARRAY true"}
# No two different rows tie on these, so no row is on two pages. The second key tells apart values
# that are equal but differ: text with a collation, 0.0 and -0.0, a month and 30 days.
_TIE_BREAKERS = (
    "COLUMNS(*), CASE WHEN regexp_matches(typeof(COLUMNS(*)), 'VARCHAR|DOUBLE|FLOAT|INTERVAL')"
    " THEN encode(COLUMNS(*)::VARCHAR) END"
)
# Threads race to give their rows, and `top_n` orders ties by how many rows are asked for.
_SAME_ORDER_EACH_TIME = f"SET threads = 1; {optimizers.disabling('top_n')}"
_CHUNK_BYTES = 2**20
# DuckDB writes these numbers bare, which JSON does not allow.
_STRING_OR_NOT_FINITE = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"|(NaN|-?Infinity)')


@dataclass(frozen=True)
class Window:
    """Which rows to give. Without `sort`, they come in the query's own order."""

    limit: int | None = None
    offset: int = 0
    sort: str | None = None
    descending: bool = False

    def sql(self) -> str:
        clauses = []
        if self.sort is not None:
            direction = "DESC" if self.descending else "ASC"
            clauses.append(f"ORDER BY {quote_identifier(self.sort)} {direction}, {_TIE_BREAKERS}")
        if self.limit is not None:
            clauses.append(f"LIMIT {self.limit:d}")
        if self.offset:
            clauses.append(f"OFFSET {self.offset:d}")
        return " ".join(clauses)


class Column(Struct, frozen=True):
    name: str
    type: str


class Page(Struct, frozen=True):
    columns: list[Column]
    # Each value as DuckDB prints it, so that no digit is lost. `None` is NULL.
    rows: list[tuple[str | None, ...]]
    offset: int
    # The rows of the whole result. `None` if they were not counted.
    total: int | None


def fetch_page(
    query: Query,
    window: Window | None = None,
    where: Where | None = None,
    *,
    count: bool = True,
    max_chars: int | None = None,
) -> Page:
    """Without `count`, the total is given only if the page shows it. `max_chars` cuts values."""
    window = window or Window()
    with connect(query, where or Where()) as connection:
        if query.reach and window.sort is None:
            connection.fetch(_SAME_ORDER_EACH_TIME)
            if query.reach.is_table and window.limit is not None:
                connection.session.exact.first_rows = window.offset + window.limit
        columns, rows = _as_text(connection, window, max_chars)
        connection.session.exact.first_rows = None
        total: int | None = window.offset + len(rows)
        if len(rows) == window.limit or (window.offset and not rows):
            total = connection.fetch_around("SELECT count(*) FROM")[0][0] if count else None
    return Page(columns, rows, window.offset, total)


def _as_text(
    connection: Connection, window: Window, max_chars: int | None
) -> tuple[list[Column], list[tuple[str | None, ...]]]:
    """Each row comes with its types, so the query runs once and needs no table of ours."""
    cell = "COLUMNS(*)::VARCHAR" if max_chars is None else f"left(COLUMNS(*)::VARCHAR, {max_chars})"
    head = f"SELECT {cell}, typeof(COLUMNS(*)) FROM (FROM"
    with connection.around(head, f"{window.sql()})") as result:
        names, rows = result.columns[: len(result.columns) // 2], list(result)
    if rows:
        types = rows[0][len(names) :]
    else:
        with connection.around("FROM", "LIMIT 0") as empty:
            types = tuple(str(type) for _, type, *_ in empty.description)
    return list(map(Column, names, types)), [row[: len(names)] for row in rows]


def stream_rows(
    query: Query,
    form: Literal["csv", "json"],
    window: Window | None = None,
    where: Where | None = None,
) -> Iterator[bytes]:
    """Yields whole lines of UTF-8.

    The rows go through a temporary file. So a slow reader does not keep a store locked, and a
    query that fails late gives no rows at all.
    """
    with tempfile.TemporaryDirectory(prefix="etlxc-") as folder:
        file = Path(folder, "rows")
        with connect(query, where or Where()) as connection:
            target = f"TO {quote_string(str(file))} ({_COPY_OPTIONS[form]})"
            connection.fetch_around("COPY (FROM", f"{(window or Window()).sql()}) {target}")
        with file.open("rb") as rows:
            while chunk := rows.read(_CHUNK_BYTES) + rows.readline():
                yield _with_valid_numbers(chunk) if form == "json" else chunk


def _with_valid_numbers(lines: bytes) -> bytes:
    if b"NaN" not in lines and b"Infinity" not in lines:
        return lines
    return _STRING_OR_NOT_FINITE.sub(lambda m: b'"%s"' % m[1] if m[1] else m[0], lines)
