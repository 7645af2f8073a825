"""DuckDB's errors, as diagnostics can use them."""

import re
from typing import NamedTuple

import duckdb
import msgspec

from etlxc.diagnostics import Span
from etlxc.diagnostics.redaction import redact
from etlxc.sql.text import SqlText

# With this, an error says where it is and what it is about.
IN_DETAIL = "SET errors_as_json = true"
_HINTS = ("Did you mean", "Candidate bindings", "Either add")
_WORD = re.compile(r'"[^"]*"|\w+|.?')


class _Details(msgspec.Struct):
    exception_message: str
    position: str = ""
    error_subtype: str = ""
    name: str = ""
    type: str = ""


class Refusal(NamedTuple):
    error: duckdb.Error
    # As a run would show it.
    message: str
    label: str
    help: str
    # In bytes.
    position: int | None = None
    # What does not exist: its kind, such as `Table` or `Scalar Function`, and its name.
    missing_kind: str = ""
    missing_name: str = ""

    @staticmethod
    def of(error: duckdb.Error) -> "Refusal":
        kind, _, rest = str(error).partition(": ")
        try:
            details = msgspec.json.decode(rest, type=_Details)
        except msgspec.DecodeError:
            details = _Details(rest or kind)
        first, *others = details.exception_message.strip().split("\n")
        is_missing = details.error_subtype == "MISSING_ENTRY"
        return Refusal(
            error,
            f"{kind}: {details.exception_message}",
            redact(first),
            next((line for line in others if line.startswith(_HINTS)), ""),
            int(details.position) if details.position.isdecimal() else None,
            details.type if is_missing else "",
            details.name.lower() if is_missing else "",
        )

    def span_in(self, sql: SqlText) -> Span | None:
        """`sql` is the very text that DuckDB was given."""
        if self.position is None:
            return None
        start = len(sql.text.encode()[: self.position].decode(errors="ignore"))
        found = _WORD.match(sql.text, start)
        return sql.span(min(start, len(sql.text) - 1), found.end() if found else start + 1)


class RefusedError(Exception):
    def __init__(self, error: duckdb.Error, sql: SqlText) -> None:
        self.refusal = Refusal.of(error)
        self.span = self.refusal.span_in(sql)


def execute(cursor: duckdb.DuckDBPyConnection, sql: SqlText) -> list[tuple[str, ...]]:
    try:
        return cursor.execute(sql.text).fetchall()
    except duckdb.Error as error:
        raise RefusedError(error, sql) from error
