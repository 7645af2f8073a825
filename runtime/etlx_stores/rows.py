"""Change exactly the stored rows that a statement has picked."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from etlx_stores.link import Column, Link, Table

if TYPE_CHECKING:
    from etlx_stores.adapter import Adapter


class Rows(ABC):
    """For a store whose DuckDB connector cannot be trusted with UPDATE and DELETE.

    `picked` is a TEMP table with a row for each row to change, and its `sources.ADDRESS`.
    """

    # Whether the connector takes MERGE and ON CONFLICT.
    merges = False

    def __init__(self, store: "Adapter") -> None:
        self.store = store

    @abstractmethod
    def address(self, link: Link, table: Table) -> str:
        """The store's SQL for a value that identifies a row. Refuses a table that has none."""

    @abstractmethod
    def update(
        self, link: Link, picked: str, given: list[Column], table: Table, targets: list[Column]
    ) -> None:
        """Set the targets to the given columns of `picked`."""

    @abstractmethod
    def delete(self, link: Link, picked: str, table: Table) -> None: ...

    def clear(self, link: Link, table: Table) -> int:
        """Delete every row, and count them."""
        name = self.store.name(table)
        [(rows,)] = self.store.ask(link, table.database, f"SELECT count(*) FROM {name}")
        self.store.execute(link, table.database, f"DELETE FROM {name}")
        return int(rows)

    def unique_keys(self, link: Link, table: Table) -> list[list[str]]:
        """The columns of each key that ON CONFLICT may mean."""
        return []
