"""Connect for a query, with its stores attached read-only.

The connection is the runtime's own, so values, secrets and locks are handled as in a run.
"""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from etlx_exec import delivery
from etlx_exec.call import Day, parse_date, yesterday
from etlx_exec.engine.attempt import Attempt
from etlx_exec.engine.interpreter import Interpreter
from etlx_exec.engine.session import Rows, Session
from etlx_exec.engine.stores import Stores
from etlx_exec.errors import SqlError, StepError, Stopped
from etlx_exec.executor import RunFacts, StepRequest
from etlx_exec.local import LocalExecutor
from etlx_exec.settings import Settings
from etlx_exec.state.folder import working_in
from etlx_exec.stopping import Stop, stopping_on_signals
from etlx_plan.filling import quote_identifier
from etlx_plan.operations import Attach, Operation
from etlx_plan.plan import Step, Work
from etlx_plan.statement import Sql
from etlx_plan.text import Text
from etlx_plan.urls import is_url
from etlx_plan.walk import variables_of
from etlxc.query import confinement
from etlxc.query.request import Query, QueryError

_LINE_NUMBER = re.compile(r"(?m)(?<=^[> ]) *\d+(?= \| )")


@dataclass(frozen=True)
class Where:
    """The options of a run that a query shares."""

    directory: str | os.PathLike[str] = "."
    # The default is yesterday.
    date: Day | None = None
    # Seconds to wait for a store that another process holds. The default is a run's.
    lock_wait: float | None = None
    # The environment whose tables and files hide the real ones.
    env: str | None = None
    # Seconds after which the query is stopped.
    timeout: float | None = None


class Connection:
    def __init__(self, session: Session, query: Query) -> None:
        self.session = session
        self._query = query

    def fetch(self, sql: Text) -> list[tuple[Any, ...]]:
        return self.session.fetch(Sql((sql,)))

    def fetch_around(
        self, head: str, tail: str = "", query: Sql | None = None
    ) -> list[tuple[Any, ...]]:
        with self.around(head, tail, query) as rows:
            return list(rows)

    @contextmanager
    def around(self, head: str, tail: str = "", query: Sql | None = None) -> Iterator[Rows]:
        """Run `head (query) tail`. The default is the query that it connected for."""
        query = query or self._query.sql
        lines = (f"{head} (", *query.sql[1:], f") {tail}")
        try:
            with self.session.query(replace(query, sql=lines)) as rows:
                yield rows
        except SqlError as error:
            # Show the author's lines alone, and count them from 1.
            own = "\n".join(
                line for line in error.where.split("\n") if line[8:] not in (lines[0], lines[-1])
            )
            error.where = _LINE_NUMBER.sub(lambda number: f"{int(number[0]) - 1:4}", own)
            raise

    def set_up(self, *, in_environment: bool) -> None:
        arguments = (self.session, Stores(self.session, private=True), delivery.perform)
        if in_environment:
            from etlx_exec.environments.interpreter import OverlayInterpreter

            OverlayInterpreter(*arguments).run(self._query.setup)
        else:
            Interpreter(*arguments).run(map(self._in_memory_if_absent, self._query.setup))

    def unbuilt_parents(self) -> str:
        """Which of the query's parents do not exist yet, and the command that builds them."""
        import shlex

        missing = [parent for parent in self._query.parents if not self._exists(parent.sql)]
        if not missing:
            return ""
        names = ", ".join(f"`{parent.name}`" for parent in missing)
        verb, them = ("is", "it") if len(missing) == 1 else ("are", "them")
        if self._query.reach:
            nodes = ", ".join(dict.fromkeys(f"`{parent.node}`" for parent in missing))
            return f"{names} {verb} not built yet; run {nodes}"
        only = " ".join(f"--only {shlex.quote(f'+{parent.node}')}" for parent in missing)
        return f"{names} {verb} not built yet; build {them} with `etlxc run {only}`"

    def _exists(self, relation: Text) -> bool:
        try:
            self.fetch(("DESCRIBE FROM ", *([relation] if isinstance(relation, str) else relation)))
        except SqlError as error:
            return not any(each in error.message for each in ("not exist", "No files found"))
        return True

    def _in_memory_if_absent(self, operation: Operation) -> Operation:
        """A store that no run has created yet is as good as empty, and must not be created."""
        if not isinstance(operation, Attach):
            return operation
        attempt = self.session.attempt
        stores = attempt.request.run.stores
        store = stores[operation.store]
        path = attempt.values.fill(store.path or "")
        if not (store.written and path) or is_url(path) or Path(path).expanduser().exists():
            return operation
        stores[f"absent {store.id}"] = replace(store, kind="duckdb", path=None)
        alias = quote_identifier(attempt.values.fill(operation.alias))
        return replace(
            operation, store=f"absent {store.id}", sql=(f"ATTACH ':memory:' AS {alias}",)
        )


@contextmanager
def connect(query: Query, where: Where, others: Sequence[Sql] = ()) -> Iterator[Connection]:
    """The stores are held until the block ends. A failure in it becomes a `QueryError`.

    `others` are further queries that will run, so that their secrets are masked too.
    """
    started = datetime.now().astimezone()
    day = query.date or where.date
    # A table is shown as it would be copied: a column that no one type holds comes as text.
    is_copy = bool(query.reach and query.reach.is_table)
    main = Work(operations=(query.sql, *others))
    step = Step("query", query.setup, main=main, copies_rows=is_copy)
    facts = RunFacts(
        run_id="",
        date=parse_date(day) if day else yesterday(started),
        started=started,
        variables=variables_of(step),
        stores={store.id: store for store in query.stores},
    )
    request = StepRequest(run=facts, node="", step=step, timeout=where.timeout)
    with ExitStack() as stack:
        stack.enter_context(working_in(Path(where.directory), {}))
        run_begins = confinement.RunBegins() if query.reach else None
        stop = Stop(run_begins)
        attempt = Attempt(request, stop, lambda _: None)
        stack.enter_context(stopping_on_signals(stop))
        session = stack.enter_context(_session(attempt, where))
        connection = Connection(stack.enter_context(closing(session)), query)
        is_set_up = False
        try:
            with confinement.confining(session, query, run_begins) if run_begins else nullcontext():
                connection.set_up(in_environment=where.env is not None)
            is_set_up = True
            yield connection
        except StepError as error:
            lacks_table = isinstance(error, SqlError) and (is_set_up or "Catalog" in error.message)
            message = connection.unbuilt_parents() if lacks_table else ""
            cause = attempt.mask(error.message)
            cause = confinement.explained(cause) if query.reach else cause
            place = "" if isinstance(error, Stopped) else error.where
            message = message or "\n".join(filter(None, (cause, place)))
            raise QueryError(message, is_interruption=bool(stop.reason)) from None


@contextmanager
def _session(attempt: Attempt, where: Where) -> Iterator[Session]:
    settings = Settings() if where.lock_wait is None else Settings(lock_wait=where.lock_wait)
    if where.env is not None:
        from etlx_exec.environments.executor import reading_session

        with reading_session(where.env, attempt, settings) as session:
            yield session
        return
    with (
        tempfile.TemporaryDirectory(prefix="etlxc-") as spill,
        closing(LocalExecutor(replace(settings, instances=spill))) as executor,
        executor.connect(attempt) as session,
    ):
        yield session
