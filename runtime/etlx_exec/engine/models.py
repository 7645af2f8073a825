"""Perform a `write` operation, through the adapter of the model's store."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from etlx_exec.engine.link import SessionLink, linked
from etlx_exec.engine.session import Session
from etlx_exec.errors import StepError
from etlx_plan.operations import Assert, Operation, Operations, Write
from etlx_plan.statement import Sql
from etlx_plan.text import Text
from etlx_stores import adapter_for
from etlx_stores.link import Table, kind_of


class ModelBuild(SessionLink):
    """An `etlx_stores.writing.build.Build`."""

    def __init__(
        self,
        session: Session,
        write: Write,
        run: Callable[[Iterable[Operation]], None],
        count: Callable[[int], None],
    ) -> None:
        super().__init__(session)
        self._write = write
        self._run = run
        self._count = count
        self._database = self.fill(write.database).lower()
        self._has_committed = False
        self._spool: Path | None = None
        self.full_refresh = session.attempt.request.run.full_refresh
        self.started = session.attempt.request.run.started

    def perform(self) -> None:
        try:
            with linked(self.session):
                store = adapter_for(self._kind())
                store.writer(store, self, self._write).perform()
        except StepError as error:
            # Where DDL cannot be rolled back, a swap follows the commit.
            error.in_doubt |= self._has_committed and error.retryable
            raise
        finally:
            if self._spool:
                self._spool.unlink(missing_ok=True)

    def spool_file(self, query: Sql) -> str:
        from etlx_exec.statements.reading import reads_a_stream
        from etlx_exec.statements.tokens import Tokens

        if reads_a_stream(Tokens(self.session.attempt.values.fill_lines(query.sql))):
            return ""
        self._spool = self.session.instance.folder / f"rows-{os.urandom(6).hex()}.parquet"
        return str(self._spool)

    def fill(self, text: Text) -> str:
        return self.session.attempt.values.fill(text)

    def run(self, operations: Iterable[Operation]) -> None:
        self._run(operations)

    def count(self, rows: int) -> None:
        self._count(rows)

    def run_as(self, head: str, operation: Sql | Assert, tail: str = "") -> None:
        def headed(statement: Sql) -> Sql:
            masked = self.session.attempt.mask.with_holes
            lines = (masked(head), *statement.sql[1:], *([masked(tail)] if tail else []))
            return replace(statement, sql=lines, counted=False, transient=True)

        if isinstance(operation, Sql):
            self.run([headed(operation)])
        else:
            guards = (replace(each, query=headed(each.query)) for each in operation.assertions)
            self.run([Assert(tuple(guards))])

    def run_on(
        self, copy: str, table: Table, operations: Operations, views: Mapping[str, str]
    ) -> None:
        from etlx_exec.engine.on_copy import OnCopy

        self.run([*map(OnCopy(self.session, table, copy, views).operation, operations)])

    @contextmanager
    def transaction(self) -> Iterator[None]:
        if self._is_in_hooks_transaction():
            yield
            return
        with self.session.transaction():
            yield
        self._has_committed = True

    def commit(self, operations: Operations) -> None:
        if self.session.needs_no_begin(operations):
            self.run(operations)
            return
        with self.transaction():
            self.run(operations)

    @contextmanager
    def beside(self) -> Iterator[SessionLink]:
        other = Session(self.session.attempt, self.session.instance, 0)
        try:
            yield SessionLink(other)
        finally:
            other.close()

    def notes(self, name: str) -> dict[str, Any]:
        return self.session.instance.notes.about(self._database, name)

    def _kind(self) -> str:
        """Not the plan's: DuckDB opens a SQLite file as one, whatever the connection says."""
        notes = self.notes("")
        if "kind" not in notes:
            notes["kind"] = kind_of(self, self._database)
        return str(notes["kind"])

    def _is_in_hooks_transaction(self) -> bool:
        if self.session.attempt.request.step.atomic:
            return False
        ask = "SELECT current_transaction_id()"
        return self.fetch(ask) == self.fetch(ask)
