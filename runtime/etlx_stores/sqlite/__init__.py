"""SQLite."""

from functools import cached_property
from typing import TYPE_CHECKING

from etlx_plan.filling import quote_string
from etlx_stores.adapter import Adapter, Found
from etlx_stores.link import Link, Table
from etlx_stores.rows import Rows
from etlx_stores.values import Values

if TYPE_CHECKING:
    from etlx_stores.writing.writer import Writer


class SQLite(Adapter):
    label = "SQLite"
    has_schemas = False
    has_few_types = True
    has_one_writer = True
    view_dialect = "sqlite"
    reprints_views = True

    @property
    def writer(self) -> "type[Writer]":
        from etlx_stores.sqlite.writer import SQLiteWriter

        return SQLiteWriter

    def find(self, link: Link, table: Table) -> Found:
        listing = (
            "SELECT name, type FROM sqlite_master WHERE type IN ('table', 'view')"
            f" AND name = {quote_string(table.name)} COLLATE NOCASE"
        )
        [(name, kind)] = self.ask(link, table.database, listing) or [(table.name, None)]
        return table._replace(name=name), kind

    def native_name(self, table: Table) -> str:
        return self.quote(table.name)

    @cached_property
    def values(self) -> Values:
        from etlx_stores.sqlite.values import SQLiteValues

        return SQLiteValues(self)

    @cached_property
    def rows(self) -> Rows:
        from etlx_stores.sqlite.rows import SQLiteRows

        return SQLiteRows(self)

    def query(self, database: str, sql: str) -> str:
        return f"sqlite_query({quote_string(database)}, {quote_string(sql)})"

    def declared_types(self, link: Link, table: Table) -> dict[str, str]:
        listing = f"SELECT name, type FROM pragma_table_xinfo({quote_string(table.name)})"
        return dict(link.fetch(f"FROM {self.query(table.database, listing)}"))
