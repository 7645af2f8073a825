"""Follow a step's attachments and default database, to tell which table a name means."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from etlxc.sql.attachments import Attachment
from etlxc.sql.names import Name, fold
from etlxc.sql.relations import Relation, table_relation

MEMORY, TEMP = "memory", "temp"
_CATALOG_SCHEMAS = frozenset({"information_schema", "pg_catalog", "system"})
_CATALOG_VIEWS = frozenset(
    [f"duckdb_{name}" for name in ("columns", "constraints", "databases", "indexes", "logs")]
    + [f"duckdb_{name}" for name in ("schemas", "tables", "types", "views")]
    + [f"sqlite_{name}" for name in ("master", "schema", "temp_master", "temp_schema")]
    + [f"pg_{name}" for name in ("attribute", "class", "constraint", "database", "description")]
    + [f"pg_{name}" for name in ("index", "indexes", "namespace", "proc", "sequences", "settings")]
    + ["pg_tables", "pg_type", "pg_views", "pragma_database_list"]
)


class Resolved(NamedTuple):
    relation: Relation
    # The key of its database.
    database: str
    attachment: Attachment | None = None
    # The name is unqualified and means the step's only store, so the plan must add the alias.
    implied: bool = False
    # It is in no attached store, and the step has not created it in memory.
    homeless: bool = False


@dataclass(slots=True)
class Session:
    attached: dict[str, Attachment] = field(default_factory=dict)
    # The database and schema of the last USE.
    using: tuple[str, str] | None = None
    # The databases and schemas that are searched after that one.
    further: tuple[tuple[str, str], ...] = ()
    # The ids of the tables and schemas that the step has made in memory.
    made: set[str] = field(default_factory=set)
    dropped: set[str] = field(default_factory=set)
    # The names of the macros, sequences and types that the step has made in memory.
    local_definitions: set[str] = field(default_factory=set)
    # SQL that we cannot see may have made or attached anything.
    has_opaque_sql: bool = False

    def fork(self) -> "Session":
        return replace(self, attached=dict(self.attached))

    def stores(self) -> list[str]:
        return [each.store.id for each in self.attached.values() if each.store]

    def use(self, *path: Sequence[str]) -> None:
        """Each entry of a search path is a database, a schema, or both."""
        self.using, *further = map(self._database_and_schema, path)
        self.further = (*further, (self.using[0], "")) if further or self.using[1] else ()

    def further_places(self, name: str) -> list[Relation]:
        """Where DuckDB looks for a table that is not in the schema in use."""
        return [self._within(database, schema, name).relation for database, schema in self.further]

    def _database_and_schema(self, parts: Sequence[str]) -> tuple[str, str]:
        first, second = [*parts, ""][:2]
        if second or self._is_database(first):
            return fold(first), second
        return self.using[0] if self.using else MEMORY, first

    def _is_database(self, name: str) -> bool:
        return fold(name) in self.attached or fold(name) in (MEMORY, TEMP)

    def is_catalog_view(self, name: Name) -> bool:
        if name.schema:
            return not _CATALOG_SCHEMAS.isdisjoint((name.database.lower(), name.schema.lower()))
        return name.name.lower() in _CATALOG_VIEWS

    def place_of(self, name: Name, *, temporary: bool = False) -> Resolved:
        """Where a CREATE puts this name."""
        database, schema = self._explicit(name)
        if temporary:
            database = TEMP
        elif not database:
            database, default_schema = self.using or (MEMORY, "")
            schema = schema or default_schema
        return self._within(database, schema, name.name)

    def find(self, name: Name) -> Resolved:
        """What this name means when it is read or changed."""
        database, schema = self._explicit(name)
        if not database and self.made:
            temporary = self._within(TEMP, schema, name.name)
            if temporary.relation.id in self.made:
                return temporary
        found = self.place_of(name)
        if not found.relation.local or found.relation.id in self.made:
            return found
        if not database and self.using is None and len(self.attached) == 1:
            [only] = self.attached
            return self._within(only, schema, name.name)._replace(implied=True)
        return found._replace(homeless=not self.has_opaque_sql)

    def _explicit(self, name: Name) -> tuple[str, str]:
        if name.database:
            return fold(name.database), name.schema
        if name.schema and self._is_database(name.schema):
            return fold(name.schema), ""
        return "", name.schema

    def _within(self, database: str, schema: str, name: str) -> Resolved:
        attachment = self.attached.get(database)
        if attachment is None or attachment.store is None:
            relation = table_relation(database, Name(database, schema or "main", name), local=True)
            return Resolved(relation, database, attachment)
        # DuckDB takes `main` for any store's default schema, such as PostgreSQL's `public`.
        schema = attachment.default_schema if schema.lower() in ("", "main") else schema
        relation = table_relation(attachment.store.id, Name(database, schema, name))
        return Resolved(relation, database, attachment)
