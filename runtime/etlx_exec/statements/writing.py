"""Run a statement that writes a table. Each value arrives exactly, or the statement fails."""

from etlx_exec.statements import outlines
from etlx_exec.statements.altering import check_alter
from etlx_exec.statements.catalog import Catalog, Connection, Stored
from etlx_exec.statements.changing import Changer
from etlx_exec.statements.indirect import database_copy
from etlx_exec.statements.loading import load_exactly
from etlx_exec.statements.modifications import Modify
from etlx_exec.statements.reading import Reader, reads_a_stream
from etlx_exec.statements.tokens import Tokens, edited
from etlx_exec.statements.value_lists import value_lists
from etlx_stores import adapter_for, casts
from etlx_stores.link import Column, Refused, Table, describe
from etlx_stores.rows import Rows
from etlx_stores.values import count, matching

_STAGED, _EXCLUDED = "temp.etlx_given", "temp.etlx_excluded"


class Writer:
    """Each method returns the number of rows that it wrote, or the SQL that is still to be run."""

    def __init__(self, link: Connection, tokens: Tokens, *, copies_rows: bool) -> None:
        self._link = link
        self._tokens = tokens
        self._catalog = Catalog(link)
        self._copies_rows = copies_rows
        self.reader = Reader(link, self._catalog, copies_rows=copies_rows)
        # The TEMP tables to drop once the statement has run.
        self.scratch: set[str] = set()

    def perform(self, outline: outlines.Outline | None) -> int | str:
        match outline:
            case outlines.Create():
                return self._create(outline)
            case outlines.Define():
                return self._define(outline)
            case outlines.Insert():
                return self._insert(outline)
            case outlines.Load():
                return self._load(outline)
            case Modify():
                return self._modify(outline)
        if self._tokens.follows(0, "COPY", "FROM", "DATABASE"):
            return self._copy_database()
        return self._as_written()

    def _copy_database(self) -> int | str:
        counts = []
        for sql in database_copy(self._link, self._tokens):
            tokens = Tokens(sql)
            writer = Writer(self._link, tokens, copies_rows=True)
            rest = writer.perform(outlines.outline(tokens))
            counts.append(rest if isinstance(rest, int) else count(self._link, rest))
        return sum(counts) if counts else self._tokens.sql

    def _as_written(self) -> str:
        return self.reader.exact(self._tokens.sql)

    def _target(self, parts: tuple[str, ...]) -> Stored:
        if stored := self._catalog.table(parts):
            return stored
        store = self._catalog.home(parts).store
        # With a connector there, the name is that of a TEMP table or a view.
        store = adapter_for("duckdb") if store.values.scan else store
        return Stored(store, Table(*("", "", *parts)[-3:]))

    def _is_plain(self, stored: Stored) -> bool:
        """A write to a DuckDB file of values that no connector has read follows DuckDB's rules."""
        return stored.store.values.is_duckdb and not (self.reader.has_read or self._copies_rows)

    def _rows(self, query: str) -> str:
        """A query's rows, in a form that can be bound again."""
        return self._stage(_STAGED, query) if reads_a_stream(self._tokens) else f"(FROM ({query}))"

    def _stage(self, table: str, query: str) -> str:
        self._link.fetch(f"CREATE OR REPLACE TEMP TABLE {table} AS {query}")
        self.scratch.add(table)
        return table

    def _create(self, create: outlines.Create) -> int | str:
        store, table = self._catalog.home(create.table)
        if store.values.is_duckdb:
            self.reader.is_unwritten |= table.database != "temp"  # a transaction writes one store
            return self._as_written()
        self._catalog.refuse_twin(create.table)
        is_default = table.schema.lower() in ("", "main")
        named = table._replace(schema=store.default_schema) if is_default else table
        if create.if_absent and store.find(self._link, named)[1]:
            return self._tokens.sql
        rows = self._rows(self.reader.exact(create.query))
        return store.values.create(self._link, create.head, rows, table, replace=create.replace)

    def _define(self, define: outlines.Define) -> str:
        """Give each column of numbers a type that this store keeps as exact numbers."""
        values, tokens = self._catalog.home(define.table).store.values, self._tokens
        if tokens.word(0) == "ALTER":
            check_alter(self._link, self._catalog, tokens)
        else:
            self._catalog.refuse_twin(define.table)
        if values.is_duckdb or not define.types:
            return tokens.sql
        nulls = ", ".join(f"NULL::{tokens.text(*span)}" for span in define.types)
        edits = [
            (tokens.starts[start], tokens.ends[end - 1], values.storable(column.type))
            for (start, end), column in zip(
                define.types, describe(self._link, f"SELECT {nulls}"), strict=True
            )
            if casts.is_exact_number(casts.element(column.type))
        ]
        return edited(tokens.sql, edits)

    def _insert(self, insert: outlines.Insert) -> int | str:
        stored = self._target(insert.table)
        query = self.reader.exact(insert.query)
        if self._is_plain(stored):
            return self._tokens.sql
        columns = stored.store.values.columns(self._link, stored.table)
        listed = matching(insert.columns, columns) if insert.columns else columns
        if listed is None or any(len(row) != len(listed) for row in insert.cells):
            return self._tokens.sql  # DuckDB says what is wrong
        if not insert.cells:
            return self._add(insert, stored, query, None if insert.by_name else listed)
        lists = list(value_lists(self._link, insert.cells, listed))
        if not any(targets for _, targets in lists):
            return self._tokens.sql  # nothing but defaults
        done = (
            self._add(insert, stored, self.reader.exact(sql), targets) for sql, targets in lists
        )
        if len(lists) == 1:
            return next(done)
        return sum(each if isinstance(each, int) else count(self._link, each) for each in done)

    def _add(
        self, insert: outlines.Insert, stored: Stored, query: str, targets: list[Column] | None
    ) -> int | str:
        """With no `targets`, the query's columns go by name."""
        (store, table), rows = stored, self._rows(query)
        given = describe(self._link, rows)
        if targets is None:
            targets = matching([c.name for c in given], store.values.columns(self._link, table))
        if targets is None or len(targets) != len(given):
            return self._tokens.sql  # DuckDB says what is wrong
        if insert.conflict and store.rows and store.rows.merges:
            return self._upsert(insert, stored, store.rows, rows, given, targets)
        if insert.conflict or insert.tail:
            return (
                f"{insert.head} BY NAME {store.values.select(rows, given, targets)} {insert.tail}"
            )
        return store.values.send(self._link, rows, given, table, targets)

    def _upsert(
        self,
        insert: outlines.Insert,
        stored: Stored,
        addresses: Rows,
        rows: str,
        given: list[Column],
        targets: list[Column],
    ) -> int:
        conflict, values = insert.conflict, stored.store.values
        assert conflict
        wanted = [conflict.key] if conflict.key else addresses.unique_keys(self._link, stored.table)
        if matching(conflict.key, values.columns(self._link, stored.table)) is None:
            raise Refused(f"ON CONFLICT names a column that {stored.table.name} lacks")
        if not wanted or (len(wanted) > 1 and conflict.action != "ignore"):
            raise Refused(f"name the key of {stored.table.name}: write `ON CONFLICT (columns)`")
        # A key with a column that the rows leave out gets a default there, and cannot be matched.
        keys = [found for key in wanted if (found := matching(key, targets))]
        listed = []
        for one, target in zip(given, targets, strict=True):
            # A number that will travel as text is still a number to the key and to DO UPDATE.
            as_text = values.carrier(one.type, target) != target.type
            if as_text and not casts.is_exact_number(one.type) and any(target in k for k in keys):
                raise Refused(f"cast the key {target.name} to a DECIMAL, to compare it exactly")
            listed.append(
                f"{one.quoted if as_text else values.fitted(one, target)} AS {target.quoted}"
            )
        query = f"SELECT {', '.join(listed)} FROM {rows}"
        self._stage(_EXCLUDED, query)
        for key in keys:  # as in DuckDB, the first of the rows with one key counts
            names = ", ".join(column.quoted for column in key)
            self._link.fetch(
                f"DELETE FROM {_EXCLUDED} WHERE rowid IN (SELECT rowid FROM {_EXCLUDED}"
                f" WHERE {' AND '.join(f'{column.quoted} IS NOT NULL' for column in key)}"
                f" QUALIFY row_number() OVER (PARTITION BY {names} ORDER BY rowid) > 1)"
            )
        names_of = [[column.name for column in each] for each in (targets, *keys)]
        merge = outlines.upsert_as_merge(insert, conflict, _EXCLUDED, names_of[0], names_of[1:])
        return Changer(self._link, self.reader, stored, merge).perform(addresses)

    def _load(self, load: outlines.Load) -> int | str:
        stored = self._target(load.table)
        if self._is_plain(stored):
            return self._tokens.sql
        columns = stored.store.values.columns(self._link, stored.table)
        if (targets := matching(load.columns, columns) if load.columns else columns) is None:
            return self._tokens.sql
        self.scratch.add(_STAGED)
        return load_exactly(self._link, load, stored, targets, _STAGED)

    def _modify(self, modify: Modify) -> int | str:
        stored = self._target(modify.table)
        if (rows := stored.store.rows) is None:
            sql = self._as_written()
            if not self._is_plain(stored):
                Changer(self._link, self.reader, stored, modify).check_values()
            return sql
        if "RETURNING" in self._tokens.words or (modify.source and not rows.merges):
            return self._tokens.sql  # the connector refuses it
        return Changer(self._link, self.reader, stored, modify).perform(rows)
