"""MySQL's spelling of a merge."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import cached_property

from etlx_stores.link import Column, Table
from etlx_stores.mysql import catalog
from etlx_stores.writing.build import NEW
from etlx_stores.writing.merge import ForeignKey, Merge, foreign_keys


def beside(table: Table, role: str) -> Table:
    """A name that is the same on every run, so that a run clears what a killed one left."""
    digest = hashlib.sha256(f"{table.schema}.{table.name}".lower().encode()).hexdigest()
    return table._replace(name=f"etlx_{role}_{digest[:20]}")


class MySQLMerge(Merge):
    """The writer creates the staging table ahead of the transaction, and drops it afterwards."""

    @cached_property
    def stage(self) -> Table:
        return beside(self.writer.table, "stage")

    def create_stage(self, indexed: Sequence[Column]) -> None:
        self.change_rows(f"DELETE FROM {self.store.native_name(self.stage)}")

    def drop_stage(self) -> None:
        pass

    def equal(self, column: Column, stored: str, new: str) -> str:
        return f"{stored} <=> {new}"

    def differs(self, column: Column, stored: str, new: str) -> str:
        """The bytes tell `a` from `A`, but show only six digits of a FLOAT."""
        same_bytes = f"CAST({stored} AS BINARY) <=> CAST({new} AS BINARY)"
        return f"NOT ({stored} <=> {new} AND {same_bytes})"

    def update(
        self, key: Sequence[Column], values: Mapping[str, str], condition: str = "1 = 1"
    ) -> None:
        assignments = self.assignments(values, f"{self.store.quote(self.table.name)}.")
        self.change_rows(f"UPDATE {self._joined(key)} SET {assignments} WHERE {condition}")

    def insert_unmatched(self, key: Sequence[Column]) -> None:
        """Only the staging table is sure to have an index, so the join must go from the other."""
        self.change_rows(f"DELETE {NEW} FROM {self._joined(key)}")
        self.insert()

    def null_replacing_columns(self) -> list[str]:
        return [name for (name,) in self.ask(catalog.about(self.table, catalog.NUMBERED_COLUMNS))]

    def foreign_keys(self) -> list[ForeignKey]:
        return foreign_keys(self.table, self.ask(catalog.about(self.table, catalog.FOREIGN_KEYS)))

    def _joined(self, key: Sequence[Column]) -> str:
        return f"{self.target} JOIN {self.source} ON {self.match(key)}"
