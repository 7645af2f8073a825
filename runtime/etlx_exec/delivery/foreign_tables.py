"""A table of SQLite or PostgreSQL, as DuckDB sees it and as its own database does."""

import re
from typing import Any, NamedTuple

from etlx_exec.engine.context import DeliveryContext
from etlx_plan.delivery import TableName
from etlx_plan.filling import quote_identifier, quote_string
from etlx_plan.statement import Sql


class ForeignColumn(NamedTuple):
    name: str
    # DuckDB's, and the one that it is declared with.
    type: str
    declared: str

    @property
    def quoted(self) -> str:
        return quote_identifier(self.name)

    @property
    def is_loose_number(self) -> bool:
        """It holds more digits than the DOUBLE that DuckDB takes it for."""
        if self.declared == "numeric":  # DuckDB shows a domain's name for its type
            return True
        return self.type.startswith("DOUBLE") and not re.search(
            r"(?i)real|floa|doub", self.declared
        )


class ForeignTable(NamedTuple):
    kind: str
    database: str
    # In that database's own SQL.
    name: str
    columns: list[ForeignColumn]

    def native(self, query: str) -> str:
        """A table function that has the database itself run a query."""
        return _native(self.kind, self.database, query)


def fetch(sql: str, context: DeliveryContext) -> list[tuple[Any, ...]]:
    with context.query(Sql((context.masked(sql),))) as rows:
        return list(rows)


def parts_of(table: TableName, context: DeliveryContext) -> list[str]:
    return [context.fill(part) for part in (table.database, table.schema, table.name) if part]


def select_all(table: TableName, context: DeliveryContext) -> str:
    return f"SELECT * FROM {'.'.join(map(quote_identifier, parts_of(table, context)))}"


def foreign_table(table: TableName, context: DeliveryContext) -> ForeignTable | None:
    """`None` for a table of any other kind, which DuckDB reads and writes as it is."""
    name = context.fill(table.name)
    kind, database, schema = _home(table, context)
    if kind == "sqlite":
        listing = f"SELECT 'main', {quote_string(name)}, name, type"
        listing += f" FROM pragma_table_xinfo({quote_string(name)})"
    elif kind == "postgres":
        listing = _postgres_listing("public" if schema in ("", "main") else schema, name)
    else:
        return None
    if not (found := fetch(f"FROM {_native(kind, database, listing)}", context)):
        return None
    # Of tables whose names differ only in case, the one that is spelt alike is meant.
    meant = max((row[:2] for row in found), key=lambda each: (each[1] == name, each[0] == schema))
    declared = {column: type for *home, column, type in found if tuple(home) == meant}
    described = fetch(f"DESCRIBE {select_all(table, context)}", context)
    columns = [
        ForeignColumn(column, type, declared.get(column) or "") for column, type, *_ in described
    ]
    return ForeignTable(kind, database, ".".join(map(quote_identifier, meant)), columns)


def _home(table: TableName, context: DeliveryContext) -> tuple[str, str, str]:
    """The kind of database, the database and the schema in which DuckDB finds the name."""
    name, schema, database = map(context.fill, (table.name, table.schema, table.database))
    kinds = dict(fetch("SELECT lower(database_name), type FROM duckdb_databases()", context))
    if not database and schema.lower() in kinds:
        database, schema = schema, ""
    if not database:
        temporary = {each.lower() for (each,) in fetch("SHOW TABLES FROM temp", context)}
        if not schema and name.lower() in temporary:
            return "duckdb", "temp", "main"
        [(database, current)] = fetch("SELECT current_database(), current_schema()", context)
        schema = schema or current
    return kinds.get(database.lower(), ""), database, schema


def _postgres_listing(schema: str, name: str) -> str:
    return (
        "SELECT nspname::text, relname::text, attname::text,"
        " format_type(coalesce(nullif(typbasetype, 0), atttypid), atttypmod)"
        " FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid"
        " JOIN pg_class ON pg_class.oid = attrelid"
        " JOIN pg_namespace ON pg_namespace.oid = relnamespace"
        f" WHERE lower(nspname) = lower({quote_string(schema)})"
        f" AND lower(relname) = lower({quote_string(name)}) AND attnum > 0 AND NOT attisdropped"
    )


def _native(kind: str, database: str, query: str) -> str:
    return f"{kind}_query({quote_string(database)}, {quote_string(query)})"
