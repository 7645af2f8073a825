"""Check the syntax and function names of a statement whose tables are not known."""

from collections.abc import Iterator
from contextlib import suppress

import duckdb
from sqlglot import exp

from etlxc.binding.messages import ErrorDetails, RefusedError
from etlxc.binding.scratch_database import Cursor
from etlxc.diagnostics import Span
from etlxc.ir.statements import Statement
from etlxc.sql import holes
from etlxc.sql.text import SqlText

# These look like calls, but belong to DuckDB's grammar.
_SYNTAX = frozenset({"array", "map", "row", "struct", "union", "list"})


def check_syntax(cursor: Cursor, sql: SqlText) -> None:
    """sqlglot lets through some SQL that DuckDB does not."""
    try:
        cursor.extract_statements(sql.text)
    except duckdb.Error as error:
        raise RefusedError(error, sql) from error


def parses(cursor: Cursor, statement: Statement) -> bool:
    """Whether DuckDB parses the statement as written, without stand-ins."""
    with suppress(duckdb.Error):
        return bool(cursor.extract_statements(holes.substitute(statement.sql.text, lambda _: "x")))
    return False


def unknown_functions(
    cursor: Cursor, statement: Statement, known: set[str]
) -> Iterator[tuple[ErrorDetails, Span]]:
    """Each call of a function that does not exist. Names that do exist are added to `known`."""
    sql, tree = statement.sql, statement.tree
    for call in tree.find_all(exp.Func) if tree else ():
        start, end = call.meta.get("start", 0), call.meta.get("end", -1) + 1
        name = sql.text[start:end].lower()
        is_call = name.isidentifier() and sql.text[end : end + 80].lstrip().startswith("(")
        # After a dot it may be a macro in another schema.
        if not is_call or name in known or name in _SYNTAX or sql.text[start - 1] == ".":
            continue
        plain, windowed = (_missing(cursor, name, ending) for ending in ("", " OVER ()"))
        if plain and windowed:
            yield plain, sql.span(start, end)
        else:
            known.add(name)


def _missing(cursor: Cursor, name: str, ending: str) -> ErrorDetails | None:
    try:
        cursor.execute(f"DESCRIBE SELECT {name}(NULL){ending}")
    except duckdb.Error as error:
        details = ErrorDetails.of(error)
        return details if details.missing_name == name else None
    return None
