"""SQLite."""

from etlx_plan.filling import quote_string
from etlx_stores.adapter import Adapter
from etlx_stores.link import Link, Table


class SQLite(Adapter):
    label = "SQLite"

    def query(self, database: str, sql: str) -> str:
        return f"sqlite_query({quote_string(database)}, {quote_string(sql)})"

    def declared_types(self, link: Link, table: Table) -> dict[str, str]:
        listing = f"SELECT name, type FROM pragma_table_xinfo({quote_string(table.name)})"
        return dict(link.fetch(f"FROM {self.query(table.database, listing)}"))
