"""Carry values into a store without changing them."""

from typing import TYPE_CHECKING

from etlx_stores.link import Link, Table, describe

if TYPE_CHECKING:
    from etlx_stores.adapter import Adapter


class Values:
    """`rows` is always the name of a DuckDB table or view, which may be read more than once."""

    def __init__(self, store: "Adapter") -> None:
        self.store = store

    def types(self, link: Link, rows: str) -> dict[str, str]:
        """For each column, the type to create it with, in the SQL that `Adapter.execute` runs."""
        return {column.name: column.type for column in describe(link, rows)}

    def insert(self, link: Link, rows: str, table: Table) -> int:
        """Add the rows by column name and count them. Refuses a value that would be changed."""
        [(count,)] = link.fetch(f"INSERT INTO {table.sql} BY NAME FROM {rows}")
        return int(count)
