"""What a writer may ask of the runtime."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from datetime import datetime
from typing import Any, Protocol

from etlx_plan.operations import Assert, Operation, Operations
from etlx_plan.statement import Sql
from etlx_plan.text import Text
from etlx_stores.link import Link, Table

# The alias of the staging table.
NEW = "etlx_s"


class Build(Link, Protocol):
    """The connection of the step that builds a model."""

    @property
    def full_refresh(self) -> bool: ...

    @property
    def started(self) -> datetime:
        """When the run began."""

    def fetch(self, sql: str, *, as_is: bool = True) -> list[tuple[Any, ...]]:
        """Unless `as_is`, it reads stores exactly, as the author's statements do."""

    def fill(self, text: Text) -> str: ...

    def run(self, operations: Iterable[Operation]) -> None: ...

    def run_as(self, head: str, operation: Sql | Assert, tail: str = "") -> None:
        """Run it with another first line. In a `write`, that line names the model's table."""

    def run_on(
        self, copy: str, table: Table, operations: Operations, views: Mapping[str, str]
    ) -> None:
        """Run them on a copy that stands beside the table. `views` has each one's SQL, by name."""

    def spool_file(self, query: Sql) -> str:
        """A path that lasts as long as the build. Empty if the query must be bound only once."""

    def count(self, rows: int) -> None:
        """Add to the step's row count."""

    def transaction(self) -> AbstractContextManager[None]:
        """If it meets a conflict, the runtime starts the whole write again."""

    def commit(self, operations: Operations) -> None:
        """Run them as one transaction, with no BEGIN if one statement is safe without it."""

    def beside(self) -> AbstractContextManager[Link]:
        """A second connection, outside this one's transaction."""

    def notes(self, name: str) -> dict[str, Any]:
        """A place to keep what was read of the store's catalog, for the models that follow.

        It is empty if hand-written SQL may have changed the table of this name since.
        """
