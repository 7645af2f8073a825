"""What an environment must know of a store, to stand in for it with a DuckDB file."""

from typing import TYPE_CHECKING, Any

from etlx_stores.link import Link, Table

if TYPE_CHECKING:
    from etlx_stores.adapter import Adapter

# In place of a default's SQL: the store numbers the rows itself.
SERIAL = "serial"
# In place of a default's SQL: the store computes the value in some other way.
COMPUTED = "?"


class Imitation:
    """The defaults suit a store whose views DuckDB runs."""

    # The store's own query for values that tell it from any other, however it is addressed.
    identity = ""
    # The store's own query for the schema, the name and the query of each view that it runs itself.
    view_listing = ""
    # The kinds of thing that DuckDB's catalog lists for it. Empty means all.
    kinds: tuple[str, ...] = ()
    # The schemas in which the store describes itself.
    own_schemas: tuple[str, ...] = ("information_schema", "pg_catalog")

    def __init__(self, store: "Adapter") -> None:
        self.store = store

    def views(self, link: Link, database: str) -> list[tuple[Any, ...]]:
        return self.store.ask(link, database, self.view_listing) if self.view_listing else []

    def defaults(self, link: Link, table: Table) -> dict[str, str]:
        """By column: the SQL of its default, `SERIAL` or `COMPUTED`."""
        described = link.fetch(f"DESCRIBE {table.sql}")
        return {row[0]: row[4] for row in described if row[4] not in (None, "NULL")}

    def before_reading(self, path: str) -> None:
        """Prepare a file, if it is of this kind, for a reader that may create nothing beside it."""
