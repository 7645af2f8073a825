"""One locked DuckDB in memory, with a database for each store and a table for each file."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

import duckdb

from etlx_exec.engine import optimizers
from etlx_plan.datasets import FILE_STORE
from etlx_plan.filling import quote_identifier, quote_name
from etlxc.binding.watchdog import Watchdog
from etlxc.ir.effects import AnalysedStep
from etlxc.passes.analyse.session import TEMP
from etlxc.sql import holes
from etlxc.sql.parsing import locked_duckdb
from etlxc.sql.relations import Relation

Cursor = duckdb.DuckDBPyConnection
# Maps each column's name to its DuckDB type.
Columns = Mapping[str, str]

# The settings that change what SQL means. No other can be set.
SETTINGS = (
    *("timezone", "calendar", "integer_division", "ieee_floating_point_ops"),
    *("default_order", "default_null_order", "default_collation", "order_by_non_integer_literal"),
    *("old_implicit_casting", "scalar_subquery_error_on_multiple_rows"),
)
_UTC = "SET GLOBAL TimeZone = 'UTC'"
# What `PRAGMA disable_optimizer` changes. Before DuckDB 2 it is no setting.
_OPTIMISER = () if duckdb.__version__.startswith("1.") else ("enable_optimizer",)
_SETUP = (
    _UTC,
    optimizers.disabling(),
    "SET memory_limit = '2GB'",
    f"SET allowed_configs = {[*SETTINGS, 'errors_as_json', *_OPTIMISER]}",
)


class ScratchDatabase:
    """Holds the stand-ins. A store's database is renamed to the current step's alias for it."""

    def __init__(self) -> None:
        self._connection = locked_duckdb(*_SETUP)
        self._connection.execute("ATTACH ':memory:' AS etlx_home; USE etlx_home")
        self._databases: dict[str, str] = {}
        # For each store that now has a step's alias, the name to give it back afterwards.
        self._own_names: dict[str, str] = {}
        self._schemas: set[tuple[str, str]] = set()
        # Connections that a step left as it found them, by the SQL that set them up.
        self._idle: dict[str, Cursor] = {}
        self._watchdog = Watchdog()

    def close(self) -> None:
        self._watchdog.close()
        self._connection.close()

    def cursor(self) -> Cursor:
        return self._connection.cursor()

    def clear(self) -> None:
        self._databases, self._own_names, self._schemas = {}, {}, set()
        self._reset_instance()

    def name(self, relation: Relation) -> str:
        """The full name of a relation's stand-in. This creates its schema, but not the table."""
        if relation.local:
            return quote_name(relation.store, relation.schema, relation.name)
        schema = self._schema(relation.store, relation.schema or "main")
        return f"{schema}.{quote_identifier(relation.name)}"

    def create(self, cursor: Cursor, relation: Relation, columns: Columns) -> None:
        listed = ", ".join(f"{quote_identifier(name)} {kind}" for name, kind in columns.items())
        temporary = "TEMP" if relation.store == TEMP else ""
        cursor.execute(f"CREATE OR REPLACE {temporary} TABLE {self.name(relation)} ({listed})")

    @contextmanager
    def step(
        self, step: AnalysedStep, seconds: float, setup: str = "", *, leaves_no_trace: bool = False
    ) -> Iterator[Cursor]:
        """A connection that is as good as new, has the step's stores, and has a time limit.

        If the step `leaves_no_trace` on the connection, a later one with the same `setup` gets it.
        """
        spare = self._give_aliases(step)
        for effects in step.statements():
            if effects.schema:
                store, _, schema = effects.schema.rpartition("#")
                self._schema(store, schema)
        if step.connection and step.connection.store:
            setup += (
                f";USE {self._schema(step.connection.store.id, step.connection.default_schema)}"
            )
        try:
            cursor = self._idle.pop(setup, None) or self._set_up(setup)
            with ExitStack() as closing, self._watchdog.limit(cursor, seconds):
                closing.enter_context(cursor)
                yield cursor
                if leaves_no_trace:
                    self._idle[setup] = cursor
                    closing.pop_all()
        finally:
            if spare or any(effects.private for effects in step.statements()):
                self._reset_instance()

    def _set_up(self, setup: str) -> Cursor:
        cursor = self.cursor()
        cursor.execute(setup)
        return cursor

    def _give_aliases(self, step: AnalysedStep) -> set[str]:
        """Rename the databases. A store's second alias gets an empty one, and is returned."""
        wanted: dict[str, str] = {}
        aliases: dict[str, str] = {}
        for attachment in step.attachments():
            alias = holes.display(attachment.alias)
            if attachment.store and attachment.key not in (*aliases, "memory", TEMP, "system"):
                aliases[attachment.key] = alias
                wanted.setdefault(attachment.store.id, alias)
        for store in [s for s in self._own_names if self._databases[s] != wanted.get(s)]:
            self._rename(store, self._own_names.pop(store))
        for store in wanted.keys() - self._own_names.keys():
            own_name = self._database(store)
            self._rename(store, wanted[store])
            self._own_names[store] = own_name
        spare = set(aliases.values()) - set(wanted.values())
        for alias in spare:
            self._connection.execute(f"ATTACH ':memory:' AS {quote_identifier(alias)}")
        return spare

    def _database(self, store: str) -> str:
        if store not in self._databases:
            name = "etlx_files" if store == FILE_STORE else f"etlx_store_{len(self._databases)}"
            self._connection.execute(f"ATTACH ':memory:' AS {name}")
            self._databases[store] = name
        return self._databases[store]

    def _schema(self, store: str, schema: str) -> str:
        name = quote_name(self._database(store), schema)
        if (store, schema) not in self._schemas:
            self._connection.execute(f"CREATE SCHEMA IF NOT EXISTS {name}")
            self._schemas.add((store, schema))
        return name

    def _rename(self, store: str, name: str) -> None:
        old, new = map(quote_identifier, (self._databases[store], name))
        self._connection.execute(f"ALTER DATABASE {old} SET ALIAS TO {new}")
        self._databases[store] = name

    def _reset_instance(self) -> None:
        """Detach the databases that a step attached, and reset the settings that it changed."""
        self._idle.clear()
        kept = {"etlx_home", "system", TEMP, *self._databases.values()}
        names = self._connection.execute("SELECT database_name FROM duckdb_databases()").fetchall()
        for name in {name for (name,) in names} - kept:
            self._connection.execute(f"DETACH {quote_identifier(name)}")
        resets = [f"RESET GLOBAL {name}" for name in SETTINGS]
        self._connection.execute("; ".join(["ATTACH ':memory:' AS memory", *resets, _UTC]))


def describe(cursor: Cursor, query: str) -> Columns:
    """Binds a query, or a table's name, and runs nothing."""
    return {row[0]: row[1] for row in cursor.execute(f"DESCRIBE {query}").fetchall()}
