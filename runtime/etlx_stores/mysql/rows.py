"""Address the rows of MySQL and MariaDB by their primary key, or else by all their values.

DuckDB would send the server its own reprint of the statement, in which `||` means OR, 'a' may
equal 'A', and a value is rounded to fit.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from etlx_plan.filling import quote_identifier
from etlx_stores.link import Column, Link, Table
from etlx_stores.mysql.catalog import about
from etlx_stores.mysql.values import MySQLValues
from etlx_stores.rows import Rows
from etlx_stores.sources import ADDRESS

_STAGE = "etlx_picked"


class MySQLRows(Rows):
    def address(self, link: Link, table: Table) -> str:
        parts = (f"hex(CAST({part} AS BINARY))" for part in self._identity(link, table))
        return f"concat_ws(',', {', '.join(parts)})"

    def update(
        self, link: Link, picked: str, given: list[Column], table: Table, targets: list[Column]
    ) -> None:
        names = [self.store.quote(target.name) for target in targets]
        changes = ", ".join(f"{self.store.name(table)}.{name} = {_STAGE}.{name}" for name in names)
        with self._joined(link, picked, given, table, targets) as join:
            self.store.execute(link, table.database, f"UPDATE {join} SET {changes}")

    def delete(self, link: Link, picked: str, table: Table) -> None:
        with self._joined(link, picked, [], table, []) as join:
            self.store.execute(link, table.database, f"DELETE {self.store.name(table)} FROM {join}")

    def _identity(self, link: Link, table: Table) -> list[str]:
        """Expressions whose values tell a row from every row that differs from it."""
        listing = (
            "SELECT CAST(column_name AS CHAR) AS name, CAST(data_type AS CHAR) AS type,"
            " CAST(column_key AS CHAR) AS role FROM information_schema.columns"
            " WHERE {here} ORDER BY ordinal_position"
        )
        found = self.store.ask(link, table.database, about(table, listing))
        # As text, a FLOAT has only six digits.
        columns = [
            (
                f"{self.store.name(table)}.{self.store.quote(name)}{' + 0e0' * (type == 'float')}",
                role,
            )
            for name, type, role in found
        ]
        if key := [value for value, role in columns if role == "PRI"]:
            return key
        digests = (f"coalesce(sha2(CAST({value} AS BINARY), 256), '')" for value, _ in columns)
        return [f"sha2(concat_ws(',', {', '.join(digests)}), 256)"]

    @contextmanager
    def _joined(
        self, link: Link, picked: str, given: list[Column], table: Table, targets: list[Column]
    ) -> Iterator[str]:
        """Send the picked rows to the server, and give the SQL that joins the table to them."""
        values, name = MySQLValues(self.store), self.store.name(table)
        stage = table._replace(name=_STAGE)
        parts = {f"etlx_key_{n}": part for n, part in enumerate(self._identity(link, table), 1)}
        columns = [f"{part} AS {key}" for key, part in parts.items()]
        columns += (self.store.quote(target.name) for target in targets)
        # A TEMPORARY table commits nothing, and outlasts a rollback.
        drop = f"DROP TEMPORARY TABLE IF EXISTS {self.store.name(stage)}"
        create = (
            f"CREATE TEMPORARY TABLE {self.store.name(stage)} {self._index(parts)}"
            f" SELECT {', '.join(columns)} FROM {name} LIMIT 0"
        )
        for statement in (drop, create):
            self.store.execute(link, table.database, statement)
        keys = (
            f"unhex(string_split({ADDRESS}, ',')[{number}]) AS {quote_identifier(key)}"
            for number, key in enumerate(parts, 1)
        )
        values.load(link, values.select(picked, given, targets, *keys), stage)
        same = " AND ".join(f"{part} = {_STAGE}.{key}" for key, part in parts.items())
        yield f"{name} JOIN {self.store.name(stage)} AS {_STAGE} ON {same}"
        self.store.execute(link, table.database, drop)

    def _index(self, parts: dict[str, str]) -> str:
        """A digest has no index in the table, so the join needs one in the picked rows."""
        return "(KEY (etlx_key_1))" if parts["etlx_key_1"].startswith("sha2(") else ""
