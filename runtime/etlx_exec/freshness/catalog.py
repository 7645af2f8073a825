"""A store's definitions during a run, with few listings: each takes longer with every table."""

import threading

from etlx_exec.freshness.unprovable import NO_TOKEN, Unprovable
from etlx_stores import Link, Table, adapter_for
from etlx_stores.definitions import Definition
from etlx_stores.link import kind_of


class Catalog:
    def __init__(self, link: Link, database: str) -> None:
        # Not the plan's kind: DuckDB opens a SQLite file as one, whatever the connection says.
        kind = kind_of(link, database)
        if kind not in ("duckdb", "sqlite", "ducklake"):
            raise Unprovable(NO_TOKEN)
        self.adapter = adapter_for(kind)
        self._lock = threading.Lock()
        self._listed = self.adapter.definitions(link, database)
        self._collates = any(each.collates for each in self._listed.values())
        self._outdated: set[tuple[str, str]] = set()

    def definition(self, link: Link, table: Table) -> Definition | None:
        """None if there is no such table or view."""
        name = _folded(table)
        with self._lock:
            if name in self._outdated:
                found = self.adapter.definitions(link, table.database, table.name).get(name)
                self._listed.pop(name, None)
                if found:
                    self._listed[name] = found
                    self._collates |= found.collates
                self._outdated.remove(name)
            return self._listed.get(name)

    def note_write(self, table: Table, *, plain: bool) -> None:
        """`plain` means that a query has built the table, and nothing more was done to it."""
        name = _folded(table)
        with self._lock:
            # A model keeps what was attached to its table, and a column keeps its collation.
            old = self._listed.get(name)
            if not plain or (old and old.text) or name in self._outdated or self._collates:
                self._outdated.add(name)
            else:
                self._listed[name] = Definition(table.name, "table", "")


def _folded(table: Table) -> tuple[str, str]:
    return table.schema.lower(), table.name.lower()
