"""The interface of every adapter. Its defaults are right for a DuckDB file."""

from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, cast

from etlx_plan.filling import quote_identifier
from etlx_stores.definitions import Definitions, read_definitions, read_macros, read_types
from etlx_stores.imitation import Imitation
from etlx_stores.link import Column, Link, Table, describe, where_named
from etlx_stores.rows import Rows
from etlx_stores.values import Values

if TYPE_CHECKING:
    from etlx_stores.writing.writer import Writer

Found = tuple[Table, Literal["table", "view"] | None]


class NameFault(NamedTuple):
    problem: str
    advice: str


class Adapter:
    label = "DuckDB"
    # The classes beside `Writer` of which it has a subclass. `_part` says where each must be.
    parts: tuple[Literal["Values", "Rows", "Imitation"], ...] = ()
    # Empty where the connection decides.
    default_schema = "main"
    has_schemas = True
    ddl_rolls_back = True
    # It has only numbers, text and blobs, so a date comes back as text.
    has_few_types = False
    # As a local file, it takes one writing transaction at a time.
    has_one_writer = False
    # It numbers its commits, so `version` tells whether it has changed. Else only its file can.
    has_versions = False
    # sqlglot's name for the SQL in which the store runs a view. Empty if DuckDB runs it.
    view_dialect = ""
    # The connector hands the store a view as DuckDB prints it, so it must be valid in both.
    reprints_views = False
    # What the connector says when a connection breaks, if it says so as an internal error. DuckDB
    # would then invalidate the instance, and abort the process when the cursor is closed.
    lost_connection = ""
    # A statement that stops this process's queries on a server, which an interrupt does not reach.
    cancel = ""
    # Variables to set during a run, by which `cancel` knows those queries.
    environment: dict[str, str] = {}

    @cached_property
    def writer(self) -> "type[Writer]":
        """Builds managed models."""
        return cast("type[Writer]", self._part("Writer"))

    def name_fault(self, name: str) -> NameFault | None:
        """Why the store would not keep the name of a schema, a table or a column as it is."""
        return None

    def find(self, link: Link, table: Table) -> Found:
        """The name as the store spells it, and what it holds under that name."""
        found = link.fetch(
            f"SELECT 'table' FROM duckdb_tables() WHERE {where_named(table)} UNION ALL "
            f"SELECT 'view' FROM duckdb_views() WHERE {where_named(table, 'view_name')}"
        )
        return table, found[0][0] if found else None

    def drop_view(self, view: Table) -> str:
        """DuckDB's statement that drops it, where that is not DROP VIEW."""
        return ""

    def version(self, link: Link, database: str) -> object:
        """For a store that `has_versions`: a value that is the same only if its content is."""
        raise NotImplementedError

    def has_lost_files(self, link: Link, table: Table) -> bool:
        """For a store that `has_versions`: whether rows are gone with no new version."""
        raise NotImplementedError

    def definitions(self, link: Link, database: str, name: str = "") -> Definitions:
        """Of all its tables and views, or of those with this name."""
        return read_definitions(link, database, name)

    def macros_and_types(self, link: Link, database: str) -> tuple[dict[str, str], dict[str, str]]:
        """The definitions that the store holds, by their names in lower case."""
        return read_macros(link, database), read_types(link, database)

    def stored_rows(self, table: Table, columns: list[Column]) -> tuple[str, list[Column]]:
        """What to put after FROM so that values differ if the stored ones do, and its columns."""
        return table.sql, columns

    def has_rows(self, link: Link, table: Table) -> bool:
        return bool(
            self.ask(
                link, table.database, f"SELECT 1 AS one FROM {self.native_name(table)} LIMIT 1"
            )
        )

    def ask(self, link: Link, database: str, sql: str) -> list[tuple[Any, ...]]:
        """The rows of a query in the store's own SQL."""
        return link.fetch(f"FROM {self.query(database, sql)}")

    @cached_property
    def values(self) -> Values:
        return self._part("Values")(self) if "Values" in self.parts else Values(self)

    @cached_property
    def imitation(self) -> Imitation:
        return self._part("Imitation")(self) if "Imitation" in self.parts else Imitation(self)

    @cached_property
    def rows(self) -> Rows | None:
        """`None` where DuckDB's own UPDATE and DELETE touch exactly their rows."""
        return self._part("Rows")(self) if "Rows" in self.parts else None

    def quote(self, name: str) -> str:
        """An identifier, in the SQL that `execute` runs."""
        return quote_identifier(name)

    def name(self, table: Table) -> str:
        """A table's name, in the SQL that `execute` runs."""
        return table.sql

    def native_name(self, table: Table) -> str:
        """A table's name, in the SQL that `query` runs."""
        return self.name(table)

    def execute(self, link: Link, database: str, sql: str) -> None:
        """Have a server run its own SQL. A store that is no server takes DuckDB's."""
        link.fetch(sql)

    def query(self, database: str, sql: str) -> str:
        """What to put after FROM, to have the store itself run a query."""
        return f"({sql})"

    def columns(self, link: Link, table: Table) -> list[Column]:
        declared = self.declared_types(link, table)
        seen = describe(link, table.sql)
        return [each._replace(declared=declared.get(each.name, each.type)) for each in seen]

    def declared_types(self, link: Link, table: Table) -> dict[str, str]:
        """The store's own type for each column, where DuckDB's may differ."""
        return {}

    def refresh(self, link: Link) -> None:
        """Make DuckDB forget the tables that it has seen, after the store has changed them."""

    def _part(self, name: str) -> Any:
        """`MySQLRows` of `mysql/rows.py` for "Rows". It is imported late: a compile needs few."""
        module = import_module(f"{type(self).__module__}.{name.lower()}")
        return getattr(module, type(self).__name__ + name)
