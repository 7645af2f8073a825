"""Address SQLite's rows by `rowid`, where that name means the row's own id."""

from etlx_plan.filling import quote_string
from etlx_stores.link import Column, Link, Refused, Table
from etlx_stores.rows import Rows
from etlx_stores.sources import ADDRESS


class SQLiteRows(Rows):
    def address(self, link: Link, table: Table) -> str:
        name = quote_string(table.name)
        facts = f"""
            SELECT (SELECT wr FROM pragma_table_list({name})), EXISTS (
              SELECT 1 FROM pragma_table_xinfo({name}) WHERE name = 'rowid' COLLATE NOCASE
                -- An INTEGER PRIMARY KEY is the id itself, and the only key without an index.
                AND (NOT pk OR EXISTS (SELECT 1 FROM pragma_index_list({name}) WHERE origin = 'pk'))
            )"""
        [(is_absent, is_hidden)] = self.store.ask(link, table.database, facts)
        if "1" in (is_absent, is_hidden):
            cause = "is a WITHOUT ROWID table" if is_absent == "1" else "has a column named rowid"
            call = f"FROM sqlite_query({quote_string(table.database)}, '... RETURNING 1')"
            raise Refused(
                f"DuckDB cannot tell the rows of {table.name} apart, since it {cause}:"
                f" have SQLite run the statement, with {call}"
            )
        return "rowid"

    def update(
        self, link: Link, picked: str, given: list[Column], table: Table, targets: list[Column]
    ) -> None:
        rows = self.store.values.select(picked, given, targets, ADDRESS)
        changes = ", ".join(f"{each.quoted} = etlx_picked.{each.quoted}" for each in targets)
        link.fetch(
            f"UPDATE {table.sql} AS etlx_target SET {changes} FROM ({rows}) AS etlx_picked"
            f" WHERE etlx_target.rowid = {ADDRESS}"
        )

    def delete(self, link: Link, picked: str, table: Table) -> None:
        link.fetch(f"DELETE FROM {table.sql} WHERE rowid IN (SELECT {ADDRESS} FROM {picked})")

    def clear(self, link: Link, table: Table) -> int:
        # This INSERT adds nothing. It fails if the file is attached read-only.
        link.fetch(f"INSERT INTO {table.sql} FROM {table.sql} LIMIT 0")
        delete = f"DELETE FROM {self.store.native_name(table)} RETURNING 1"
        [(rows,)] = link.fetch(f"SELECT count(*) FROM {self.store.query(table.database, delete)}")
        return int(rows)
