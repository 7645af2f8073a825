"""Build a model in a DuckLake."""

from etlx_plan.filling import quote_string
from etlx_plan.operations import Form
from etlx_stores.duckdb.writer import DuckDBWriter
from etlx_stores.link import Table, where_named
from etlx_stores.writing.writer import Writer


class DuckLakeWriter(DuckDBWriter):
    spools = True

    def find(self) -> None:
        """Other processes change a lake, so no listing of it lasts."""
        Writer.find(self)

    def is_bare(self) -> bool:
        return False

    def lock(self) -> None:
        """Two inserts never conflict in a lake, but two changes to one table's definition do."""
        if self.write.incremental and self.stored == "table":
            listing = f"SELECT comment FROM duckdb_tables() WHERE {where_named(self.table)}"
            [(comment,)] = self.build.fetch(listing)
            same = "NULL" if comment is None else quote_string(comment)
            self.execute(f"COMMENT ON TABLE {self.table.sql} IS {same}")

    def replace_table(self, form: Form) -> None:
        """A lake lacks some of DuckDB's types, so the values are checked on their way in."""
        Writer.replace_table(self, form)

    def fixed_attachment(self) -> str:
        if self.stored != "table":
            return ""
        alias = quote_string(self.table.database)
        [(name, options)] = self.build.fetch(
            "SELECT database_name, options FROM duckdb_databases()"
            f" WHERE lower(database_name) = lower({alias})"
        )
        catalog = Table(
            options.get("metadata_catalog", f"__ducklake_metadata_{name}"),
            options.get("metadata_schema", ""),
            "",
        ).sql
        for what, listing in (("partitions", "partition_info"), ("a sort order", "sort_info")):
            if self.build.fetch(
                f"SELECT 1 FROM {catalog}.ducklake_{listing} AS layout"
                f" JOIN {catalog}.ducklake_table AS t USING (table_id)"
                f" JOIN {catalog}.ducklake_schema USING (schema_id)"
                " WHERE layout.end_snapshot IS NULL AND t.end_snapshot IS NULL"
                f" AND lower(schema_name) = lower({quote_string(self.table.schema)})"
                f" AND lower(table_name) = lower({quote_string(self.table.name)})"
            ):
                return what
        return super().fixed_attachment()
