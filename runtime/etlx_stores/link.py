"""What an adapter is given to work with: a DuckDB connection, and the names of tables."""

from typing import Any, NamedTuple, Protocol

from etlx_plan.filling import quote_identifier, quote_name, quote_string


class Link(Protocol):
    """A DuckDB connection that has the store attached."""

    def fetch(self, sql: str) -> list[tuple[Any, ...]]:
        """Run one statement, and return all its rows."""


class Refused(Exception):
    """The store cannot do this without losing or changing data. The message says what to write."""


class Table(NamedTuple):
    """A table or view. `database` is the alias under which DuckDB has the store attached."""

    database: str
    schema: str
    name: str

    @property
    def sql(self) -> str:
        """Its name in DuckDB's SQL. `Adapter.name` gives it in the store's own."""
        return quote_name(*filter(None, self))


class Column(NamedTuple):
    name: str
    # As DuckDB sees it.
    type: str
    # As the store declares it.
    declared: str

    @property
    def quoted(self) -> str:
        return quote_identifier(self.name)


def describe(link: Link, relation: str) -> list[Column]:
    """The columns that DuckDB sees in a table or a query."""
    return [Column(name, type, type) for name, type, *_ in link.fetch(f"DESCRIBE {relation}")]


def kind_of(link: Link, database: str) -> str:
    """The type of store that DuckDB has attached under this alias."""
    named = f"lower(database_name) = lower({quote_string(database)})"
    [(kind,)] = link.fetch(f"SELECT type FROM duckdb_databases() WHERE {named}")
    return str(kind)


def where_named(table: Table, column: str = "table_name") -> str:
    """The condition that finds it in `duckdb_tables()` and its kin."""
    columns = ("database_name", "schema_name", column)
    pairs = zip(columns, table, strict=True)
    return " AND ".join(f"lower({name}) = lower({quote_string(part)})" for name, part in pairs)
