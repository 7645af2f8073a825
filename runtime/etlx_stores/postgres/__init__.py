"""PostgreSQL."""

import os

from etlx_plan.filling import quote_name, quote_string
from etlx_stores.adapter import Adapter, Found, NameFault
from etlx_stores.link import Link, Table

# Tells this process's connections from all others on the server.
APPLICATION_NAME = f"etlx-exec {os.getpid()} {os.urandom(4).hex()}"
_LONGEST_NAME = 63


class Postgres(Adapter):
    label = "PostgreSQL"
    parts = ("Values", "Rows", "Imitation")
    default_schema = "public"
    view_dialect = "postgres"
    lost_connection = "Error during PQ"
    environment = {"PGAPPNAME": APPLICATION_NAME}
    cancel = (
        "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE state = 'active' "
        f"AND application_name = {quote_string(APPLICATION_NAME)} AND pid <> pg_backend_pid()"
    )

    def name_fault(self, name: str) -> NameFault | None:
        if len(name.encode()) <= _LONGEST_NAME:
            return None
        cut = name.encode()[:_LONGEST_NAME].decode(errors="ignore")
        return NameFault(
            f"PostgreSQL would cut `{name}` to {_LONGEST_NAME} bytes",
            f"shorten it; to keep what an earlier run stored under the cut name, write `{cut}`",
        )

    def find(self, link: Link, table: Table) -> Found:
        """DuckDB ignores case. Of names that differ only in that, the one spelt alike is meant."""
        schema, name = quote_string(table.schema), quote_string(table.name)
        listing = (
            "SELECT nspname::text, relname::text, relkind::text FROM pg_namespace n"
            f" LEFT JOIN pg_class ON relnamespace = n.oid AND lower(relname) = lower({name})"
            " AND relkind IN ('r', 'p', 'f', 'v')"
            f" WHERE lower(nspname) = lower({schema})"
            f" ORDER BY nspname = {schema} DESC, relname = {name} DESC LIMIT 1"
        )
        for schema, name, kind in self.ask(link, table.database, listing):
            spelt = Table(table.database, schema, name or table.name)
            return spelt, None if kind is None else "view" if kind == "v" else "table"
        return table, None

    def name(self, table: Table) -> str:
        return quote_name(table.schema, table.name)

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
        return dict(self.ask(link, table.database, listing))

    def refresh(self, link: Link) -> None:
        link.fetch("CALL pg_clear_cache()")
