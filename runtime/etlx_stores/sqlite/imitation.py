import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from etlx_plan.filling import quote_string
from etlx_stores.imitation import COMPUTED, SERIAL, Imitation
from etlx_stores.link import Link, Table


class SQLiteImitation(Imitation):
    kinds = ("table", "view")

    def defaults(self, link: Link, table: Table) -> dict[str, str]:
        columns = f"pragma_table_xinfo({quote_string(table.name)})"
        listing = f"""
            SELECT name, CASE
                WHEN hidden THEN '{COMPUTED}'
                WHEN pk AND upper(type) = 'INTEGER' AND (SELECT max(pk) FROM {columns}) = 1
                THEN '{SERIAL}'
                ELSE dflt_value
              END
            FROM {columns}"""
        found = self.store.ask(link, table.database, listing)
        return {name: default for name, default in found if default}

    def before_reading(self, path: str) -> None:
        """In WAL mode the first reader creates two files, which a read-only one then leaves."""
        with suppress(OSError, sqlite3.Error):
            uri = f"{Path(path).absolute().as_uri()}?mode=ro"
            with closing(sqlite3.connect(uri, uri=True, timeout=0)) as reader:
                reader.execute("PRAGMA schema_version")
