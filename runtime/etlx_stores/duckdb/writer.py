"""Build a model in a DuckDB file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

from etlx_plan.filling import quote_string
from etlx_plan.operations import NEW_ROWS, NEW_ROWS_NAME, PRIMARY_KEY, Form
from etlx_stores import casts
from etlx_stores.arrays import empty_null_arrays
from etlx_stores.duckdb.history import DuckDBVersions
from etlx_stores.link import Column, Table, describe, where_named
from etlx_stores.writing.columns import Change
from etlx_stores.writing.merge import Merge
from etlx_stores.writing.writer import Attachments, Writer

# The name of each table and view, and its kind if it has nothing but columns.
_CATALOG = """\
SELECT schema_name, table_name, CASE
    WHEN comment IS NULL AND index_count = 0
      AND NOT regexp_matches(sql, 'NOT NULL|DEFAULT|CHECK|KEY|UNIQUE|GENERATED')
    THEN 'table'
  END
FROM duckdb_tables() WHERE {here}
UNION ALL
SELECT schema_name, view_name, CASE WHEN comment IS NULL THEN 'view' END
FROM duckdb_views() WHERE {here} AND NOT internal
UNION ALL
SELECT schema_name, table_name, NULL
FROM duckdb_columns() WHERE {here} AND comment IS NOT NULL"""


def _folded(schema: str, name: str) -> bytes:
    """DuckDB ignores the case of ASCII letters alone."""
    return f"{schema}\0{name}".encode().lower()


class DuckDBMerge(Merge):
    """DuckDB has no trigger and no cascade, and refuses to delete a row that has children."""

    updates_rows = False
    versions = DuckDBVersions

    @cached_property
    def stage(self) -> Table:
        fits = all(stored.type == new.type for stored, new in self.change.kept)
        return Table("temp", "main", NEW_ROWS_NAME if fits else "etlx_stage")

    @contextmanager
    def staged(self, indexed: Sequence[Column]) -> Iterator[None]:
        if self.stage.name == NEW_ROWS_NAME:
            self.build.count(self.build.fetch(f"SELECT count(*) FROM {NEW_ROWS}")[0][0])
            yield
        else:
            with super().staged(indexed):
                yield

    def create_stage(self, indexed: Sequence[Column]) -> None:
        like = f"SELECT {self.listed(self.columns)} FROM {self.target} LIMIT 0"
        self.build.fetch(f"CREATE TEMP TABLE {self.stage.sql} AS {like}")

    def delete_where(
        self, condition: str, read: Sequence[Column], spared: Sequence[Column]
    ) -> None:
        self.build.fetch(f"DELETE FROM {self.target} WHERE {condition}", as_is=False)

    def insert_unmatched(self, key: Sequence[Column]) -> None:
        self.insert(f"ANTI JOIN {self.target} ON {self.match(key)}")

    def differs(self, column: Column, stored: str, new: str) -> str:
        exact = ' COLLATE "binary"' if column.type == "VARCHAR" else ""
        if "INTERVAL" in column.type:  # DuckDB calls a month equal to 30 days
            exact = "::VARCHAR"
        return super().differs(column, stored + exact, new + exact)


class DuckDBWriter(Writer):
    merge = DuckDBMerge
    spools = False
    # By column; the table's own is under "".
    _comments: dict[str, str] = {}

    def perform(self) -> None:
        """Most models only replace a table that has nothing attached: that is one statement."""
        write, form = self.write, self.write.full
        if write.incremental or form.before or not self.is_bare():
            super().perform()
        elif write.empty_arrays:
            with self.build.transaction():
                self.run_query(form)
                self.finish(form)
        else:
            self.build.commit((form.query, *form.after, *self.checks))

    def run_query(self, form: Form) -> None:
        self.build.run([form.query])
        if self.write.empty_arrays:
            empty_null_arrays(self.build, self.table.sql)

    def find(self) -> None:
        listed = self.listed()
        if self._key not in listed:
            self.stored = None
            listed[self._key] = None  # it is about to be created
        elif listed[self._key] == "table":
            self.stored = "table"
        else:
            super().find()

    def is_bare(self) -> bool:
        """Whether there is nothing under the model's name that CREATE OR REPLACE would lose."""
        return self.listed().setdefault(self._key, self.write.relation) == self.write.relation

    def listed(self) -> dict[bytes, str | None]:
        """The catalog is listed once for all models, since that takes longer with each table."""
        notes = self.build.notes(self.table.name)
        if "catalog" not in notes:
            here = f"lower(database_name) = lower({quote_string(self.table.database)})"
            rows = self.build.fetch(_CATALOG.format(here=here))
            rows.sort(key=lambda row: row[2] is None)  # so that those have the last word
            notes["catalog"] = {_folded(schema, name): kind for schema, name, kind in rows}
        catalog: dict[bytes, str | None] = notes["catalog"]
        return catalog

    @property
    def _key(self) -> bytes:
        return _folded(self.table.schema, self.table.name)

    def replace_table(self, form: Form) -> None:
        window = self.write.window
        if self.write.history or (window and window.bounds_full):  # these need `NEW_ROWS`
            super().replace_table(form)
            return
        attached = self.attachments()
        if self.stored == "table" and attached.fixed:
            self.refill(self.compute(form), attached)
            return
        self.replace(form, attached)
        if self.write.key_check:
            self.build.run([self.write.key_check])

    def schema_change(self, new: list[Column]) -> Change:
        change = super().schema_change(new)
        for stored, wanted in change.kept:
            sizes = [casts.decimal_size(each.type) or (0, 0) for each in (stored, wanted)]
            if casts.is_widest_decimal(stored.type) and sizes[0] < sizes[1]:
                self.alter(self.table, f"ALTER COLUMN {stored.quoted} TYPE {wanted.type}")
        return change

    def replace_view(self, form: Form) -> None:
        self.replace(form, self.attachments())

    def replace(self, form: Form, attached: Attachments) -> None:
        if self.stored != self.write.relation:
            self.drop(attached)
        self.run_query(form)
        self.restore(attached)

    def attachments(self) -> Attachments:
        if not self.stored:
            return Attachments()
        named = where_named(self.table)
        indexes = self.build.fetch(f"SELECT index_name, sql FROM duckdb_indexes() WHERE {named}")
        restore = [sql for name, sql in indexes if not self.is_remade(f"INDEX {name}")]
        fixed = "an index" if restore and self.write.relation == "view" else self.fixed_attachment()
        for name, _ in indexes if fixed else ():
            if self.is_remade(f"INDEX {name}"):
                self.execute(f"DROP INDEX {self.table._replace(name=name).sql}")
        comments = self.build.fetch(
            f"SELECT '', comment FROM duckdb_{self.stored}s()"
            f" WHERE {where_named(self.table, f'{self.stored}_name')}"
            f" UNION ALL SELECT lower(column_name), comment FROM duckdb_columns() WHERE {named}"
        )
        self._comments = {name: text for name, text in comments if text is not None}
        return Attachments(tuple(restore), fixed)

    def restore(self, attached: Attachments) -> None:
        """A column's comment stays as long as the column does."""
        if self._comments:
            table = self.table.sql
            subjects = {"": f"{self.write.relation.upper()} {table}"} | {
                column.name.lower(): f"COLUMN {table}.{column.quoted}"
                for column in describe(self.build, table)
            }
            for name, text in self._comments.items():
                if name in subjects:
                    self.execute(f"COMMENT ON {subjects[name]} IS {quote_string(text)}")
        super().restore(attached)

    def fixed_attachment(self) -> str:
        constraints = self.build.fetch(
            "SELECT constraint_type, constraint_column_names FROM duckdb_constraints()"
            f" WHERE {where_named(self.table)}"
        )
        if PRIMARY_KEY in self.write.remade:
            # A primary key brings NOT NULL with it.
            key = {name for kind, names in constraints if kind == PRIMARY_KEY for name in names}
            own = (PRIMARY_KEY, "NOT NULL")
            constraints = [
                (kind, names)
                for kind, names in constraints
                if kind not in own or not key >= {*names}
            ]
        if constraints:
            return f"a {constraints[0][0]} constraint"
        others = [name for name in self.filled_columns() if not self.is_remade(f"COLUMN {name}")]
        return "a column's default" if others else ""

    def filled_columns(self) -> set[str]:
        described = self.build.fetch(f"DESCRIBE {self.table.sql}")
        return {name for name, _, _, _, default, _ in described if default not in (None, "NULL")}
