"""Build a model in PostgreSQL, in one transaction."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from etlx_plan.filling import quote_string
from etlx_plan.operations import NEW_ROWS, Form
from etlx_stores.link import Column, Refused, Table
from etlx_stores.postgres import catalog
from etlx_stores.writing import columns
from etlx_stores.writing.build import NEW
from etlx_stores.writing.merge import ForeignKey, Merge, foreign_keys
from etlx_stores.writing.writer import Attachments, Writer


class PostgresMerge(Merge):
    @cached_property
    def stage(self) -> Table:
        return Table(self.table.database, "pg_temp", "etlx_stage")

    def create_stage(self, indexed: Sequence[Column]) -> None:
        like = f"SELECT {self.listed(self.columns)} FROM {self.target} LIMIT 0"
        self.writer.execute(f"CREATE TEMP TABLE {self.stage.name} ON COMMIT DROP AS {like}")
        self.store.refresh(self.build)

    @contextmanager
    def staged(self, indexed: Sequence[Column]) -> Iterator[None]:
        with super().staged(indexed):
            if indexed:  # the planner knows nothing of a temporary table
                self.writer.execute(
                    f"ANALYZE {self.store.native_name(self.stage)} ({self.listed(indexed)})"
                )
            yield

    def equal(self, column: Column, stored: str, new: str) -> str:
        """IS NOT DISTINCT FROM cannot be hashed. Arrays can, and their NULLs match."""
        if column.name not in self._with_nulls:
            return f"{stored} = {new}"
        return f"ARRAY[{stored}] = ARRAY[{new}] AND ({stored} IS NULL) = ({new} IS NULL)"

    def differs(self, column: Column, stored: str, new: str) -> str:
        """As text, since `json` has no equality and `citext` ignores case. But 1.0 is 1.00."""
        if column.declared.startswith("numeric") or columns.is_number(column.type):
            return super().differs(column, stored, new)
        return super().differs(column, f'{stored}::text COLLATE "C"', f"{new}::text")

    @cached_property
    def _with_nulls(self) -> set[str]:
        keys = (*self.write.unique_key, *self.write.partition_by)
        named = {name.lower() for key in keys for name in key.columns}
        # Under an expression, the rows that are staged are stored ones.
        if self.write.window or not all(self.plain([key]) for key in keys):
            return {column.name for column in self.columns}
        chosen = [column for column in self.columns if column.name.lower() in named]
        counts = ", ".join(["count(*)", *(f"count({column.quoted})" for column in chosen)])
        [(total, *present)] = self.build.fetch(f"SELECT {counts} FROM {NEW_ROWS}")
        return {each.name for each, count in zip(chosen, present, strict=True) if count < total}

    def upsert(self, key: Sequence[Column]) -> None:
        """MERGE joins once. It came with version 15, and does not take a table that has rules."""
        [(has_merge,)] = self.ask(catalog.about(self.target, catalog.HAS_MERGE))
        if not has_merge or self.tally.suspects:
            super().upsert(key)
            return
        names, values = self.listed(self.columns), self.listed(self.columns, NEW)
        merge = (
            f"MERGE INTO {self.target} USING {self.source} ON {self.match(key)}"
            f" WHEN MATCHED THEN UPDATE SET {self.assignments(self.new_values())}"
            f" WHEN NOT MATCHED THEN INSERT ({names}) VALUES ({values})"
        )
        # More rows changed than were staged, if the table held a key twice.
        [(staged,)] = self.ask(f"SELECT count(*) FROM {self.store.native_name(self.stage)}")
        if self.count_changes(merge) > staged:
            self.reinsert(key)

    def count_changes(self, sql: str) -> int:
        block = (
            f"DECLARE changed bigint; BEGIN {sql}; GET DIAGNOSTICS changed = ROW_COUNT;"
            " PERFORM set_config('etlx.changed', changed::text, true); END"
        )
        self.change_rows(f"DO {quote_string(block)}")
        return int(self.ask("SELECT current_setting('etlx.changed')")[0][0])

    def interceptors(self) -> list[str]:
        return [what for (what,) in self.ask(catalog.about(self.target, catalog.INTERCEPTORS))]

    def foreign_keys(self) -> list[ForeignKey]:
        return foreign_keys(self.table, self.ask(catalog.about(self.target, catalog.FOREIGN_KEYS)))


class PostgresWriter(Writer):
    merge = PostgresMerge

    def lock(self) -> None:
        """The first statement, so that the transaction's snapshot is taken after the wait.

        Readers go on. Two runs that both create the table conflict, and one starts again.
        """
        if self.stored == "table" and self._may_lock:
            self.execute(f"LOCK {self.store.name(self.table)} IN SHARE ROW EXCLUSIVE MODE")
            self.store.refresh(self.build)

    def find(self) -> None:
        super().find()
        self._may_lock = self.stored == "table" and self._about(catalog.MAY_LOCK)[0][0]

    def attachments(self) -> Attachments:
        if not self.stored:
            return Attachments()
        self._drop_remade()
        fixed = next((what for (what,) in self._about(catalog.FIXED)), "")
        restore = self._about(catalog.RESTORE.replace("KIND", self.write.relation.upper()))
        return Attachments(tuple(sql for (sql,) in restore), fixed)

    def _drop_remade(self) -> None:
        listed = self._about(catalog.DROPS) if self.write.remade else []
        # Until a hook adds a restrictive policy again, another's policy would show too many rows.
        is_open = any(
            kind == "permissive" and not self.is_remade(entry) for entry, kind, _ in listed
        )
        for entry, kind, drop in listed:
            if self.is_remade(entry) and not (kind == "restrictive" and is_open):
                self.execute(drop)
                self.store.refresh(self.build)

    def replace_table(self, form: Form) -> None:
        """A table that keeps its columns is refilled, so a reader never finds it gone or empty."""
        if self.stored != "table":
            super().replace_table(form)
            return
        new = self.compute(form)
        attached = self.attachments()
        for (obstacle,) in self._about(catalog.HIDES_ROWS):
            raise Refused(f"{self.table.name} cannot be rebuilt whole: {obstacle}")
        self.execute(f"CREATE TEMP TABLE etlx_draft ({self.definitions(new)}) ON COMMIT DROP")
        spelt = self.store.declared_types(self.build, self._draft)
        new = [column._replace(declared=spelt[column.name]) for column in new]
        stored = self.store.columns(self.build, self.table)
        if attached.fixed:
            self._reshape(stored, new)
        elif _shape(stored) != _shape(new):
            self.drop(attached)
            self.create(self.table, new)
            self.restore(attached)
        self.merge(self, self.table).replace_all()

    def _reshape(self, stored: list[Column], new: list[Column]) -> None:
        change = columns.compare(stored, new)
        users = dict(self._about(catalog.COLUMN_USERS))
        filled = self.filled_columns()
        changes = [f"ADD COLUMN {self.definitions([column])}" for column in change.added]
        for column in change.lost:
            if column.name in filled:
                continue
            if column.name in users:
                raise columns.attached_to(column, users[column.name], "is no longer in the query")
            changes.append(f"DROP COLUMN {column.quoted}")
        own_types = {name for (name,) in self._about(catalog.OWN_TYPES)}
        for old, wanted in change.kept:
            if old.name not in own_types and not self.keeps_type(old, wanted):
                cast = f"{old.quoted}::text::{wanted.declared}"
                changes.append(f"ALTER COLUMN {old.quoted} TYPE {wanted.declared} USING {cast}")
        if changes:
            merge = self.merge(self, self.table)
            if not merge.foreign_keys():  # the old values need not fit the new types
                merge.delete("1 = 1")
            self.alter(self.table, ", ".join(changes))

    def keeps_type(self, stored: Column, wanted: Column) -> bool:
        return stored.declared == wanted.declared or super().keeps_type(stored, wanted)

    def define_view(self, definition: str) -> None:
        """A view is redefined in place if it only gains columns, since others may depend on it."""
        self.execute(f"CREATE TEMP VIEW {self._draft.name} {definition}")
        new = [*self.store.declared_types(self.build, self._draft).items()]
        self.execute(f"DROP VIEW {self.store.name(self._draft)}")
        old = [*self.store.declared_types(self.build, self.table).items()] if self.stored else []
        if self.stored != "view" or new[: len(old)] != old:
            super().define_view(definition)
            return
        self._drop_remade()
        options = self._about(catalog.VIEW_OPTIONS)
        self.execute(f"CREATE OR REPLACE VIEW {self.store.name(self.table)} {definition}")
        for (statement,) in options:
            self.execute(statement)

    def filled_columns(self) -> set[str]:
        return {name for (name,) in self._about(catalog.FILLED_COLUMNS)}

    @property
    def _draft(self) -> Table:
        return Table(self.table.database, "pg_temp", "etlx_draft")

    def _about(self, query: str) -> list[tuple[Any, ...]]:
        sql = catalog.about(self.store.name(self.table), query)
        return self.store.ask(self.build, self.table.database, sql)


def _shape(listed: list[Column]) -> list[tuple[str, str]]:
    return [(column.name, column.declared) for column in listed]
