"""Why DuckDB may refuse a statement here though a real run would take it."""

import re
from collections.abc import Set

import duckdb
from sqlglot import exp

from etlx_plan.datasets import FILE_STORE
from etlx_plan.operations import LoadExtension
from etlx_plan.text import EnvHole
from etlxc.binding.messages import ErrorDetails
from etlxc.ir.effects import AnalysedStep, Effects
from etlxc.ir.statements import Statement
from etlxc.sql import holes
from etlxc.sql.references import function_name

_PLAIN_READERS = ("read_csv", "read_parquet", "parquet_scan", "read_json", "read_nd", "read_xlsx")
_RESHAPING_OPTIONS = frozenset(
    {"all_varchar", "column_names", "column_types", "columns", "dtypes", "file_row_number"}
    | {"filename", "hive_partitioning", "hive_types", "names", "normalize_names", "records"}
    | {"schema", "types"}
)
TOO_COSTLY = "it takes too long or too much memory, even on empty tables"
# DuckDB knows the functions of its core extensions even when they are not loaded.
_OWN_EXTENSIONS = frozenset(
    {"aws", "azure", "delta", "ducklake", "excel", "httpfs", "iceberg", "icu", "json", "mysql"}
    | {"mysql_scanner", "parquet", "postgres", "postgres_scanner", "sqlite", "sqlite_scanner"}
)


def caveat_of(effects: Effects) -> str:
    """Why the statement's columns or types may differ in a real run, or ""."""
    if effects.unanalysed:
        return f"it has {effects.unanalysed}"
    text, tree = effects.statement.sql.text, effects.statement.tree
    if "getvariable" in text.lower():
        return "a variable's value is known only in a run"
    for hole in holes.holes_in(text):
        if isinstance(hole, EnvHole) and hole.context == "bare":
            return f"the value of @ENV.{hole.name} is known only in a run"
    reads_files = any(read.relation.store == FILE_STORE for read in effects.reads)
    for table in tree.find_all(exp.Table) if tree and reads_files else ():
        if id(table) in effects.relations and isinstance(call := table.this, exp.Func):
            options = {each.this.name.lower() for each in call.find_all(exp.EQ, exp.PropertyEQ)}
            name = function_name(call)
            if options & _RESHAPING_OPTIONS or not name.startswith(_PLAIN_READERS):
                return f"`{name}` may give other columns here than the file has"
    return ""


def pivots_on_data(statement: Statement) -> bool:
    """Whether it has a PIVOT whose values are not listed."""
    tree = statement.tree if "pivot" in statement.sql.text.lower() else None
    return any(
        not isinstance(column, exp.In) or column.find(exp.Select)
        for pivot in (tree.find_all(exp.Pivot) if tree else ())
        if not pivot.unpivot
        for column in pivot.fields or pivot.expressions
    )


def excuse_for(details: ErrorDetails, step: AnalysedStep, defined: Set[str]) -> str:
    """Why this error may not happen in a real run, or "" if it would.

    `defined` holds the macros, types and sequences that the pipeline creates.
    """
    if isinstance(details.error, duckdb.InterruptException | duckdb.OutOfMemoryException):
        return TOO_COSTLY
    if isinstance(details.error, duckdb.InternalException | duckdb.FatalException):
        return "DuckDB failed with an internal error"
    if isinstance(details.error, duckdb.DependencyException):
        return "it depends on what the store holds besides its tables"
    if isinstance(details.error, duckdb.PermissionException):
        return "it needs a file or an extension"
    if found := re.search(r"exists in the (\w+) extension", details.message):
        return f"it needs the {found[1]} extension"
    if found := re.search(r"@ENV\.\w+", details.label, re.IGNORECASE):
        return f"the value of {found[0]} is known only in a run"
    kinds = {each.store.kind for each in step.attachments() if each.store} - {"duckdb"}
    if kinds and "not support" in details.label:
        return f"it needs a real {min(kinds)} store"
    if details.missing_name in defined:
        return f"`{details.missing_name}` could not be created here"
    if details.missing_kind in ("Table", "Schema", "Sequence"):
        return f"`{details.missing_name}` exists only in the real store"
    for effects in step.statements() if details.missing_kind else ():
        loaded, words = effects.operation, effects.statement.words
        is_own = isinstance(loaded, LoadExtension) and loaded.name in _OWN_EXTENSIONS
        if (words[:1] == ("LOAD",) and not is_own) or effects.statement.role == "generated":
            return f"`{details.missing_name}` may come from an extension or from generated SQL"
    return ""
