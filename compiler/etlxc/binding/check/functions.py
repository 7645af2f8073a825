"""Without its tables a statement cannot be bound, but its syntax and functions can be checked."""

from collections.abc import Iterator
from contextlib import suppress

import duckdb
from sqlglot import exp

from etlxc.binding.messages import Refusal, RefusedError
from etlxc.binding.scratch_database import Cursor
from etlxc.diagnostics import Span
from etlxc.ir.statements import Statement
from etlxc.sql import holes
from etlxc.sql.text import SqlText

# These take brackets in DuckDB's grammar, and are no functions.
_SYNTAX = frozenset({"array", "map", "row", "struct", "union", "list"})


def check_syntax(cursor: Cursor, sql: SqlText) -> None:
    """sqlglot lets through some SQL that DuckDB does not."""
    try:
        cursor.extract_statements(sql.text)
    except duckdb.Error as error:
        raise RefusedError(error, sql) from error


def parses(cursor: Cursor, statement: Statement) -> bool:
    """As the author wrote it."""
    with suppress(duckdb.Error):
        return bool(cursor.extract_statements(holes.substitute(statement.sql.text, lambda _: "x")))
    return False


def unknown_functions(
    cursor: Cursor, statement: Statement, known: set[str]
) -> Iterator[tuple[Refusal, Span]]:
    """`known` grows by the names that turn out to exist."""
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


def _missing(cursor: Cursor, name: str, ending: str) -> Refusal | None:
    try:
        cursor.execute(f"DESCRIBE SELECT {name}(NULL){ending}")
    except duckdb.Error as error:
        refusal = Refusal.of(error)
        return refusal if refusal.missing_name == name else None
    return None
