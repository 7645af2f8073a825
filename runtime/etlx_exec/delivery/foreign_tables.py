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
        return self.type == "DOUBLE" and not re.search(r"(?i)real|floa|doub", self.declared)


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
    with context.query(Sql((sql,))) as rows:
        return list(rows)


def parts_of(table: TableName, context: DeliveryContext) -> list[str]:
    return [context.fill(part) for part in (table.database, table.schema, table.name) if part]


def select_all(table: TableName, context: DeliveryContext) -> str:
    return f"SELECT * FROM {'.'.join(map(quote_identifier, parts_of(table, context)))}"


def foreign_table(table: TableName, context: DeliveryContext) -> ForeignTable | None:
    """`None` for a table of any other kind, which DuckDB reads and writes as it is."""
    name, schema, database = map(context.fill, (table.name, table.schema, table.database))
    stores = "SELECT lower(database_name), type, current_database(), current_schema()"
    listed = fetch(f"{stores} FROM duckdb_databases()", context)
    kinds, (*_, current_database, current_schema) = {row[0]: row[1] for row in listed}, listed[0]
    if not database and schema.lower() in kinds:
        database, schema = schema, ""
    if not database:
        database, schema = current_database, schema or current_schema
    if (kind := kinds.get(database.lower())) == "sqlite":
        listing = f"SELECT 'main', {quote_string(name)}, name, type"
        listing += f" FROM pragma_table_xinfo({quote_string(name)})"
    elif kind == "postgres":
        listing = _postgres_listing("public" if schema in ("", "main") else schema, name)
    else:
        return None
    if not (found := fetch(f"FROM {_native(kind, database, listing)}", context)):
        return None
    declared = {column: type for *_, column, type in found}
    described = fetch(f"DESCRIBE {select_all(table, context)}", context)
    if any(column not in declared for column, *_ in described):
        return None  # a TEMP table has taken the name
    columns = [
        ForeignColumn(column, type, declared[column] or "") for column, type, *_ in described
    ]
    return ForeignTable(kind, database, ".".join(map(quote_identifier, found[0][:2])), columns)


def _postgres_listing(schema: str, name: str) -> str:
    return (
        "SELECT nspname::text, relname::text, attname::text, format_type(atttypid, atttypmod)"
        " FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid"
        " JOIN pg_namespace ON pg_namespace.oid = relnamespace"
        f" WHERE lower(nspname) = lower({quote_string(schema)})"
        f" AND lower(relname) = lower({quote_string(name)}) AND attnum > 0 AND NOT attisdropped"
    )


def _native(kind: str, database: str, query: str) -> str:
    return f"{kind}_query({quote_string(database)}, {quote_string(query)})"
