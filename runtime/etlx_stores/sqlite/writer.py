"""Build a model in a SQLite file."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from etlx_plan.filling import quote_string
from etlx_plan.operations import NEW_ROWS, Assert, Form, Guard
from etlx_stores.link import Column, Table
from etlx_stores.writing import columns
from etlx_stores.writing.merge import ForeignKey, Merge, foreign_keys
from etlx_stores.writing.writer import Attachments, Writer

_FOREIGN_KEYS = """\
SELECT child.name, key.id, key."from", coalesce(
  key."to", (SELECT name FROM pragma_table_info({name}) WHERE pk = key.seq + 1)) AS referenced
FROM sqlite_master AS child, pragma_foreign_key_list(child.name) AS key
WHERE child.type = 'table' AND key."table" = {name} COLLATE NOCASE
  AND child.name <> {name} COLLATE NOCASE
ORDER BY child.name, key.id, key.seq"""

_HAS_CONFLICT_CLAUSE = "type = 'table' AND sql LIKE '%CONFLICT%'"
_INTERCEPTORS = f"""\
SELECT iif(type = 'trigger', 'the trigger ' || name, 'an ON CONFLICT clause') FROM sqlite_master
WHERE tbl_name = {{name}} COLLATE NOCASE AND (type = 'trigger' OR {_HAS_CONFLICT_CLAUSE})"""

# An INTEGER PRIMARY KEY is numbered, and NOT NULL ON CONFLICT REPLACE takes the default.
_NULL_REPLACING = f"""\
SELECT name FROM pragma_table_info({{name}})
WHERE pk AND upper(type) = 'INTEGER' AND (SELECT max(pk) FROM pragma_table_info({{name}})) = 1
  OR "notnull" AND EXISTS (
    SELECT 1 FROM sqlite_master WHERE name = {{name}} COLLATE NOCASE AND {_HAS_CONFLICT_CLAUSE})"""


class SQLiteMerge(Merge):
    @cached_property
    def stage(self) -> Table:
        return self.table._replace(name="etlx_stage")

    def create_stage(self, indexed: Sequence[Column]) -> None:
        # DuckDB takes a column with no type for a BLOB, but it holds whatever it is given.
        wanted = self.store.values.types(self.build, NEW_ROWS)
        like = [
            stored._replace(declared=stored.type if stored.declared else wanted[new.name])
            for stored, new in self.change.kept
        ]
        self.writer.create(self.stage, like)
        if indexed:
            key = self.listed(indexed)
            self.writer.execute(f"CREATE INDEX etlx_stage_key ON {self.stage.sql} ({key})")

    def change_rows(self, sql: str) -> None:
        self.count_changes(sql)

    def count_changes(self, sql: str) -> int:
        """The connector passes on only statements that give rows."""
        query = self.store.query(self.table.database, f"{sql} RETURNING 1")
        return int(self.build.fetch(f"SELECT count(*) FROM {query}")[0][0])

    def interceptors(self) -> list[str]:
        return [what for (what,) in self._about(_INTERCEPTORS)]

    def null_replacing_columns(self) -> list[str]:
        return [name for (name,) in self._about(_NULL_REPLACING)]

    def _about(self, query: str) -> list[tuple[Any, ...]]:
        return self.ask(query.format(name=quote_string(self.table.name)))

    def equal(self, column: Column, stored: str, new: str) -> str:
        return f"{stored} IS {new}"

    def differs(self, column: Column, stored: str, new: str) -> str:
        return f"{stored} IS NOT {new} COLLATE BINARY"

    def insert_unmatched(self, key: Sequence[Column]) -> None:
        """SQLite builds an index for a join, and would scan the table for each NOT EXISTS."""
        stored = f"(SELECT {self.listed(key)}, 1 AS etlx_found FROM {self.target}) AS stored"
        self.insert(f"LEFT JOIN {stored} ON {self.match(key, 'stored')} WHERE etlx_found IS NULL")

    def as_computed(self, stored: Column) -> str:
        """A date is stored as text, and a FLOAT as a DOUBLE."""
        new = dict(self.change.kept)[stored]
        is_text = stored.type == "VARCHAR" and not columns.is_number(new.type)
        if is_text or (stored.type, new.type) == ("DOUBLE", "FLOAT"):
            return f"CAST({stored.quoted} AS {new.type})"
        return stored.quoted

    def foreign_keys(self) -> list[ForeignKey]:
        rows = self._about(_FOREIGN_KEYS)
        return foreign_keys(self.table, [(self.table.schema, *row) for row in rows])


class SQLiteWriter(Writer):
    merge = SQLiteMerge

    def finish(self, form: Form) -> None:
        """Conditions see the query's types: as text, midnight would be later than its own date."""
        if self.write.relation == "view" or not self.write.checks:
            super().finish(form)
            return
        self.build.run(form.after)
        merge = self.merge(self, self.table)
        casts = ", ".join(
            f"{merge.as_computed(stored)} AS {stored.quoted}"
            for stored, new in merge.change.kept
            if stored.type != new.type and merge.as_computed(stored) != stored.quoted
        )
        guards = (self._reading(casts, each) if casts else each for each in self.write.checks)
        self.build.run([Assert(tuple(guards))])

    def _reading(self, casts: str, guard: Guard) -> Guard:
        """The assertion, with the casts on each line that reads the model's table."""
        if not guard.subject or guard.subject.kind not in ("row_condition", "accepted_values"):
            return guard
        table, alias = guard.query.sql[0], self.store.quote(self.table.name)
        parts = (table,) if isinstance(table, str) else table
        typed = (f"FROM (SELECT * REPLACE ({casts}) ", *parts, f") AS {alias}")
        lines = tuple(typed if line == table else line for line in guard.query.sql)
        return replace(guard, query=replace(guard.query, sql=lines))

    def attachments(self) -> Attachments:
        if not self.stored:
            return Attachments()
        name = quote_string(self.table.name)
        entries = self._ask(
            f"SELECT type, name, sql FROM sqlite_master WHERE tbl_name = {name} COLLATE NOCASE"
        )
        fixed = ""
        for kind, name, sql in entries:
            if kind == "index" and self.is_remade(f"INDEX {name}"):
                self.execute(f"DROP INDEX {self.table._replace(name=name).sql}")
            elif kind in ("index", "trigger"):
                fixed = f"the {kind} {name}"
            elif kind == "table" and not self._lists_only_columns(sql):
                fixed = "a constraint or a default"
        return Attachments(fixed=fixed)

    def keeps_type(self, stored: Column, wanted: Column) -> bool:
        """A column holds any value, but would turn numbers into text, or text into numbers."""
        if not stored.declared:
            return True
        if stored.type == "VARCHAR":
            return not columns.is_number(wanted.type)
        return not (columns.is_number(stored.type) and wanted.type == "VARCHAR")

    def filled_columns(self) -> set[str]:
        listing = f"SELECT name FROM pragma_table_xinfo({quote_string(self.table.name)})"
        is_filled = "dflt_value IS NOT NULL OR hidden OR (pk AND upper(type) = 'INTEGER')"
        return {name for (name,) in self._ask(f"{listing} WHERE {is_filled}")}

    def _lists_only_columns(self, create: str) -> bool:
        declared = self.store.declared_types(self.build, self.table)
        listed = ",".join(name + type for name, type in declared.items())
        bare = f"CREATE TABLE {self.table.name}({listed})"
        spelt, plain = (re.sub(r'[\s"`\[\]]', "", each).lower() for each in (create, bare))
        return spelt == plain

    def _ask(self, sql: str) -> list[tuple[Any, ...]]:
        return self.store.ask(self.build, self.table.database, sql)
