"""MySQL and MariaDB."""

from etlx_plan.filling import quote_string
from etlx_stores.adapter import Adapter, Found, NameFault
from etlx_stores.link import Link, Refused, Table
from etlx_stores.mysql.catalog import literal as literal

_LONGEST_NAME = 64


class MySQL(Adapter):
    label = "MySQL"
    parts = ("Values", "Rows", "Imitation")
    default_schema = ""
    ddl_rolls_back = False
    view_dialect = "mysql"

    def name_fault(self, name: str) -> NameFault | None:
        if len(name) > _LONGEST_NAME:
            return NameFault(
                f"`{name}` is longer than MySQL's {_LONGEST_NAME} characters", "shorten it"
            )
        if name.endswith(" ") or any(ord(character) > 0xFFFF for character in name):
            return NameFault(
                f"MySQL cannot keep the name `{name}`", "leave out emoji and a last space"
            )
        return None

    def find(self, link: Link, table: Table) -> Found:
        """DuckDB ignores case. Of names that differ only in that, the one spelt alike is meant."""
        schema = table.schema or self.ask(link, table.database, "SELECT database()")[0][0]
        if not schema:
            raise Refused("the connection names no database: add one, or give the model a `schema`")
        listing = (
            "SELECT table_schema, table_name, table_type FROM information_schema.tables"
            f" WHERE table_schema = {literal(schema)}"
            f" AND lower(table_name) = lower({literal(table.name)})"
        )
        listed = self.ask(link, table.database, listing)
        alike = [row for row in listed if row[1].lower() == table.name.lower()]
        for schema, name, kind in sorted(alike, key=lambda row: row[1] != table.name):
            return Table(table.database, schema, name), "view" if kind == "VIEW" else "table"
        return table._replace(schema=schema), None

    def drop_view(self, view: Table) -> str:
        """The connector would send DROP TABLE."""
        return _call(view.database, f"DROP VIEW IF EXISTS {self.name(view)}")

    def quote(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def name(self, table: Table) -> str:
        return ".".join(self.quote(part) for part in (table.schema, table.name) if part)

    def execute(self, link: Link, database: str, sql: str) -> None:
        link.fetch(_call(database, sql))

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
        return dict(self.ask(link, table.database, listing))

    def refresh(self, link: Link) -> None:
        link.fetch("CALL mysql_clear_cache()")


def _call(database: str, sql: str) -> str:
    return f"CALL mysql_execute({quote_string(database)}, {quote_string(sql)})"
