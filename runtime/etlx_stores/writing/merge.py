"""Put a model's new rows into a table that exists, with the store's own SQL.

The rows first go to a staging table whose columns have the stored types. Keys are thus compared as
the store sees them, and no row is ever addressed by its position.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple

from etlx_plan.filling import quote_identifier
from etlx_plan.operations import NEW_ROWS, Assert, Key
from etlx_stores.link import Column, Refused, Table, describe
from etlx_stores.writing import columns, expressions, history
from etlx_stores.writing.build import NEW
from etlx_stores.writing.tally import Tally

if TYPE_CHECKING:
    from etlx_stores.writing.writer import Writer


class ForeignKey(NamedTuple):
    """Of another table, which refers to the model's."""

    child: Table
    columns: Sequence[str]
    referenced: Sequence[str]


def foreign_keys(parent: Table, rows: Iterable[tuple[Any, ...]]) -> list[ForeignKey]:
    """A row is a child's schema and name, a constraint, a column, and the column it refers to."""
    keys = []
    for (schema, name, _), group in groupby(rows, lambda row: row[:3]):
        *_, ours, theirs = zip(*group, strict=True)
        keys.append(ForeignKey(Table(parent.database, schema, name), ours, theirs))
    return keys


class Merge:
    # Whether a changed row is updated. Otherwise it is deleted, and inserted again.
    updates_rows = True
    versions: type[history.Versions] = history.Versions

    def __init__(self, writer: "Writer", table: Table) -> None:
        self.writer = writer
        self.store, self.build, self.write = writer.store, writer.build, writer.write
        self.table = table
        self.target = self.store.native_name(table)
        self.change = columns.compare(
            self.store.columns(self.build, table), describe(self.build, NEW_ROWS)
        )
        self.columns = [stored for stored, _ in self.change.kept]
        self.tally = Tally(self)

    def fill(self) -> None:
        """For a table with no rows, or none that a new row replaces."""
        self._append()
        self.check_keys(self.target)

    def replace_all(self) -> None:
        key = self._referenced_key()
        with self._keeping_children():
            if not key:
                self.delete("1 = 1")
                self.fill()
                return
            with self.staged(key):
                self.check_keys(self.store.native_name(self.stage), key)
                self.delete(f"NOT {self.is_staged(key)}")
                self.upsert(key)

    def add(self) -> None:
        """Replace the window's rows and those with a new row's key or partition; add the rest."""
        write = self.write
        unique, partition, window = write.unique_key, write.partition_by, write.window
        if write.history:
            self.versions(self).add()
            return
        if write.replacing or not (unique or partition or window):
            if window:
                expressions.clear_window(self, window, ())
            self.build.run(write.replacing)
            self._append()
            return
        key = self.plain(unique) if unique else self._referenced_key()
        scopes = [each for each in (partition, () if key else unique) if each]
        with self._keeping_children():
            if window:
                expressions.clear_window(self, window, key)
            for scope in scopes:
                if not self.plain(scope):
                    read = self.named([name for each in scope for name in each.columns])
                    self.delete_where(expressions.among_new_rows(self, scope), read, key)
            partitions = self.plain(partition)
            if not (key or partitions):
                self.fill()
                return
            with self.staged(key or partitions):
                self.check_keys(self.store.native_name(self.stage), key)
                if partitions:
                    spared = f" AND NOT {self.is_staged(key)}" if key else ""
                    self.delete(self.is_staged(partitions) + spared)
                if key:
                    self.upsert(key)
                else:
                    self.insert()

    @cached_property
    def stage(self) -> Table:
        raise NotImplementedError

    def create_stage(self, indexed: Sequence[Column]) -> None:
        """An empty table with the stored types of `self.columns`."""
        raise NotImplementedError

    def drop_stage(self) -> None:
        self.writer.execute(f"DROP TABLE {self.store.name(self.stage)}")

    def foreign_keys(self) -> list[ForeignKey]:
        return []

    @contextmanager
    def staged(self, indexed: Sequence[Column]) -> Iterator[None]:
        """The new rows are in `self.stage` during the block."""
        self.create_stage(indexed)
        self._send(self.stage)
        yield
        self.drop_stage()

    def change_rows(self, sql: str) -> None:
        """Run an INSERT, UPDATE or DELETE."""
        self.writer.execute(sql)

    def interceptors(self) -> list[str]:
        """What the table has that may skip or remove rows with no error, as in "the trigger t"."""
        return []

    def count_changes(self, sql: str) -> int:
        """For a store with `interceptors`: run an UPDATE, and count the rows that it changed."""
        raise NotImplementedError

    def null_replacing_columns(self) -> list[str]:
        """The columns in which the store puts a value of its own in place of a NULL."""
        return []

    def ask(self, sql: str) -> list[tuple[Any, ...]]:
        return self.store.ask(self.build, self.table.database, sql)

    def equal(self, column: Column, stored: str, new: str) -> str:
        """A condition under which NULLs match, in a form that the store joins quickly."""
        return f"{stored} IS NOT DISTINCT FROM {new}"

    def differs(self, column: Column, stored: str, new: str) -> str:
        """A condition that two values differ, even where a collation calls them equal."""
        return f"{stored} IS DISTINCT FROM {new}"

    def match(self, key: Sequence[Column], stored: str = "") -> str:
        quote = self.store.quote
        stored = stored or quote(self.table.name)
        return " AND ".join(
            self.equal(each, f"{stored}.{quote(each.name)}", f"{NEW}.{quote(each.name)}")
            for each in key
        )

    def listed(self, chosen: Sequence[Column], table: str = "") -> str:
        prefix = f"{table}." if table else ""
        return ", ".join(prefix + self.store.quote(column.name) for column in chosen)

    @property
    def source(self) -> str:
        return f"{self.store.native_name(self.stage)} AS {NEW}"

    def is_staged(self, key: Sequence[Column]) -> str:
        return f"EXISTS (SELECT 1 FROM {self.source} WHERE {self.match(key)})"

    def delete(self, condition: str) -> None:
        rows = f"{self.target} WHERE {condition}"
        with self.tally.gaining(rows, sign=-1):
            self.change_rows(f"DELETE FROM {rows}")

    def insert(self, rest: str = "") -> None:
        self.insert_from(self.listed(self.columns, NEW), f"{self.source} {rest}")

    def insert_from(self, values: str, rows: str) -> None:
        names = self.listed(self.columns)
        with self.tally.gaining(rows):
            self.change_rows(f"INSERT INTO {self.target} ({names}) SELECT {values} FROM {rows}")

    def upsert(self, key: Sequence[Column]) -> None:
        if not self.updates_rows or self._repeats_stored(key):
            self.reinsert(key)
        else:
            self.update(key, self.new_values())
            self.insert_unmatched(key)

    def reinsert(self, key: Sequence[Column]) -> None:
        self.delete(self.is_staged(key))
        self.insert()

    def update(
        self, key: Sequence[Column], values: Mapping[str, str], condition: str = "1 = 1"
    ) -> None:
        """Set columns, by name, in the rows that have a staged row's key."""
        self.tally.update(values, f"{self.match(key)} AND {condition}", self.source)

    def insert_unmatched(self, key: Sequence[Column]) -> None:
        self.insert(f"WHERE NOT EXISTS (SELECT 1 FROM {self.target} WHERE {self.match(key)})")

    def new_values(self) -> dict[str, str]:
        """A column that the query lacks becomes NULL, unless the store fills it."""
        filled = self.writer.filled_columns() if self.change.lost else set()
        values = {each.name: self.listed([each], NEW) for each in self.columns}
        return values | {each.name: "NULL" for each in self.change.lost if each.name not in filled}

    def assignments(self, values: Mapping[str, str], prefix: str = "") -> str:
        quote = self.store.quote
        return ", ".join(f"{prefix}{quote(name)} = {value}" for name, value in values.items())

    def delete_where(
        self, condition: str, read: Sequence[Column], spared: Sequence[Column]
    ) -> None:
        """Delete by a condition in DuckDB's SQL, which reads the columns `read`.

        A row may stay if it has a new row's `spared` columns, since it is about to be updated.
        """
        expressions.delete_matching(self, condition, read, spared)

    def as_computed(self, stored: Column) -> str:
        """A stored column, in the type in which an expression should see it."""
        return stored.quoted

    def _append(self) -> None:
        with self.tally.gaining():
            self._send(self.table)

    def _send(self, table: Table) -> None:
        replacing = self.null_replacing_columns() if self.writer.stored == "table" else []
        for stored, new in self.change.kept:
            nulls = f"SELECT 1 FROM {NEW_ROWS} WHERE {new.quoted} IS NULL LIMIT 1"
            if stored.name in replacing and self.build.fetch(nulls):
                raise Refused(
                    f"{self.store.label} would replace a NULL in the column {stored.name} with a "
                    "value of its own: give every row a value, or leave the column out"
                )
        self.build.count(self.store.values.insert(self.build, NEW_ROWS, table))

    def plain(self, keys: Sequence[Key]) -> list[Column]:
        """The stored columns, if each key is a column's name."""
        if any([key.sql] != [*map(quote_identifier, key.columns)] for key in keys):
            return []
        return self.named([name for key in keys for name in key.columns])

    def named(self, names: Sequence[str]) -> list[Column]:
        known = {column.name.lower(): column for column in self.columns}
        for name in names:
            if name.lower() not in known:
                raise Refused(
                    f"the model names `{name}`, which the query or its table does not have"
                )
        return [known[name] for name in dict.fromkeys(map(str.lower, names))]

    @cached_property
    def _children(self) -> list[ForeignKey]:
        return self.foreign_keys()

    def _referenced_key(self) -> list[Column]:
        """A row that other tables refer to must be updated, and not deleted."""
        known = {column.name.lower() for column in self.columns}
        keys = (each.referenced for each in self._children)
        return self.named(next((key for key in keys if known >= {*map(str.lower, key)}), ()))

    @contextmanager
    def _keeping_children(self) -> Iterator[None]:
        before = [self._count_children(key) for key in self._children]
        yield
        for key, count in zip(self._children, before, strict=True):
            if self._count_children(key) < count:
                raise Refused(
                    f"rows of {key.child.name} refer to rows of {self.table.name} that this build "
                    "would remove: delete those first, or keep the rows in the query"
                )

    def _count_children(self, key: ForeignKey) -> int:
        quote = self.store.quote
        same = " AND ".join(
            f"parent.{quote(theirs)} = child.{quote(ours)}"
            for ours, theirs in zip(key.columns, key.referenced, strict=True)
        )
        child = self.store.native_name(key.child)
        [(count,)] = self.ask(
            f"SELECT count(*) FROM {child} AS child JOIN {self.target} AS parent ON {same}"
        )
        return int(count)

    def _repeats_stored(self, key: Sequence[Column]) -> bool:
        """A table that had no key when it was loaded may hold one twice."""
        stored = self.listed(key, self.store.quote(self.table.name))
        joined = f"{self.target} JOIN {self.source} ON {self.match(key)}"
        return bool(
            self.ask(f"SELECT 1 AS one FROM {joined} GROUP BY {stored} HAVING count(*) > 1 LIMIT 1")
        )

    def check_keys(self, rows: str, merged_by: Sequence[Column] = ()) -> None:
        """The store compares them: keys that differ in the query may be one there, like a and A."""
        unique = self.plain(self.write.unique_key)
        keys = filter(None, {tuple(unique), tuple(merged_by)})
        repeated = next((key for key in keys if self._repeats(rows, key)), None)
        # DuckDB's own check shows the rows, and is the only one that can evaluate an expression.
        if self.write.key_check and (repeated or not unique):
            self.build.run_as(f"FROM {NEW_ROWS}", Assert((self.write.key_check,)))
        if repeated:
            raise Refused(
                f"the new rows repeat a value of the key ({self.listed(repeated)}), "
                f"as {self.store.label} compares it in the stored type"
            )

    def _repeats(self, rows: str, key: Sequence[Column]) -> bool:
        names = self.listed(key)
        # The first branch lends its collations.
        both = f"SELECT {names} FROM {self.target} WHERE 1 = 0 UNION ALL SELECT {names} FROM {rows}"
        grouped = f"({both}) AS k GROUP BY {names} HAVING count(*) > 1"
        return bool(self.ask(f"SELECT 1 AS one FROM {grouped} LIMIT 1"))
