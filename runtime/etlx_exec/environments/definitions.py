"""List what a database holds, with the SQL that creates each thing again somewhere else."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from etlx_exec.environments.targets import targets
from etlx_exec.statements.tokens import Tokens, edited
from etlx_plan.filling import quote_identifier, quote_string
from etlx_stores import Link, Table

_WORD = re.compile(r"\w+")
# In the order in which they can be created. Each gives a schema, a name, an oid and its SQL.
_LISTINGS = {
    "schema": "schema_name, '', oid, '' FROM duckdb_schemas() WHERE NOT internal AND",
    "type": "schema_name, type_name, type_oid, '' FROM duckdb_types() WHERE NOT internal AND",
    "sequence": "schema_name, sequence_name, sequence_oid, sql FROM duckdb_sequences() WHERE",
    "table": "schema_name, table_name, table_oid, sql FROM duckdb_tables() WHERE",
    "macro": (
        "schema_name, function_name, function_oid, macro_definition FROM duckdb_functions()"
        " WHERE NOT internal AND"
    ),
    "view": "schema_name, view_name, view_oid, sql FROM duckdb_views() WHERE NOT internal AND",
}
KINDS = tuple(_LISTINGS)


class Key(NamedTuple):
    """Tables and views share the group `relation`. The names are in lower case."""

    group: str
    schema: str
    name: str


class Definition(NamedTuple):
    kind: str
    schema: str
    name: str
    # It changes when the thing is replaced.
    oid: int
    sql: str
    # For a view that a server runs: its query, in the server's SQL.
    server_query: str = ""

    @property
    def key(self) -> Key:
        group = "relation" if self.kind in ("table", "view") else self.kind
        return Key(group, self.schema.lower(), self.name.lower())

    def within(self, database: str) -> Table:
        return Table(database, self.schema, self.name)

    def is_named_in(self, words: set[str]) -> bool:
        return words >= words_of(self.name)


def relation_key(schema: str, name: str) -> Key:
    return Key("relation", schema.lower(), name.lower())


def words_of(text: str) -> set[str]:
    """With those in strings and comments, so that no name that the SQL may use is missed."""
    return set(_WORD.findall(text.lower()))


def definitions_in(link: Link, database: str, kinds: tuple[str, ...]) -> dict[Key, Definition]:
    here = f"lower(database_name) = lower({quote_string(database)})"
    listing = " UNION ALL ".join(f"SELECT '{kind}', {_LISTINGS[kind]} {here}" for kind in kinds)
    found = [
        Definition(kind, schema, name, oid, sql or "")
        for kind, schema, name, oid, sql in link.fetch(listing)
    ]
    found.sort(key=lambda each: (KINDS.index(each.kind), each.oid))
    return {each.key: each for each in found}


def renamed(create: str, name: Table) -> str:
    """The CREATE statement, for a thing of another name."""
    tokens = Tokens(create)
    old = next(targets(tokens))
    return edited(create, [(tokens.starts[old.start], tokens.ends[old.end - 1], name.sql)])


def exported(link: Link, database: str, folder: Path) -> Iterator[tuple[Key, str]]:
    """The statements that create the macros and types. DuckDB gives these only in an export."""
    link.fetch("ATTACH ':memory:' AS etlx_definitions")
    try:
        link.fetch(f"COPY FROM DATABASE {quote_identifier(database)} TO etlx_definitions (SCHEMA)")
        link.fetch(f"EXPORT DATABASE etlx_definitions TO {quote_string(str(folder))}")
    finally:
        link.fetch("DETACH etlx_definitions")
    script = Tokens((folder / "schema.sql").read_text("utf-8"))
    for span in script.split(0, len(script), ";"):
        statement = Tokens(script.text(*span))
        if statement.word(1) in ("MACRO", "TYPE"):
            *_, schema, name = ("main", *next(targets(statement)).parts)
            yield Key(statement.word(1).lower(), schema.lower(), name.lower()), statement.sql
