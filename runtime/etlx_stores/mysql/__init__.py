"""MySQL and MariaDB."""

from etlx_plan.filling import quote_string
from etlx_stores.adapter import Adapter
from etlx_stores.link import Link, Table


class MySQL(Adapter):
    label = "MySQL"
    default_schema = ""

    def quote(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def name(self, table: Table) -> str:
        return ".".join(self.quote(part) for part in (table.schema, table.name) if part)

    def execute(self, link: Link, database: str, sql: str) -> None:
        link.fetch(f"CALL mysql_execute({quote_string(database)}, {quote_string(sql)})")

    def query(self, database: str, sql: str) -> str:
        # A streamed result comes from another connection, which is outside the transaction.
        arguments = f"{quote_string(database)}, {quote_string(sql)}, stream_results = false"
        return f"mysql_query({arguments})"

    def declared_types(self, link: Link, table: Table) -> dict[str, str]:
        schema = literal(table.schema) if table.schema else "database()"
        listing = (
            "SELECT column_name, CAST(column_type AS CHAR) FROM information_schema.columns"
            f" WHERE table_schema = {schema} AND table_name = {literal(table.name)}"
            " ORDER BY ordinal_position"
        )
        return dict(link.fetch(f"FROM {self.query(table.database, listing)}"))

    def refresh(self, link: Link) -> None:
        link.fetch("CALL mysql_clear_cache()")


def literal(text: str) -> str:
    """In hexadecimal, since a backslash is an escape in some SQL modes and not in others."""
    return f"_utf8mb4 X'{text.encode().hex()}'"
