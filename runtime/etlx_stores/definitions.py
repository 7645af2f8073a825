"""How a store defines its tables, views, macros and types."""

import re
from typing import Literal, NamedTuple

from etlx_plan.filling import quote_name, quote_string
from etlx_stores.link import Link

# A row for each table and view, and one for each thing that is attached to it.
_LISTING = r"""
SELECT schema_name, table_name, max(kind), string_agg(text, '' ORDER BY text) FROM (
  SELECT schema_name, table_name, 'table' AS kind, concat(comment, CASE WHEN regexp_matches(
    sql, '\b(NOT NULL|DEFAULT|CHECK|KEY|UNIQUE|GENERATED|COLLATE|COMPRESSION)\b'
  ) THEN sql END) AS text
  FROM duckdb_tables() WHERE {table}
  UNION ALL
  SELECT schema_name, view_name, 'view', concat(comment, sql)
  FROM duckdb_views() WHERE NOT internal AND {view}
  UNION ALL
  SELECT schema_name, table_name, NULL, sql FROM duckdb_indexes() WHERE {table}
  UNION ALL
  SELECT schema_name, table_name, NULL, concat(column_name, ': ', comment)
  FROM duckdb_columns() WHERE comment IS NOT NULL AND {table}
) GROUP BY ALL"""
_FORMULA = re.compile(r"\bGENERATED\b|\bAS\s*\(", re.IGNORECASE)
_COMPUTED_ON_WRITE = re.compile(
    r"\bTRIGGER\b|\bAUTOINCREMENT\b|\bDEFAULT\b(?!\s*\(?(?:-?[\d.]+|'[^']*'|NULL|TRUE|FALSE)\s*[,)])",
    re.IGNORECASE,
)


class Definition(NamedTuple):
    """Its properties go by the words in the text, so they may be true without need."""

    # In the case in which it is stored.
    name: str
    kind: Literal["table", "view"]
    # The store's DDL for it and for what is attached to it. Empty if it has nothing but columns.
    text: str

    @property
    def computes_reads(self) -> bool:
        """Whether it may have a generated column."""
        return bool(_FORMULA.search(self.text))

    @property
    def computes_writes(self) -> bool:
        """Whether it may have a trigger, or a default that is not a constant."""
        return bool(_COMPUTED_ON_WRITE.search(self.text))

    @property
    def collates(self) -> bool:
        return "COLLATE" in self.text.upper()


# By schema and name, in lower case.
Definitions = dict[tuple[str, str], Definition]


def read_definitions(link: Link, database: str, name: str) -> Definitions:
    """From DuckDB's catalog. Asking for one name takes nearly as long as asking for all."""
    here = _in_database(database)
    named = {
        kind: f"{here} AND lower({kind}_name) = lower({quote_string(name)})" if name else here
        for kind in ("table", "view")
    }
    rows = link.fetch(_LISTING.format(**named))
    return {
        (schema.lower(), table.lower()): Definition(table, *rest) for schema, table, *rest in rows
    }


def read_macros(link: Link, database: str) -> dict[str, str]:
    text = "list_sort(list((schema_name, parameters, parameter_types, macro_definition)::VARCHAR))"
    own = f"duckdb_functions() WHERE {_in_database(database)} AND NOT internal"
    return dict(link.fetch(f"SELECT lower(function_name), {text}::VARCHAR FROM {own} GROUP BY 1"))


def read_types(link: Link, database: str) -> dict[str, str]:
    """The catalog says only `DECIMAL` or `STRUCT`, so each type is asked for in full."""
    own = f"duckdb_types() WHERE {_in_database(database)} AND NOT internal"
    types: dict[str, str] = {}
    for schema, name in link.fetch(f"SELECT schema_name, type_name FROM {own} ORDER BY ALL"):
        found = link.fetch(f"SELECT typeof(NULL::{quote_name(database, schema, name)})")
        types[name.lower()] = f"{types.get(name.lower(), '')}{schema}: {found}"
    return types


def _in_database(database: str) -> str:
    return f"lower(database_name) = lower({quote_string(database)})"
