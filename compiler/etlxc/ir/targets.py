"""Connections, and the tables that `ref()` can name."""

from collections.abc import Callable
from typing import NamedTuple

from etlxc.diagnostics import Place
from etlxc.ir.deferred import DeferredPlace
from etlxc.sql import holes
from etlxc.sql.attachments import Attachment, read_attach
from etlxc.sql.names import Keys, Name, fold, keys_of


class Connection(NamedTuple):
    """The ATTACH statement that a connection stands for, with holes marked."""

    attach: str
    place: Place
    # The engine that it starts with, as in `sqlite3:shop.db`; empty if it is written as an ATTACH.
    driver: str = ""


class ActionName(NamedTuple):
    """A name in Dataform's terms. `database` is the Google project, if there is one."""

    # As `ref()` knows it.
    written: Name
    # With the project's suffixes and prefix.
    final: Name
    is_in_bigquery: bool = False
    # The action's own name, which `table` may set apart from its table's.
    title: str = ""


class Target(NamedTuple):
    """Names and paths have their holes marked."""

    name: str
    place: Place
    schema: str = ""
    connection: Connection | None = None
    # For an outside file, in place of a table.
    file: str = ""
    # The node that builds it, if one does.
    node: str = ""
    # Another name that it answers to.
    title: str = ""
    # A hand-written step's table yields to a model or source of the same name.
    is_hand_written: bool = False
    # For a described file: the query that reads it with its types, if it has any.
    typed: str = ""
    # If it is set, `ref()` knows it by no other name.
    action: ActionName | None = None

    @property
    def attachment(self) -> Attachment | None:
        return read_attach(self.connection.attach) if self.connection else None

    @property
    def stored_schema(self) -> str:
        attachment = self.attachment
        return self.schema or (attachment.adapter.default_schema if attachment else "")

    def parts(self, *, foreign: bool = False) -> list[str]:
        """Within its own store the database is left out, so a view survives another alias."""
        attachment, schema = self.attachment, self.stored_schema
        needs_alias = attachment and (foreign or fold(schema) == attachment.key)
        alias = attachment.alias if attachment and needs_alias else ""
        return [part for part in (alias, schema, self.name) if part]

    def sql(self, *, foreign: bool = False) -> str:
        if self.file:
            return holes.string_literal(self.file)
        return ".".join(map(holes.identifier, self.parts(foreign=foreign)))

    def without_places(self) -> "PlainTarget":
        connection = self.connection and (self.connection.attach, self.connection.driver)
        return PlainTarget(self.name, self.schema, connection, *self[4:])

    def keys(self) -> Keys:
        """The names that `ref()` finds it by."""
        if self.action:
            own, title = self.action.written, self.action.title
        else:
            database = attachment.alias if (attachment := self.attachment) else "memory"
            own, title = Name(database, self.stored_schema, self.name), self.title
        names = (Name(own.database, own.schema, n) for n in (title, own.name) if n)
        return {key: rank for name in names for key, rank in keys_of(name).items()}


class PlainTarget(NamedTuple):
    """A `Target` as a record holds it."""

    name: str
    schema: str
    # Its `attach` and its `driver`.
    connection: tuple[str, str] | None
    file: str
    node: str
    title: str
    is_hand_written: bool
    typed: str
    action: ActionName | None

    def with_places(self, find: Callable[[], Target]) -> Target:
        """`find` gives the real target, and is called only for a diagnostic."""
        connection = None
        if self.connection:
            place = DeferredPlace(lambda: (find().connection or find()).place)
            connection = Connection(self.connection[0], place, self.connection[1])
        place = DeferredPlace(lambda: find().place)
        return Target(self.name, place, self.schema, connection, *self[3:])


class Need(NamedTuple):
    """What ordering needs to know of a `Reference`."""

    # The node that builds the table, if one does.
    node: str
    spelling: str
    # The table's name from any store.
    table: str
    with_assertions: bool | None


class Reference(NamedTuple):
    """One call of `ref()` or `resolve()`, or an entry of `dependencies`."""

    target: Target
    depends: bool
    # It is in another store than the caller's own.
    is_foreign: bool
    place: Place
    # Whether the caller also waits for the target's assertions. `None` leaves it to the job.
    with_assertions: bool | None = None

    @property
    def spelling(self) -> str:
        """As `Read.spelling` has it."""
        return self.target.file or fold(".".join(self.target.parts(foreign=self.is_foreign)))

    def as_need(self) -> Need:
        target = self.target
        return Need(target.node, self.spelling, target.sql(foreign=True), self.with_assertions)
