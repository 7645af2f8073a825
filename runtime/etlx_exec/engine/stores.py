"""Attach and detach stores for one session."""

import os
from pathlib import Path

from etlx_exec.engine.instance import Attachment
from etlx_exec.engine.session import Session
from etlx_exec.errors import SqlError, StepError
from etlx_plan.datasets import Store
from etlx_plan.filling import quote_identifier
from etlx_plan.operations import Attach, Detach
from etlx_plan.statement import Sql
from etlx_plan.urls import is_url


class Stores:
    """On a private instance these are plain statements. On a shared one they are loans."""

    def __init__(self, session: Session, *, private: bool) -> None:
        self._session = session
        self._values = session.attempt.values
        self._private = private
        # Whether the instance may keep this session's files open after it.
        self._keep = True

    def attach(self, operation: Attach) -> None:
        session = self._session
        statement = Sql(sql=operation.sql)
        session.attempt.statements.append(self._values.show_lines(operation.sql))
        wanted = self._prepare(operation)

        def attach() -> None:
            with session.reporting(statement):
                if self._private:
                    session.cursor.execute(wanted.sql)
                    session.exact.attached = session.instance.other_stores(session.cursor)
                else:
                    session.exact.attached |= session.instance.attach(wanted)

        has_views = Path(wanted.path).is_file()
        held = session.attached.get(wanted.alias)
        # A hook that is tried again finds its own attachment.
        if not (held and (held == wanted or operation.if_absent) and self._exists(held.alias)):
            if held and not self._private:
                raise SqlError(f"this step already has a database named {wanted.alias}")
            session.retry_while_locked(attach, wanted)
            session.attached[wanted.alias] = wanted
            if has_views and wanted.alias not in map(str.lower, session.exact.attached):
                with session.reporting(statement):
                    session.exact.may_scan |= session.instance.may_scan(wanted)
        if operation.use and not session.use(wanted.alias):
            with session.reporting(statement):
                session.cursor.execute(f"USE {quote_identifier(wanted.spelling)}")

    def detach(self, operation: Detach) -> None:
        session = self._session
        alias = self._values.fill(operation.alias).lower()
        command = f"DETACH {'DATABASE IF EXISTS ' if operation.if_present else ''}"
        shown = command + quote_identifier(self._values.show(operation.alias))
        session.attempt.statements.append(shown)
        with session.reporting(Sql(sql=(shown,))):
            held = session.attached.pop(alias, None)
            session.exact.forget(alias)
            if self._private:
                session.cursor.execute(command + quote_identifier(alias))
            elif held:
                session.instance.release(alias, keep=self._keep)
            elif not operation.if_present:
                raise SqlError(f"cannot detach {alias}: this step has no database of that name")

    def flush(self) -> None:
        """Make each DuckDB file complete in itself, for something that will read it as a file."""
        session = self._session
        session.instance.detach_idle()
        # Closing a file drops every lock that the process has on it, so it must be opened anew.
        self._keep = False
        writable = (
            "SELECT database_name FROM duckdb_databases() WHERE type = 'duckdb' AND NOT readonly"
        )
        for (name,) in session.cursor.execute(writable).fetchall():
            if name.lower() in session.attached:
                session.cursor.execute(f"CHECKPOINT {quote_identifier(name)}")

    def release_all(self) -> None:
        while self._session.attached and not self._private:
            alias, _ = self._session.attached.popitem()
            self._session.instance.release(alias, keep=self._keep)

    def _prepare(self, operation: Attach) -> Attachment:
        store = self._session.attempt.request.run.stores[operation.store]
        return Attachment(
            alias=self._values.fill(operation.alias).lower(),
            spelling=self._values.fill(operation.alias),
            sql=self._values.fill_lines(operation.sql),
            kind=store.kind,
            path=self._local_file(store),
            label=self._values.show(store.path or store.location),
        )

    def _local_file(self, store: Store) -> str:
        location = self._values.fill(store.path or "")
        if not location or is_url(location) or location.startswith(":memory:"):
            return ""
        path = os.path.realpath(Path(location).expanduser() if location[0] == "~" else location)
        if not os.access(path, os.F_OK):
            if not store.written:
                raise StepError(f"the database {location} does not exist, and no node creates it")
            Path(path).parent.mkdir(parents=True, exist_ok=True)
        return path

    def _exists(self, alias: str) -> bool:
        names = self._session.cursor.execute("SELECT database_name FROM duckdb_databases()")
        return alias in [name.lower() for (name,) in names.fetchall()]
