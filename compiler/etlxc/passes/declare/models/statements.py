"""The SQL that the compiler writes for a managed model. `table` is a quoted name, holes marked."""

from collections.abc import Sequence
from typing import Literal

from etlx_plan.filling import quote_identifier
from etlx_plan.operations import Generate, Guard, Operations, RunGenerated
from etlx_plan.statement import Sql
from etlxc.sql import holes

SchemaChange = Literal["fail", "extend", "ignore"]

NEW_ROWS_NAME = "etlx_new"
NEW_ROWS = f"temp.{NEW_ROWS_NAME}"

# Gives the statements that make the new rows' columns fit the table's, or raise an error.
# A type may differ, as SQLite's always do, so long as no value is changed by it.
_RECONCILE = """\
SELECT CASE
    WHEN old.name IS NULL THEN {added}
    WHEN new.name IS NULL THEN {removed}
    ELSE format(
      {lossy},
      new.quoted, old.type, new.type, new.literal, replace(old.type, '''', ''''''))
  END AS query
FROM {new} AS new
FULL JOIN {old} AS old ON lower(new.name) = lower(old.name)
WHERE query IS NOT NULL AND new.type IS DISTINCT FROM old.type
ORDER BY new.position"""
_COLUMNS = """(
  SELECT column_name AS name, column_type AS type, row_number() OVER () AS position,
    replace(name, '"', '""') AS quoted, replace(name, '''', '''''') AS literal
  FROM (DESCRIBE {table})
)"""
_LOSSY = (
    "SELECT error('new values of `{3}` do not fit its stored type, {4}: REMEDY') "
    f"FROM {NEW_ROWS} "
    'WHERE TRY_CAST(TRY_CAST("{0}" AS {1}) AS {2}) IS DISTINCT FROM "{0}"'
)


def own_sql(text: str) -> Sql:
    return Sql(holes.to_lines(text))


def key_expression(key: str) -> str:
    """A column's name, quoted; what has brackets, a cast or quotes is an expression already."""
    is_expression = "(" in key or "::" in key or key.startswith('"')
    return key if is_expression else quote_identifier(key)


def duplicates(table: str, keys: Sequence[str]) -> str:
    listed = ", ".join(map(key_expression, keys))
    return f"SELECT {listed}, count(*) AS copies FROM {table} GROUP BY ALL HAVING count(*) > 1"


def no_duplicates(table: str, keys: Sequence[str]) -> Guard:
    message = f"the new rows repeat a value of the unique key ({', '.join(keys)})"
    return Guard(own_sql(duplicates(table, keys)), "no_rows", "fail", message, show_rows=True)


def delete_matching(table: str, keys: Sequence[str]) -> Sql:
    """Delete the rows whose key is among the new rows'. NULLs match."""
    expressions = {f"etlx_key_{i}": key_expression(key) for i, key in enumerate(keys, 1)}
    selected = ", ".join(f"{sql} AS {alias}" for alias, sql in expressions.items())
    same = " AND ".join(
        f"({sql}) IS NOT DISTINCT FROM {alias}" for alias, sql in expressions.items()
    )
    new_keys = f"(SELECT DISTINCT {selected} FROM {NEW_ROWS})"
    return own_sql(f"DELETE FROM {table}\nUSING {new_keys}\nWHERE {same}")


def reconcile_columns(table: str, on_change: SchemaChange, remedy: str) -> Operations:
    add = holes.string_literal(f'ALTER TABLE {table} ADD COLUMN "')
    advice = f"`: set on_schema_change, or {remedy}"
    added = {
        "fail": _error("the query has a new column `", "new", advice),
        "extend": f"""{add} || new.quoted || '" ' || new.type""",
        "ignore": f"""'ALTER TABLE {NEW_ROWS} DROP COLUMN "' || new.quoted || '"'""",
    }[on_change]
    removed = _error("the query no longer has the column `", "old", f"`: {remedy}")
    query = _RECONCILE.format(
        added=added,
        removed="NULL" if on_change == "ignore" else removed,
        lossy=holes.string_literal(_LOSSY.replace("REMEDY", remedy)),
        new=_COLUMNS.format(table=NEW_ROWS),
        old=_COLUMNS.format(table=table),
    )
    return Generate("columns", own_sql(query)), RunGenerated("columns")


def _error(before: str, side: str, after: str) -> str:
    return f"'SELECT error(''{before}' || {side}.literal || '{after}'')'"
