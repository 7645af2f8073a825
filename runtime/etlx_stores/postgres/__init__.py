"""PostgreSQL."""

from etlx_plan.filling import quote_identifier, quote_string
from etlx_stores.adapter import Adapter
from etlx_stores.link import Link, Table


class Postgres(Adapter):
    label = "PostgreSQL"
    default_schema = "public"

    def name(self, table: Table) -> str:
        return f"{quote_identifier(table.schema)}.{quote_identifier(table.name)}"

    def execute(self, link: Link, database: str, sql: str) -> None:
        link.fetch(f"CALL postgres_execute({quote_string(database)}, {quote_string(sql)})")

    def query(self, database: str, sql: str) -> str:
        return f"postgres_query({quote_string(database)}, {quote_string(sql)})"

    def declared_types(self, link: Link, table: Table) -> dict[str, str]:
        listing = (
            "SELECT attname::text, format_type(atttypid, atttypmod) FROM pg_attribute"
            f" WHERE attrelid = {quote_string(self.name(table))}::regclass"
            " AND attnum > 0 AND NOT attisdropped ORDER BY attnum"
        )
        return dict(link.fetch(f"FROM {self.query(table.database, listing)}"))

    def refresh(self, link: Link) -> None:
        link.fetch("CALL pg_clear_cache()")
