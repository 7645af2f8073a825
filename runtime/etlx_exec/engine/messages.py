"""Turn what DuckDB raises into what a person needs: the cause, and where to look."""

import re

import duckdb

from etlx_exec.engine.described_files import as_written, explained
from etlx_exec.engine.extensions import HOW_TO_GET
from etlx_exec.errors import SqlError
from etlx_plan.statement import Sql
from etlx_stores import adapters

# An echo holds filled-in SQL, cut short at any point, so it cannot be masked.
_ECHO = re.compile(r"(\n+)LINE (\d+): .*\n *\^+[^\n]*")
_MISSING_EXTENSION = re.compile(r"the required extension|Failed to (download|install).* extension")
_CONFLICT = re.compile(
    r"(?s)TransactionContext Error.*(write-write conflict|Transaction conflict|Conflict on )"
    # Two connections created the same schema, or the same DuckLake, in PostgreSQL.
    r'|unique constraint "pg_(type_typname_nsp|class_relname_nsp|namespace_nspname)_index"'
    r'|"ducklake_metadata" already exists'
)
_LINES_AROUND = 6


def sql_error(error: duckdb.Error, statement: Sql, shown: str) -> SqlError:
    text = str(error)
    # DuckDB's own echo follows an empty line; a server's, of other SQL, does not.
    lines = [int(number) for gap, number in _ECHO.findall(text) if len(gap) > 1]
    cause = explained(_ECHO.sub("", text).strip())
    if server := lost_server(error):
        detail = cause.partition("\n")[0].removeprefix("INTERNAL Error: ")
        cause = f"the connection to {server} was lost ({detail})"
    if _MISSING_EXTENSION.search(cause):
        cause += f"\n{HOW_TO_GET}"
    return SqlError(cause, where=locate(statement, shown, lines[-1] if lines else 0))


def lost_server(error: duckdb.Error) -> str:
    """The name of the kind of server, if the error says that its connection broke."""
    lost = (each for each in adapters() if each.lost_connection)
    return next((each.label for each in lost if each.lost_connection in str(error)), "")


def locate(statement: Sql, shown: str, line: int = 0) -> str:
    """The statement's origin and its text, with the line at fault marked if it is known."""
    origin = statement.origin
    if 0 < line <= len(statement.fields) and statement.fields[line - 1]:
        origin += f", field {statement.fields[line - 1]}"
    shown, line = as_written(shown, line)
    lines = shown.split("\n")
    first = max(min(line, len(lines)) - _LINES_AROUND, 1)
    last = min(first + 2 * _LINES_AROUND, len(lines))
    text = [f"  --> {origin}"] if origin else []
    text += [f"{'>' if n == line else ' '}{n:4} | {lines[n - 1]}" for n in range(first, last + 1)]
    if last < len(lines):
        text.append(f"      | ... {len(lines) - last} more lines")
    return "\n".join(text)


def names_missing_table(error: SqlError, names: list[str]) -> bool:
    found = re.match(r"Catalog Error: Table with name (.+?) does not exist", error.message)
    missing = found[1].strip('"').lower() if found else ""
    return any(f".{missing}".endswith(f".{name.lower()}") for name in names)


def is_locked(error: SqlError) -> bool:
    """Another process holds the file."""
    pattern = r"database is locked|Could not set lock on file|File is already open in"
    return bool(re.search(pattern, error.message))


def is_blocked_commit(error: SqlError) -> bool:
    """A reader of a SQLite file was in the way."""
    return '"COMMIT": database is locked' in error.message


def is_open_twice(error: SqlError) -> bool:
    """A detached file stays open while any transaction that has listed its tables lasts."""
    return "Unique file handle conflict" in error.message


def is_conflict(error: SqlError) -> bool:
    """Another transaction changed the same thing first, and this one can start again."""
    return bool(_CONFLICT.search(error.message))


def is_out_of_memory(error: SqlError) -> bool:
    return not error.in_doubt and "Out of Memory Error" in error.message
