"""The interface of every adapter. Its defaults are right for a DuckDB file."""

from functools import cached_property

from etlx_plan.filling import quote_identifier
from etlx_stores.link import Column, Link, Table, describe
from etlx_stores.values import Values


class Adapter:
    label = "DuckDB"
    # Empty where the connection decides.
    default_schema = "main"

    @cached_property
    def values(self) -> Values:
        return Values(self)

    def quote(self, name: str) -> str:
        """An identifier, in the SQL that `execute` runs."""
        return quote_identifier(name)

    def name(self, table: Table) -> str:
        """A table's name, in the SQL that `execute` runs."""
        return table.sql

    def execute(self, link: Link, database: str, sql: str) -> None:
        """Have a server run its own SQL. A store that is no server takes DuckDB's."""
        link.fetch(sql)

    def query(self, database: str, sql: str) -> str:
        """What to put after FROM, to have the store itself run a query."""
        return f"({sql})"

    def columns(self, link: Link, table: Table) -> list[Column]:
        declared = self.declared_types(link, table)
        seen = describe(link, table.sql)
        return [each._replace(declared=declared.get(each.name, each.type)) for each in seen]

    def declared_types(self, link: Link, table: Table) -> dict[str, str]:
        """The store's own type for each column, where DuckDB's may differ."""
        return {}

    def refresh(self, link: Link) -> None:
        """Make DuckDB forget the tables that it has seen, after the store has changed them."""
