"""SQLite."""

from etlx_plan.filling import quote_string
from etlx_stores.adapter import Adapter, Found
from etlx_stores.definitions import Definition, Definitions
from etlx_stores.link import Column, Link, Table


class SQLite(Adapter):
    label = "SQLite"
    parts = ("Values", "Rows", "Imitation")
    has_schemas = False
    has_few_types = True
    has_one_writer = True
    view_dialect = "sqlite"
    reprints_views = True

    def find(self, link: Link, table: Table) -> Found:
        listing = (
            "SELECT name, type FROM sqlite_master WHERE type IN ('table', 'view')"
            f" AND name = {quote_string(table.name)} COLLATE NOCASE"
        )
        [(name, kind)] = self.ask(link, table.database, listing) or [(table.name, None)]
        return table._replace(name=name), kind

    def definitions(self, link: Link, database: str, name: str = "") -> Definitions:
        """With the indexes and triggers of each."""
        parts = "SELECT lower(tbl_name) AS owner, type, sql FROM sqlite_master ORDER BY sql"
        listing = (
            "SELECT owner, CASE WHEN max(type = 'view') THEN 'view' ELSE 'table' END AS kind,"
            f" group_concat(sql, ';') AS text FROM ({parts}) GROUP BY owner"
        )
        rows = self.ask(link, database, listing)
        return {("main", owner.lower()): Definition(owner, *rest) for owner, *rest in rows}

    def macros_and_types(self, link: Link, database: str) -> tuple[dict[str, str], dict[str, str]]:
        return {}, {}

    def stored_rows(self, table: Table, columns: list[Column]) -> tuple[str, list[Column]]:
        """A column can hold values of any type, so each is read as a literal."""
        literal = "CASE typeof({0}) WHEN 'text' THEN 't' || hex({0}) ELSE quote({0}) END AS {0}"
        listed = ", ".join(literal.format(column.quoted) for column in columns)
        query = f"SELECT {listed} FROM {self.native_name(table)} NOT INDEXED"
        as_text = [column._replace(type="VARCHAR") for column in columns]
        return self.query(table.database, query), as_text

    def native_name(self, table: Table) -> str:
        return self.quote(table.name)

    def query(self, database: str, sql: str) -> str:
        return f"sqlite_query({quote_string(database)}, {quote_string(sql)})"

    def declared_types(self, link: Link, table: Table) -> dict[str, str]:
        listing = f"SELECT name, type FROM pragma_table_xinfo({quote_string(table.name)})"
        return dict(self.ask(link, table.database, listing))
