"""Compare two tables in DuckDB: by a key if one is unique in both, and else as multisets."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import duckdb

from etlx_plan.filling import quote_identifier
from etlx_stores import Column, Link, casts
from etlx_stores.link import describe
from etlxc.diff.data.keys import Key
from etlxc.diff.result import Sample, Total

# DuckDB keeps the rest of a comparison on disk.
MEMORY_LIMIT = "1GB"
# The same numbers added in another order differ by less than this, relative to their sum.
_NOISE = {"DOUBLE": 1e-11, "FLOAT": 1e-6}
_LARGE = 200_000


class Pair(NamedTuple):
    """A column that both tables have."""

    old: Column
    new: Column

    @property
    def noise(self) -> float:
        noise = max(_NOISE.get(column.type, 0) for column in self)
        return noise if self.are_numbers else 0

    @property
    def are_numbers(self) -> bool:
        return all(casts.is_number(c.type) and not casts.brackets(c.type) for c in self)

    def value(self, column: Column) -> str:
        """One of the two, in a type in which they can be compared."""
        # To DuckDB, a month equals 30 days.
        is_comparable = self.old.type == self.new.type and "INTERVAL" not in column.type
        if is_comparable or (self.are_numbers and not self.noise):
            # A collation would make 'a' equal 'A'.
            return column.quoted + ' COLLATE "C"' * (column.type == "VARCHAR")
        return f"{column.quoted}::{'DOUBLE' if self.noise else 'VARCHAR'}"

    def differs(self, old: str, new: str) -> str:
        if not self.noise:
            return f"{old} IS DISTINCT FROM {new}"
        is_close = f"abs({old} - {new}) <= {self.noise} * abs({old}) AND isfinite({old})"
        are_whole = (
            f"{old} = round({old}) AND {new} = round({new}) AND abs({old}) < {1e4 / self.noise}"
        )
        noise = f"({is_close} AND NOT ({are_whole})) IS TRUE"
        return f"CASE WHEN {old} IS DISTINCT FROM {new} THEN NOT {noise} ELSE false END"


class Counts(NamedTuple):
    added: int
    removed: int
    changed: int = 0
    # The number of changed rows, for each column that has any.
    columns: dict[str, int] = {}
    key: Key = ()


class Comparison:
    """`old` and `new` are what to put after FROM. `ignored` columns are in lower case."""

    def __init__(self, link: Link, old: str, new: str, ignored: Collection[str] = ()) -> None:
        self._link, self._old, self._new = link, old, new
        before, after = (
            {c.name.lower(): c for c in describe(link, f"FROM {t}")} for t in (old, new)
        )
        self.added_columns = tuple(c.name for name, c in after.items() if name not in before)
        self.removed_columns = tuple(c.name for name, c in before.items() if name not in after)
        common = (name for name in after if name in before and name not in ignored)
        self.pairs = [Pair(before[name], after[name]) for name in common]
        self._ignored = ignored

    @cached_property
    def rows(self) -> tuple[int, int]:
        counts = (f"(SELECT count(*) FROM {table})" for table in (self._old, self._new))
        [(before, after)] = self._link.fetch(f"SELECT {', '.join(counts)}")
        return before, after

    def count(self, candidates: Iterable[Key]) -> Counts:
        for key in candidates:
            # A key may name a column that one side lacks, or has in another type.
            with suppress(
                duckdb.BinderException, duckdb.CatalogException, duckdb.ConversionException
            ):
                if self._may_be_unique(key) and (counts := self._count_by(key)):
                    return counts
        return self._count_as_multisets()

    def totals(self) -> dict[str, Total]:
        """Those that have moved."""
        moved: dict[str, Total] = {}
        for pair in (pair for pair in self.pairs if pair.are_numbers):
            old, new = (f"sum({pair.value(column)})" for column in pair)
            sums = f"(SELECT {old} AS a FROM {self._old}), (SELECT {new} AS b FROM {self._new})"
            shown = "printf('%.14g', {})::DOUBLE::VARCHAR" if pair.noise else "{}::VARCHAR"
            texts = ", ".join(map(shown.format, "ab"))
            query = f"SELECT {texts} FROM {sums} WHERE {pair.differs('a', 'b')}"
            with suppress(duckdb.OutOfRangeException, duckdb.ConversionException):
                for row in self._link.fetch(query):
                    moved[pair.new.name] = Total(*row)
        return moved

    def samples(self, counts: Counts, limit: int) -> list[Sample]:
        """Call it after `count`. Up to `limit` rows of each kind."""
        names = [pair.new.name for pair in self.pairs]
        old, new = (_texts(side, len(names)) for side in "ab")
        if counts.key:
            changed = f"a.here AND b.here AND ({' OR '.join(self._differences())})"
            rows = self._joined(counts.key)
            kinds = {
                "changed": f"SELECT {old}, {new} FROM {rows} WHERE {changed}",
                "removed": f"SELECT {old}, NULL FROM {rows} WHERE b.here IS NULL",
                "added": f"SELECT NULL, {new} FROM {rows} WHERE a.here IS NULL",
            }
        else:
            kinds = {
                "removed": f"SELECT {old}, NULL FROM etlx_removed a",
                "added": f"SELECT NULL, {new} FROM etlx_added b",
            }

        def named(values: list[str | None] | None) -> dict[str, str | None] | None:
            return None if values is None else dict(zip(names, values, strict=True))

        return [
            Sample(named(before), named(after))
            for kind, query in kinds.items()
            if getattr(counts, kind)
            for before, after in self._link.fetch(f"{query} ORDER BY ALL LIMIT {limit:d}")
        ]

    def _may_be_unique(self, key: Key) -> bool:
        """Of a large table it tests a sample, which finds any key that would blow up the join."""
        if any(quote_identifier(name) in map(str.lower, key) for name in self._ignored):
            return False
        sample = " USING SAMPLE 2% (bernoulli, 1)" * (max(self.rows) > _LARGE)
        return not any(
            self._link.fetch(
                f"FROM (SELECT {', '.join(key)} FROM {table}{sample})"
                " SELECT *, count(*) AS etlx_copies GROUP BY ALL HAVING etlx_copies > 1 LIMIT 1"
            )
            for table in (self._old, self._new)
        )

    def _count_by(self, key: Key) -> Counts | None:
        """`None` if some row has two partners."""
        differences = [f"({each}) AS d{n}" for n, each in enumerate(self._differences())]
        flags = [f"d{n}" for n in range(len(differences))]
        conditions = ["is_new", "is_gone", " OR ".join(flags) or "false", *flags]
        conditions[2:] = (f"({each}) AND NOT (is_new OR is_gone)" for each in conditions[2:])
        listed = ", ".join(["a.here IS NULL AS is_new", "b.here IS NULL AS is_gone", *differences])
        counted = ", ".join(f"coalesce(count_if({each}), 0)::BIGINT" for each in conditions)
        [(joined, added, removed, changed, *each)] = self._link.fetch(
            f"SELECT count(*), {counted} FROM (SELECT {listed} FROM {self._joined(key)})"
        )
        columns = {pair.new.name: n for pair, n in zip(self.pairs, each, strict=True) if n}
        is_one_to_one = (joined - added, joined - removed) == self.rows
        return Counts(added, removed, changed, columns, key) if is_one_to_one else None

    def _count_as_multisets(self) -> Counts:
        both = (
            f"SELECT {self._values(0)}, -1 AS sign FROM {self._old}"
            f" UNION ALL SELECT {self._values(1)}, 1 FROM {self._new}"
        )
        self._link.fetch(
            "CREATE OR REPLACE TEMP TABLE etlx_uneven AS SELECT * EXCLUDE (sign),"
            f" sum(sign)::BIGINT AS surplus FROM ({both}) GROUP BY ALL HAVING surplus <> 0"
        )
        for table, copies in (("removed", "-surplus"), ("added", "surplus")):
            self._link.fetch(
                f"CREATE OR REPLACE TEMP TABLE etlx_{table} AS"
                f" SELECT *, unnest(range({copies})) AS copy FROM etlx_uneven"
            )
        exact = [f"c{n}" for n, pair in enumerate(self.pairs) if not pair.noise]
        if floats := [f"c{n}" for n, pair in enumerate(self.pairs) if pair.noise]:
            # Rounding brings most rows that differ by noise together, but not those on its edges.
            self._cancel_noise([*exact, *(f"printf('%.5e', {each})" for each in floats)], floats)
            self._cancel_noise(exact, floats)
        [(added, removed)] = self._link.fetch(
            "SELECT (SELECT count(*) FROM etlx_added), (SELECT count(*) FROM etlx_removed)"
        )
        return Counts(added, removed)

    def _cancel_noise(self, groups: list[str], floats: list[str]) -> None:
        """Pair the rows of each group in order, and drop the pairs that differ by noise alone."""
        group = f"row({', '.join(['here', *groups])})"
        place = f"row_number() OVER (PARTITION BY {group} ORDER BY {', '.join(floats)})"
        old, new = (
            f"(SELECT *, rowid AS id, {group} AS g, {place} AS place FROM etlx_{table})"
            for table in ("removed", "added")
        )
        self._link.fetch(
            f"CREATE OR REPLACE TEMP TABLE etlx_same AS SELECT a.id AS removed, b.id AS added"
            f" FROM {old} a JOIN {new} b ON a.g IS NOT DISTINCT FROM b.g AND a.place = b.place"
            f" WHERE NOT ({' OR '.join(self._differences())})"
        )
        for table in ("removed", "added"):
            self._link.fetch(
                f"DELETE FROM etlx_{table} WHERE rowid IN (SELECT {table} FROM etlx_same)"
            )

    def _values(self, side: int) -> str:
        values = (f"{pair.value(pair[side])} AS c{n}" for n, pair in enumerate(self.pairs))
        return ", ".join(["true AS here", *values])

    def _differences(self) -> list[str]:
        return [pair.differs(f"a.c{n}", f"b.c{n}") for n, pair in enumerate(self.pairs)]

    def _joined(self, key: Key) -> str:
        keys = "".join(f"{part} AS etlx_k{n}, " for n, part in enumerate(key))
        on = " AND ".join(f"a.etlx_k{n} IS NOT DISTINCT FROM b.etlx_k{n}" for n in range(len(key)))
        old, new = (
            f"(SELECT {keys}{self._values(n)} FROM {t})"
            for n, t in enumerate((self._old, self._new))
        )
        return f"{old} a FULL JOIN {new} b ON {on}"


def unstable_columns(link: Link, first: str, second: str, keys: Sequence[Key]) -> set[str]:
    """The columns, in lower case, in which two builds of the same table differ."""
    whole = Comparison(link, first, second)
    counts = whole.count(keys)
    if not (counts.added or counts.removed):
        return {name.lower() for name in counts.columns}
    names = {pair.new.name.lower() for pair in whole.pairs}
    alone = {name: Comparison(link, first, second, names - {name}).count(()) for name in names}
    return {name for name, each in alone.items() if each.added or each.removed} or names


def _texts(side: str, count: int) -> str:
    return f"[{', '.join(f'{side}.c{n}::VARCHAR' for n in range(count))}]"
