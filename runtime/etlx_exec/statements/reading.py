"""Make a statement read other stores' values exactly.

Where a connector would change a value, the table's name gives way to a query from its adapter:

    SELECT sum(price) FROM pg.items
    SELECT sum(price) FROM (FROM postgres_query('pg', 'SELECT price::DECIMAL(38,2) ...')) AS items
"""

from collections.abc import Iterator
from typing import NamedTuple

import duckdb

from etlx_exec.statements.catalog import Catalog, Connection, Stored, is_connectors
from etlx_exec.statements.references import Reference, references
from etlx_exec.statements.scans import Scan, filters_of, scans_of, used_by
from etlx_exec.statements.tokens import Edit, Tokens, edited
from etlx_plan.filling import quote_identifier, quote_name
from etlx_stores import PASS_THROUGH, SCAN_FUNCTIONS, Adapter, adapter_for, casts
from etlx_stores.link import Column, Refused, Table, describe
from etlx_stores.sources import Source

# DuckDB runs a PIVOT's query just to plan it.
_PIVOTS = {"PIVOT", "PIVOT_WIDER"}


class Target(NamedTuple):
    """The table whose rows a query picks, which must come with their addresses."""

    # Where its name stands in the query.
    offset: int
    address: str


def reads_a_stream(tokens: Tokens) -> bool:
    """A URL or a pipe is read whenever the statement is bound, so it must be bound only once."""
    texts = (tokens.sql[tokens.starts[i] : tokens.ends[i]] for i in tokens.strings)
    return any("://" in text or text.startswith("'/dev/") for text in texts)


class Reader:
    def __init__(self, link: Connection, catalog: Catalog, *, copies_rows: bool) -> None:
        self._link = link
        self._catalog = catalog
        self._copies_rows = copies_rows
        # Whether the transaction holds no write that these reads must see.
        self.is_unwritten = False
        # Whether any query so far has read through a connector.
        self.has_read = False
        # For the query in hand: its scans, the tables dealt with, and the columns that it casts.
        self._scans: list[Scan] = []
        self._covered: set[str] = set()
        self._cast: set[str] = set()

    def exact(self, sql: str, target: Target | None = None) -> str:
        tokens = Tokens(sql)
        found = list(references(tokens))
        self._scans, self._covered, self._cast = [], set(), set()
        if not any(map(self._may_use_connector, found)):
            return sql
        try:
            if _PIVOTS.isdisjoint(tokens.words) and not reads_a_stream(tokens):
                self._scans = scans_of(self._link, sql)
        except duckdb.BinderException as unbound:
            # It may bind once its columns have their right types.
            try:
                return self._rewritten(tokens, found, target=target)
            except duckdb.Error:
                raise unbound from None
        rewritten = self._rewritten(tokens, found, target=target)
        self._refuse_hidden_reads()
        return rewritten

    def _may_use_connector(self, reference: Reference) -> bool:
        if not reference.parts:
            return False
        if reference.is_call:
            return not reference.parts[-1].lower().startswith(("read_", "range", "unnest"))
        if "." in reference.parts[-1] or reference.parts[-1].lower() in ("csv", "parquet"):
            return True  # it may be a file, which is left to the statement's own plan
        return self._catalog.uses_connector(reference.parts)

    def _rewritten(
        self,
        tokens: Tokens,
        found: list[Reference],
        *,
        target: Target | None = None,
        view: Table | None = None,
    ) -> str:
        """`view` is the one whose query this is. Then the result is empty if nothing changes."""
        self._cast.update(_cast_names(tokens))
        edits: list[Edit] = []
        renames: list[Edit] = []
        for reference in (each for each in found if each.parts):
            start, end = tokens.starts[reference.start], tokens.ends[reference.end - 1]
            if any(first <= start < last for first, last, _ in edits):
                continue
            if reference.is_call:
                query = self._call(tokens, reference)
            else:
                parts = self._catalog.seen_from(view, reference.parts) if view else reference.parts
                query = self._named(
                    parts, target.address if target and target.offset == start else ""
                )
                if view and not query:
                    renames.append((start, end, quote_name(*parts)))
            if query:
                edits += _replacing(tokens, reference, query)
        if view and not edits:
            return ""
        taken = {start for start, _, _ in edits + renames}
        shortened = (edit for edit in _shortened_columns(tokens, found) if edit[0] not in taken)
        return edited(tokens.sql, [*edits, *renames, *shortened] if edits else [])

    def _named(self, parts: tuple[str, ...], address: str) -> str:
        if not self._catalog.uses_connector(parts):
            return ""
        if stored := self._catalog.table(parts):
            return self._table(stored, address)
        if view := self._catalog.view(parts):
            tokens = Tokens(view.query)
            if query := self._rewritten(tokens, list(references(tokens)), view=view.name):
                names = ", ".join(column.quoted for column in describe(self._link, view.name.sql))
                return f"FROM ({query}) AS etlx_view({names})"
        return ""

    def _call(self, tokens: Tokens, call: Reference) -> str:
        function = call.parts[-1].lower()
        if function not in SCAN_FUNCTIONS and function not in PASS_THROUGH:
            return ""
        opening = tokens.find({"("}, call.start, call.end)
        arguments = [tokens.text(*span) for span in tokens.items(opening)]
        if function in PASS_THROUGH:
            # Named parameters follow the query, and its measurement would not be given them.
            return self._pass_through(function, *arguments) if len(arguments) == 2 else ""
        [(location, *names)] = self._link.fetch(f"SELECT {', '.join(arguments)}")
        alias = self._link.attach(SCAN_FUNCTIONS[function], location)
        return self._named((alias, *names), "")

    def _pass_through(self, function: str, *arguments: str) -> str:
        [(database, query)] = self._link.fetch(f"SELECT {', '.join(arguments)}")
        store = adapter_for(PASS_THROUGH[function])
        inner = Tokens(query)
        first = next((word for word in inner.words if word != "("), "")
        if first not in ("SELECT", "WITH", "VALUES", "TABLE") or "RETURNING" in inner.words:
            return ""  # it cannot be a subquery, or must run only once
        query = inner.text(0, len(inner) - (inner.words[-1] == ";"))
        self.has_read = True
        found = store.values.passed_through(self._link, database, query)
        if isinstance(found, Source):
            return self._source(store, found, function)
        return found.query if found else ""

    def _table(self, stored: Stored, address: str = "") -> str:
        store, table = stored
        self._covered.add(table.name.lower())
        columns = store.values.columns(self._link, table)
        scans = [scan for scan in self._scans if scan.table.lower() == table.name.lower()]
        source = Source(
            table.database,
            table.sql,
            store.native_name(table),
            columns,
            used_by(scans, columns),
            [filters_of(scan, columns) for scan in scans],
            address,
            self.is_unwritten,
            self._link.first_rows,
        )
        return self._source(store, source, table.name)

    def _source(self, store: Adapter, source: Source, name: str) -> str:
        self.has_read = True
        if (reading := store.values.reading(self._link, source)) is None:
            return ""
        for column in source.used if not self._copies_rows else ():
            if column.name in reading.as_text and column.name.lower() not in self._cast:
                raise Refused(_needs_cast(store, name, column))
        return reading.query

    def _refuse_hidden_reads(self) -> None:
        """A macro, or `query_table`, names a table where no other query can take its place."""
        for scan in filter(is_connectors, self._scans):
            if scan.table.lower() not in self._covered:
                for stored in self._catalog.scanned(scan):
                    if self._table(stored):
                        raise Refused(
                            f"{stored.table.sql} is read through a macro or a table function, which"
                            " could change its values: name it in the statement or in a view"
                        )


def _needs_cast(store: Adapter, table: str, column: Column) -> str:
    if casts.is_clock(column.type):
        return (
            f"the column {column.name} of {table} in {store.label} holds values that are no dates"
            f" to DuckDB: write `{column.name}::VARCHAR` to keep them as text, or"
            f" `TRY_CAST({column.name} AS {column.type})` to read them as NULL"
        )
    return (
        f"no number type of DuckDB's holds every value of the column {column.name} of {table} in"
        f" {store.label}: write `{column.name}::VARCHAR` to keep them as text, or"
        f" `{column.name}::DOUBLE` to read them as floats"
    )


def _replacing(tokens: Tokens, reference: Reference, query: str) -> list[Edit]:
    start, end = tokens.starts[reference.start], tokens.ends[reference.end - 1]
    before = tokens.word(reference.start - 1)
    if before == "TABLE":
        return [(tokens.starts[reference.start - 1], end, f"FROM ({query})")]
    if before == "COPY" and tokens.word(reference.end) == "(":
        closing = tokens.after(reference.end) - 1
        columns = tokens.text(reference.end + 1, closing)
        return [(start, tokens.ends[closing], f"(SELECT {columns} FROM ({query}))")]
    is_named = reference.has_alias or before in ("COPY", "SUMMARIZE")
    alias = "" if is_named else f" AS {quote_identifier(reference.parts[-1])}"
    return [(start, end, f"({query}){alias}")]


def _shortened_columns(tokens: Tokens, found: list[Reference]) -> Iterator[Edit]:
    """`pg.public.items.price` becomes `items.price`, since a subquery has no schema."""
    tables = {each.parts[-1].lower() for each in found if each.parts and not each.has_alias}
    schemas = {"main", "public", *(part.lower() for each in found for part in each.parts[:-1])}
    for index, name in enumerate(tokens.names):
        if name.lower() in schemas and tokens.word(index - 1) != ".":
            parts, end = tokens.dotted(index)
            last = len(parts) - 1 + (tokens.word(end) == ".")  # in `items.*`, the star is last
            is_reference = any(each.start == index for each in found)
            if last >= 2 and parts[last - 1].lower() in tables and not is_reference:
                yield tokens.starts[index], tokens.starts[index + 2 * (last - 1)], ""


def _cast_names(tokens: Tokens) -> Iterator[str]:
    for index, name in enumerate(tokens.names):
        if name and tokens.sql.startswith("::", tokens.offset(index + 1)):
            yield name.lower()
        elif tokens.words[index] in ("CAST", "TRY_CAST"):
            yield tokens.dotted(index + 2)[0][-1].lower()
