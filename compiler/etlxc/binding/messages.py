"""Turn DuckDB's errors into labels and positions for diagnostics."""

import re
from typing import NamedTuple

import duckdb
import msgspec

from etlxc.diagnostics import Span
from etlxc.diagnostics.redaction import redact
from etlxc.sql.text import SqlText

# Makes DuckDB report each error as JSON, with its position and the name that it is about.
ERRORS_AS_JSON = "SET errors_as_json = true"
_HINTS = ("Did you mean", "Candidate bindings", "Either add")
_WORD = re.compile(r'"[^"]*"|\w+|.?')


class _JsonError(msgspec.Struct):
    exception_message: str
    position: str = ""
    error_subtype: str = ""
    name: str = ""
    type: str = ""


class ErrorDetails(NamedTuple):
    error: duckdb.Error
    # The whole message, as a run would print it.
    message: str
    label: str
    help: str
    # The offset in the SQL, in bytes.
    position: int | None = None
    # For a "does not exist" error: the kind of object, such as `Table`, and its name.
    missing_kind: str = ""
    missing_name: str = ""

    @staticmethod
    def of(error: duckdb.Error) -> "ErrorDetails":
        kind, _, rest = str(error).partition(": ")
        try:
            details = msgspec.json.decode(rest, type=_JsonError)
        except msgspec.DecodeError:
            details = _JsonError(rest or kind)
        first, *others = details.exception_message.strip().split("\n")
        is_missing = details.error_subtype == "MISSING_ENTRY"
        return ErrorDetails(
            error,
            f"{kind}: {details.exception_message}",
            redact(first),
            next((line for line in others if line.startswith(_HINTS)), ""),
            int(details.position) if details.position.isdecimal() else None,
            details.type if is_missing else "",
            details.name.lower() if is_missing else "",
        )

    def span_in(self, sql: SqlText) -> Span | None:
        """Where the error is. `sql` must be exactly the text that DuckDB was given."""
        if self.position is None:
            return None
        start = len(sql.text.encode()[: self.position].decode(errors="ignore"))
        found = _WORD.match(sql.text, start)
        return sql.span(min(start, len(sql.text) - 1), found.end() if found else start + 1)


class RefusedError(Exception):
    def __init__(self, error: duckdb.Error, sql: SqlText) -> None:
        self.details = ErrorDetails.of(error)
        self.span = self.details.span_in(sql)


def execute(cursor: duckdb.DuckDBPyConnection, sql: SqlText) -> list[tuple[str, ...]]:
    try:
        return cursor.execute(sql.text).fetchall()
    except duckdb.Error as error:
        raise RefusedError(error, sql) from error
