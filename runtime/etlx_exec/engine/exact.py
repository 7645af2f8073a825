"""Hands a statement that may touch a store other than a DuckDB file to `statements`."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import duckdb

from etlx_exec.engine.attempt import Attempt
from etlx_exec.engine.instance import Instance
from etlx_exec.errors import CheckFailed
from etlx_plan.filling import quote_identifier, quote_string
from etlx_stores import Column, Refused, calls_scan_function
from etlx_stores.link import describe

_DEFINES = re.compile(r"(?i)\b(VIEW|MACRO|FUNCTION)\b")
_DROPS_INDEX = re.compile(r"(?i)\bDROP\s+INDEX\b")
_BEGIN = re.compile(r"(?i)\b(BEGIN|START)\b")


class ExactConnection:
    """A `statements.catalog.Connection`. What it runs counts as part of one statement."""

    def __init__(
        self, attempt: Attempt, instance: Instance, cursor: Callable[[], duckdb.DuckDBPyConnection]
    ) -> None:
        self._attempt = attempt
        self._instance = instance
        self._cursor = cursor
        self._own: dict[tuple[str, str], str] = {}
        # The attachments of the step that are no DuckDB files: each one's kind, by its alias.
        self.attached: dict[str, str] = {}
        self.may_have_begun = False
        self.first_rows: int | None = None
        # A view in one of the step's DuckDB files may read a store that is not attached.
        self.may_scan = False
        # The step's statements that may have created a view or a macro.
        self.definitions: list[str] = []

    @property
    def stores(self) -> Mapping[str, str]:
        return self.attached | {alias: kind for (kind, _), alias in self._own.items()}

    def forget(self, alias: str) -> None:
        self.attached = {
            name: kind for name, kind in self.attached.items() if name.lower() != alias
        }

    def is_needed(self, sql: str) -> bool:
        self.may_have_begun = self.may_have_begun or bool(_BEGIN.search(sql))
        # Once a view calls a scan function, any later statement may read through it.
        self._instance.has_scanned |= calls_scan_function(sql)
        may_scan = self.may_scan or self._instance.has_scanned
        return (
            bool(self.attached) or may_scan or self._copies_rows or bool(_DROPS_INDEX.search(sql))
        )

    @contextmanager
    def running(self, sql: str, *, in_transaction: bool) -> Iterator[str]:
        """Yields the statement to run in place of this one."""
        from etlx_exec.statements.running import exactly

        if _DEFINES.search(sql):
            self.definitions.append(sql)
        try:
            with exactly(
                self, sql, in_transaction=in_transaction, copies_rows=self._copies_rows
            ) as run:
                yield run
        except Refused as refusal:
            raise CheckFailed(self._attempt.mask(str(refusal))) from refusal

    def fetch(self, sql: str) -> list[tuple[Any, ...]]:
        self._attempt.stop.check()
        return self._cursor().execute(sql).fetchall()

    def can_bind(self, query: str) -> bool:
        return bool(self.bind(query))

    def bind(self, query: str) -> list[Column]:
        try:
            return describe(self, query)
        except (duckdb.BinderException, duckdb.CatalogException) as error:
            try:
                self.fetch("SELECT 1")
            except duckdb.TransactionException:  # DuckDB 2 aborts a transaction on any error
                raise error from None
            return []

    def parse(self, sql: str) -> None:
        self._cursor().extract_statements(sql)

    def roll_back(self) -> None:
        self._cursor().execute("ROLLBACK")

    def attach(self, kind: str, location: str) -> str:
        # Through a second alias, the step's own writes would be unseen, and locked out.
        files = self.fetch("SELECT database_name, path FROM duckdb_databases() WHERE path <> ''")
        for alias, path in files:
            if alias in self.stores and os.path.realpath(path) == os.path.realpath(location):
                return str(alias)
        alias = self._own.setdefault((kind, location), f"etlx_scanned_{os.urandom(4).hex()}")
        self._instance.load(kind)
        self.fetch(f"ATTACH {quote_string(location)} AS {alias} (TYPE {kind}, READ_ONLY)")
        return alias

    def close(self) -> None:
        for alias in self._own.values():
            with suppress(duckdb.Error):
                self._cursor().execute(f"DETACH DATABASE IF EXISTS {quote_identifier(alias)}")

    @property
    def _copies_rows(self) -> bool:
        return self._attempt.request.step.copies_rows
