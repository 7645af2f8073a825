"""Build a model in MySQL or MariaDB, where DDL commits at once and cannot be rolled back.

A build that changes only rows is a transaction. Any other is made in a table aside, is checked
there, and then takes the model's name in one RENAME TABLE.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

from etlx_plan.operations import PRIMARY_KEY, Form, Operations
from etlx_plan.statement import Sql
from etlx_stores.link import Column, Refused, Table
from etlx_stores.mysql import catalog
from etlx_stores.mysql.merge import MySQLMerge, beside
from etlx_stores.mysql.reshaping import reshaping
from etlx_stores.writing import views
from etlx_stores.writing.merge import foreign_keys
from etlx_stores.writing.writer import Writer

# An index holds only the start of a long text.
_PREFIX = 64


def _changes(operations: Operations) -> list[Sql]:
    return [each for each in operations if isinstance(each, Sql) and not each.transient]


class MySQLWriter(Writer):
    merge = MySQLMerge

    def perform(self) -> None:
        self.find()
        with self._exclusive():
            self._clear_away()
            self.find()
            try:
                self._prepare()
                with self.build.transaction():
                    form = self.begin()
                    is_aside = self._build(form)
                    self._finish_aside(form) if is_aside else self.finish(form)
                if is_aside:
                    self._swap()
            finally:
                with suppress(Exception):  # the next run drops them
                    self._clear_away()

    def folds_to_stored(self, name: str) -> bool:
        return bool(self.about(catalog.IGNORES_CASE))

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        """The lock is a connection's, which only an open transaction keeps out of the pool."""
        name = f"'{beside(self.table, 'lock').name}'"
        with self.build.beside() as holder:
            holder.fetch("BEGIN")
            ask = f"SELECT CAST(GET_LOCK({name}, 1) AS SIGNED)"
            while self.store.ask(holder, self.table.database, ask) != [(1,)]:
                pass
            try:
                yield
            finally:
                with suppress(Exception):  # it ends with the connection
                    self.store.execute(holder, self.table.database, f"DO RELEASE_LOCK({name})")

    @property
    def _aside(self) -> Table:
        return beside(self.table, "new")

    def _clear_away(self) -> None:
        for role in ("stage", "new", "old"):
            table, kind = self.store.find(self.build, beside(self.table, role))
            if kind:
                self.execute(f"DROP {kind.upper()} {self.store.name(table)}")
        self.store.refresh(self.build)

    def _prepare(self) -> None:
        if not self.about(catalog.SCHEMA):
            self.execute(f"CREATE DATABASE IF NOT EXISTS {self.store.quote(self.table.schema)}")
        if self.stored == "table" and self.write.relation == "table":
            self._create_stage(self.table)

    def _create_stage(self, like: Table) -> None:
        """The outer join keeps each type and collation, and drops NOT NULL."""
        self.store.refresh(self.build)
        stored = {each.name.lower(): each for each in self.store.columns(self.build, like)}
        keys = [
            *(
                [name for key in each for name in key.columns]
                for each in (self.write.unique_key, self.write.partition_by)
            ),
            self.write.window.columns if self.write.window else (),
            *(key.referenced for key in foreign_keys(like, self.about(catalog.FOREIGN_KEYS))),
        ]
        indexed = [
            [stored[name] for name in dict.fromkeys(map(str.lower, key)) if name in stored]
            for key in keys
        ]
        indexes = ", ".join(
            f"INDEX ({', '.join(map(self._indexed, key))})" for key in indexed if key
        )
        stage = self.store.name(beside(self.table, "stage"))
        self.execute(f"DROP TABLE IF EXISTS {stage}")
        self.execute(
            f"CREATE TABLE {stage} {f'({indexes})' if indexes else ''} ENGINE = InnoDB AS"
            f" SELECT t.* FROM (SELECT 1) AS one LEFT JOIN {self.store.name(like)} AS t ON FALSE"
            " LIMIT 0"
        )
        self.store.refresh(self.build)

    def _indexed(self, column: Column) -> str:
        kind, _, size = column.declared.lower().partition("(")
        is_long = kind.endswith(("text", "blob")) or (
            kind.endswith(("char", "binary")) and int(size.partition(")")[0]) > _PREFIX
        )
        return self.store.quote(column.name) + (f"({_PREFIX})" if is_long else "")

    def _build(self, form: Form) -> bool:
        """Says whether the result is aside."""
        if self.write.relation == "view":
            self._view_aside(form)
            return True
        new = self.compute(form)
        is_whole = form is self.write.full
        if self.stored != "table":
            with self._outside_transaction(form):
                self.create(self._aside, new)
            self.merge(self, self._aside).fill()
            return True
        if is_whole:
            changes = reshaping(self, new)
        else:
            changes = [f"ADD COLUMN {self.definitions([c])}" for c in self.schema_change(new).added]
        table, has_ddl = self.table, form.has_ddl or (is_whole and self.write.remade)
        if changes or has_ddl or self.about(catalog.LACKS_TRANSACTIONS):
            table = self._copy_aside(form, changes, with_rows=not is_whole)
        merge = self.merge(self, table)
        merge.replace_all() if is_whole else merge.add()
        return table != self.table

    def definitions(self, new: list[Column]) -> str:
        """Under the usual collations, the keys `a`, `A` and `a ` would be one."""
        exact = [
            each._replace(declared=f"{each.declared} COLLATE {self._collation}")
            if each.declared.upper().endswith("TEXT")
            else each
            for each in new
        ]
        return super().definitions(exact)

    @cached_property
    def _collation(self) -> str:
        return str(self.about(catalog.EXACT_COLLATION)[0][0])

    def keeps_type(self, stored: Column, wanted: Column) -> bool:
        return super().keeps_type(stored, wanted) or (stored.type, wanted.type) == (
            "BOOLEAN",
            "TINYINT",
        )

    def _copy_aside(self, form: Form, changes: list[str], *, with_rows: bool) -> Table:
        self._refuse_if_bound()
        if with_rows and _changes(form.before) and (form.after or form.has_ddl):
            raise Refused(
                f"this build must replace the table {self.table.name}, and a failure could then "
                "not undo its pre_operations: alter the table by hand, and move DDL to hooks"
            )
        aside, table = self.store.name(self._aside), self.store.name(self.table)
        for (index,) in () if with_rows else self.about(catalog.INDEXES):
            named = (f"INDEX {index}", f"CONSTRAINT {index}")
            if any(map(self.is_remade, (PRIMARY_KEY,) if index == "PRIMARY" else named)):
                changes = [f"DROP INDEX {self.store.quote(index)}", *changes]
        names = ", ".join(self.store.quote(name) for (name,) in self.about(catalog.STORED_COLUMNS))
        with self._outside_transaction(form):
            self.execute(f"CREATE TABLE {aside} LIKE {table}")
            if changes:
                self.alter(self._aside, ", ".join(changes))
            self._create_stage(self._aside)
        if with_rows:
            self.execute(f"INSERT INTO {aside} ({names}) SELECT {names} FROM {table}")
        return self._aside

    def _view_aside(self, form: Form) -> None:
        if self.stored == "table":
            self._refuse_if_bound()
            for (index,) in self.about(catalog.INDEXES):
                raise Refused(
                    f"the table {self.table.name} has the index {index}, which a view would lose:"
                    " drop the table by hand"
                )
        query, names = self.describe_view(form)
        security = "".join(clause for (clause,) in self.about(catalog.VIEW_SECURITY))
        with self._outside_transaction(form):
            self.execute(
                f"CREATE {security} VIEW {self.store.name(self._aside)} ({names}) AS {query}"
            )
            self.store.refresh(self.build)
        views.verify(self.store, self.build, self.write, self._aside)

    def _refuse_if_bound(self) -> None:
        for (what,) in self.about(catalog.BOUND):
            raise Refused(
                f"this build must replace the table {self.table.name}, which would lose {what}: "
                "alter the table by hand, and keep DDL out of the model's operations"
            )

    @contextmanager
    def _outside_transaction(self, form: Form) -> Iterator[None]:
        """DDL would commit what the pre-operations changed, so that is undone and done again."""
        self.execute("COMMIT" if form.has_ddl else "ROLLBACK")
        yield
        self.execute("START TRANSACTION")
        if not form.has_ddl:
            self.build.run(_changes(form.before))

    def _finish_aside(self, form: Form) -> None:
        """Post-operations and checks name the table, so they are pointed at the copy."""
        if not (operations := (*form.after, *self.checks)):
            return
        self.build.run_on(self._aside.name, self.table, operations, dict(self.about(catalog.VIEWS)))

    def _swap(self) -> None:
        table, aside, old = (
            self.store.name(each) for each in (self.table, self._aside, beside(self.table, "old"))
        )
        away = f"{table} TO {old}, " if self.stored else ""
        self.execute(f"RENAME TABLE {away}{aside} TO {table}")
        self.store.refresh(self.build)

    def filled_columns(self) -> set[str]:
        return {name for (name,) in self.about(catalog.FILLED_COLUMNS)}

    def about(self, query: str) -> list[tuple[Any, ...]]:
        return self.store.ask(self.build, self.table.database, catalog.about(self.table, query))
