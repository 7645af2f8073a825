"""One step's connection: statements, transactions, and stopping them."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import duckdb

from etlx_exec.engine import messages
from etlx_exec.engine.attempt import Attempt
from etlx_exec.engine.described_files import with_workbook_epochs
from etlx_exec.engine.exact import ExactConnection
from etlx_exec.engine.instance import MEMORY, Attachment, Instance
from etlx_exec.engine.outputs import Outputs
from etlx_exec.engine.waiting import WaitingSigns
from etlx_exec.errors import SqlError, StepError, Stopped
from etlx_plan.filling import quote_identifier
from etlx_plan.statement import Sql

Result = TypeVar("Result")
_BATCH = 2048
_LONGEST_PAUSE = 1.0


@dataclass(frozen=True)
class Rows:
    """A query's result, fetched as it is iterated."""

    description: Sequence[tuple[Any, ...]]
    rows: Iterator[tuple[Any, ...]]

    @cached_property
    def columns(self) -> list[str]:
        return [column[0] for column in self.description]

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        return self.rows


class Session:
    def __init__(
        self,
        attempt: Attempt,
        instance: Instance,
        lock_wait: float,
        open_sessions: "set[Session] | None" = None,
    ) -> None:
        self.attempt = attempt
        self.instance = instance
        self._cursor: duckdb.DuckDBPyConnection | None = None
        self.outputs = Outputs()
        self.attached: dict[str, Attachment] = {}
        self.exact = ExactConnection(attempt, instance, lambda: self.cursor)
        self.in_transaction = False
        self.waiting = False
        # False once a statement may have left something on the cursor, such as a TEMP table.
        self._is_tidy = instance.reuses_cursors
        # The default database that the step has asked for, and the one that the cursor has.
        self._wanted = self._in_use = MEMORY
        self._lock_wait = lock_wait
        self._open = set() if open_sessions is None else open_sessions
        self._interruptible = False
        self._interrupting = threading.Lock()

    @property
    def cursor(self) -> duckdb.DuckDBPyConnection:
        if self._cursor is None and (spare := self.instance.take_cursor(self._wanted)):
            self._cursor, self._in_use = spare, self._wanted
        self._cursor = self._cursor or self.instance.cursor()
        if self._in_use != self._wanted:
            store = self.attached.get(self._wanted)
            self._cursor.execute(
                f"USE {quote_identifier(store.spelling if store else self._wanted)}"
            )
            self._in_use = self._wanted
        return self._cursor

    def use(self, alias: str) -> bool:
        """Make a database the default from the next statement on. False if SQL must do that."""
        can_wait = self._is_tidy and (alias == MEMORY or alias in self.attached)
        if can_wait:
            self._wanted = alias
        return can_wait

    def close(self) -> None:
        self.outputs.discard()
        self.exact.close()
        if self._cursor and self._is_tidy:
            self.instance.leave_cursor(self._in_use, self._cursor)
        elif self._cursor:
            self._cursor.close()

    @property
    def uses_server(self) -> bool:
        return any(not store.path for store in self.attached.values())

    @contextmanager
    def query(self, statement: Sql, *, as_is: bool = False) -> Iterator[Rows]:
        """Start a statement. Its rows can be read until the block ends.

        `as_is` is for an adapter's own SQL, which needs no help to keep values exact.
        """
        sql = self.attempt.values.fill_lines(statement.sql, self.outputs.redirect)
        sql = with_workbook_epochs(sql)
        self.attempt.statements.append(self.attempt.values.show_lines(statement.sql))

        self._is_tidy &= statement.counted  # those write stored tables and files, and no more

        def start() -> None:
            with self.reporting(statement):
                self.instance.detach_idle()
                if as_is or not self.exact.is_needed(sql):
                    self.cursor.execute(sql)
                    return
                with ExitStack() as starting:
                    exact = self.exact.running(sql, in_transaction=self.in_transaction)
                    self.cursor.execute(starting.enter_context(exact))
                    finishing.enter_context(self.reporting(statement))
                    finishing.push(starting.pop_all())

        with self._stoppable(), ExitStack() as finishing:
            if self.in_transaction:
                start()
            else:
                self.retry_while_locked(start)
            columns = self.cursor.description or ()  # none, if it was only a comment
            yield Rows(columns, self._in_batches(statement) if columns else iter(()))

    def fetch(self, statement: Sql, *, as_is: bool = False) -> list[tuple[Any, ...]]:
        with self.query(statement, as_is=as_is) as rows:
            return list(rows)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit the block's statements and then publish their files, or do neither."""
        self.cursor.execute("BEGIN")
        self.in_transaction = True
        try:
            yield
            self.attempt.stop.check()
            self.attempt.mark_in_doubt()
            self._commit()
        except BaseException:
            self.roll_back()
            raise
        finally:
            self.in_transaction = False
        try:
            self.outputs.publish()
        except (OSError, StepError) as error:
            raise StepError(str(error), in_doubt=True) from error

    def needs_no_begin(self, operations: Sequence[object]) -> bool:
        """One statement is its own transaction.

        Its commit can be interrupted, leaving the outcome unknown, so it must be safe to repeat.
        """
        is_one = len(operations) == 1 and isinstance(operations[0], Sql)
        return is_one and self.attempt.request.step.repeatable

    def roll_back(self) -> bool:
        """Undo whatever is under way. Says whether there was a transaction."""
        self.outputs.discard()
        self._is_tidy = False
        with suppress(duckdb.Error):
            self.cursor.execute("ROLLBACK")
            return True
        return False

    def retry_while_locked(
        self, action: Callable[[], Result], attaching: Attachment | None = None
    ) -> Result:
        """Repeat an all-or-nothing action for as long as someone else is in its way."""
        with closing(WaitingSigns()) as signs:
            return self._retry(action, attaching, signs)

    def _retry(
        self, action: Callable[[], Result], attaching: Attachment | None, signs: WaitingSigns
    ) -> Result:
        deadline, pause = None, 0.02
        while True:
            # Another step of this run is waited for as long as it works.
            company = any(other is not self and not other.waiting for other in self._open.copy())
            try:
                return action()
            except SqlError as error:
                if messages.is_out_of_memory(error) and self.instance.lift_memory_cap():
                    continue
                locked = messages.is_locked(error)
                in_use = company and messages.is_open_twice(error)
                if error.in_doubt or not (locked or in_use or messages.is_conflict(error)):
                    raise
                if messages.is_blocked_commit(error):
                    self._reopen_sqlite()
                if deadline is None or (company and not locked):
                    deadline = time.monotonic() + self._lock_wait
                if time.monotonic() >= deadline and (locked or not company):
                    error.message = self._gave_up(error.message) if locked else error.message
                    raise
                if locked and self.attempt.request.run.run_id:  # a query has no id
                    wanted = [attaching] if attaching else self.attached.values()
                    signs.put_up(each.path for each in wanted)
            self.waiting = True
            self.attempt.stop.sleep(pause)
            self.waiting = False
            self.attempt.stop.check()
            pause = min(pause * 2, _LONGEST_PAUSE)

    @contextmanager
    def reporting(self, statement: Sql) -> Iterator[None]:
        """Report DuckDB's errors in the block as this statement's."""
        self.instance.check()
        try:
            yield
        except duckdb.Error as error:
            self.instance.note(error)
            shown = self.attempt.values.show_lines(statement.sql)
            if reason := self.attempt.stop.reason:
                raise Stopped(reason, where=messages.locate(statement, shown)) from error
            raise messages.sql_error(error, statement, shown) from error

    def interrupt(self) -> bool:
        """Called from another thread. A commit is never interrupted: its outcome must be known."""
        with self._interrupting:
            if self._interruptible and self._cursor:
                self._cursor.interrupt()
            return self._interruptible

    def percent_done(self) -> float:
        """Called from another thread. Negative when DuckDB cannot tell."""
        with self._interrupting:
            return self._cursor.query_progress() if self._interruptible and self._cursor else -1

    @contextmanager
    def _stoppable(self) -> Iterator[None]:
        self.attempt.stop.check()
        self._interruptible = True
        try:
            yield
        finally:
            with self._interrupting:
                self._interruptible = False

    def _in_batches(self, statement: Sql) -> Iterator[tuple[Any, ...]]:
        while True:
            with self.reporting(statement):
                batch = self.cursor.fetchmany(_BATCH)
            yield from batch
            if len(batch) < _BATCH:
                return

    def _commit(self) -> None:
        self.instance.check()
        try:
            self.cursor.execute("COMMIT")
        except duckdb.Error as error:
            self.instance.note(error)
            failure = CommitError(f"the commit failed: {error}")
            # A server may have committed, and gone away before it could say so.
            is_refused = messages.is_conflict(failure) or messages.is_blocked_commit(failure)
            failure.in_doubt = isinstance(error, duckdb.FatalException) or (
                self.uses_server and not is_refused
            )
            raise failure from error

    def _reopen_sqlite(self) -> None:
        """After a failed commit, DuckDB keeps the file locked, even against us, until a DETACH."""
        for alias, kind in self.exact.attached.items():
            if kind == "sqlite" and (file := self.attached.get(alias.lower())):
                with self.reporting(Sql((f"ATTACH {file.label}",))):
                    self.instance.reopen(file)

    def _gave_up(self, cause: str) -> str:
        # DuckDB's message names the file, and SQLite's does not.
        files = [
            each.label for each in self.attached.values() if each.store.has_one_writer and each.path
        ]
        held = " or ".join(files) if files and "database is locked" in cause else "the database"
        return f"another process still holds {held} after {self._lock_wait:g} s\n{cause}"


class CommitError(SqlError):
    """The statements ran, and the commit failed."""
