"""DuckLake."""

import posixpath

from etlx_plan.filling import quote_string
from etlx_stores.adapter import Adapter
from etlx_stores.link import Link, Table


class DuckLake(Adapter):
    label = "DuckLake"
    parts = ("Values",)
    has_one_writer = True
    has_versions = True

    def version(self, link: Link, database: str) -> object:
        """The time tells apart two snapshots of one number, after a catalog was restored."""
        snapshots = f"ducklake_snapshots({quote_string(database)})"
        latest = "ORDER BY snapshot_id DESC LIMIT 1"
        return link.fetch(f"SELECT snapshot_id, epoch_us(snapshot_time) FROM {snapshots} {latest}")

    def has_lost_files(self, link: Link, table: Table) -> bool:
        database, schema, name = map(quote_string, (table.database, table.schema, table.name))
        listing = f"ducklake_list_files({database}, {name}, schema => {schema})"
        rows = link.fetch(f"SELECT data_file, delete_file FROM {listing}")
        files = {file for row in rows for file in row if file}
        folders = ", ".join({quote_string(f"{posixpath.dirname(file)}/*") for file in files})
        found = link.fetch(f"FROM glob([{folders}])") if files else []
        return not files <= {file for (file,) in found}
