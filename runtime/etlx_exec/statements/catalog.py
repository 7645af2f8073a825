"""Ask DuckDB what a name in a statement means.

Its lists of tables are avoided where possible: they open every attached store, other steps' too.
"""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

from etlx_exec.statements.scans import Scan, scans_of
from etlx_exec.statements.tokens import Tokens
from etlx_plan.filling import quote_name, quote_string
from etlx_stores import Adapter, adapter_for, adapters
from etlx_stores.link import Column, Link, Table


class Connection(Link, Protocol):
    """A link whose `fetch` raises DuckDB's own errors."""

    # The kind of each attached store that is no DuckDB file, by its alias.
    @property
    def stores(self) -> Mapping[str, str]: ...

    # False if no statement of the step can have been a BEGIN.
    may_have_begun: bool
    # Set while a statement needs only this many of the first rows of the one table that it reads.
    first_rows: int | None

    def bind(self, query: str) -> list[Column]:
        """A query's columns; none if a name in it does not exist."""

    def can_bind(self, query: str) -> bool:
        """Whether the names in a query exist."""

    def parse(self, sql: str) -> None:
        """Raise DuckDB's error if the statement's syntax is wrong."""

    def roll_back(self) -> None:
        """Works even when the step has been told to stop."""

    def attach(self, kind: str, location: str) -> str:
        """Attach a store read-only for the rest of the step, and return its alias."""


class Stored(NamedTuple):
    """A table that a connector reads."""

    store: Adapter
    table: Table


class View(NamedTuple):
    name: Table
    query: str


def is_connectors(scan: Scan) -> bool:
    return any(store.values.scan == scan.operator for store in adapters())


class Catalog:
    def __init__(self, link: Connection) -> None:
        self._link = link
        self._scans: dict[tuple[str, ...], list[Scan]] = {}
        self._columns: dict[tuple[str, ...], list[Column]] = {}

    def columns(self, parts: tuple[str, ...]) -> list[Column]:
        """None for a name that is no table's or view's."""
        if parts not in self._columns:
            self._columns[parts] = self._link.bind(f"FROM {quote_name(*parts)}")
        return self._columns[parts]

    def scans_under(self, parts: tuple[str, ...]) -> list[Scan]:
        """The scans that reading this table or view takes."""
        if parts not in self._scans:
            self._scans[parts] = scans_of(self._link, f"FROM {quote_name(*parts)}")
        return self._scans[parts]

    def uses_connector(self, parts: tuple[str, ...]) -> bool:
        """False, too, for a name that is no table's: the statement itself will say so."""
        exists = parts in self._scans or bool(self.columns(parts))
        return exists and any(map(is_connectors, self.scans_under(parts)))

    def table(self, parts: tuple[str, ...]) -> Stored | None:
        """`None` for a view, and for a table that DuckDB reads without a connector."""
        match self.scans_under(parts):
            case [scan] if scan.table.lower() == parts[-1].lower():
                found = self.scanned(scan)
                if found[1:]:  # the likeliest first
                    [(schema,)] = self._link.fetch("SELECT lower(current_schema())")
                    named = {*map(str.lower, parts), schema}
                    found.sort(key=lambda x: x.table.schema.lower() not in named)
                meant = next((each for each in found if self._means(parts, each.table)), None)
                if meant:
                    listed = [each.table for each in found]
                    meant.store.values.refuse_twins(meant.table, listed)
                return meant
        return None

    def refuse_twin(self, parts: tuple[str, ...]) -> None:
        """Refuse a name that DuckDB, which ignores case, could take for another table's."""
        stores = map(adapter_for, self._link.stores.values())
        if any(store.values.keeps_case for store in stores) and self.columns(parts):
            self.table(parts)

    def scanned(self, scan: Scan) -> list[Stored]:
        """Every table that the scan may be of."""
        stores = {alias: adapter_for(kind) for alias, kind in self._link.stores.items()}
        return [
            Stored(store, table)
            for alias, store in stores.items()
            if store.values.scan == scan.operator
            for table in store.values.tables_named(self._link, alias, scan.table)
        ]

    def view(self, parts: tuple[str, ...]) -> View | None:
        listing = (
            "SELECT database_name, schema_name, view_name, sql FROM duckdb_views()"
            f" WHERE lower(view_name) = lower({quote_string(parts[-1])})"
        )
        for database, schema, name, sql in self._link.fetch(listing):
            if self._means(parts, view := Table(database, schema, name)):
                tokens = Tokens(sql)
                start = tokens.find({"AS"}, 0, len(tokens)) + 1
                return View(view, tokens.text(start, tokens.find({";"}, start, len(tokens))))
        return None

    def seen_from(self, view: Table, parts: tuple[str, ...]) -> tuple[str, ...]:
        """A name in a view's query. The view's own schema is searched first."""
        if (
            len(parts) == 3
            or view.database == "temp"
            or (parts[1:] and self._is_database(parts[0]))
        ):
            return parts
        nearby = (*view[: 3 - len(parts)], *parts)
        return nearby if self._link.can_bind(f"FROM {quote_name(*nearby)}") else parts

    def home(self, parts: tuple[str, ...]) -> Stored:
        """Where CREATE TABLE puts this name. The schema is empty if the name gives none."""
        if len(parts) == 3:
            table = Table(*parts)
        elif len(parts) == 2 and self._is_database(parts[0]):
            table = Table(parts[0], "", parts[1])
        else:
            [(database, schema)] = self._link.fetch("SELECT current_database(), current_schema()")
            table = Table(database, parts[0] if parts[1:] else schema, parts[-1])
        kinds = {alias.lower(): kind for alias, kind in self._link.stores.items()}
        store = adapter_for(kinds.get(table.database.lower(), "duckdb"))
        return Stored(store, table)

    def _is_database(self, name: str) -> bool:
        same = f"lower(database_name) = lower({quote_string(name)})"
        return bool(self._link.fetch(f"SELECT 1 FROM duckdb_databases() WHERE {same}"))

    def _means(self, parts: tuple[str, ...], table: Table) -> bool:
        """A column's full name binds only if the name in FROM is that very table."""
        if parts[1:] and parts[-2].lower() not in (*map(str.lower, table[:2]), "main"):
            return False
        column = self.columns(parts)[0].quoted
        return self._link.can_bind(f"SELECT {table.sql}.{column} FROM {quote_name(*parts)}")
