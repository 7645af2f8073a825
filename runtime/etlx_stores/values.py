"""Carry values into and out of a store without changing them. The defaults are DuckDB's."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from etlx_plan.filling import quote_string
from etlx_stores import casts
from etlx_stores.link import Column, Link, Refused, Table, describe
from etlx_stores.sources import Filter, Reading, Source

if TYPE_CHECKING:
    from etlx_stores.adapter import Adapter

_LONGEST_VALUE_SHOWN = 60


class Limit(NamedTuple):
    """Values that a column would change."""

    # True of such a value, which it calls `{}`.
    condition: str
    # What the author can do. Here `{}` is the column's name.
    advice: str


class Values:
    """`rows` is always a DuckDB table, a view or a query in brackets."""

    # The store keeps every type as DuckDB does.
    is_duckdb = True
    # A write that reads its own table must take its rows from a TEMP table.
    needs_staging = False
    # Settings that DuckDB needs in order to read and write this store faithfully.
    settings: tuple[str, ...] = ()
    # What DuckDB's query plans call a scan of this store, if a scan can change values.
    scan = ""
    # `T` and `t` can be two tables.
    keeps_case = False
    # The connector's ADD COLUMN passes a DEFAULT on.
    adds_defaults = True

    def __init__(self, store: "Adapter") -> None:
        self.store = store

    # Creating columns

    def storable(self, type: str) -> str:
        """The DuckDB type in which this store keeps values of the given one."""
        return type

    def spelled(self, type: str) -> str:
        """A storable type, in the SQL that `Adapter.execute` runs."""
        return type

    def types(self, link: Link, rows: str) -> dict[str, str]:
        """For each column, the type to create it with, in the SQL that `Adapter.execute` runs."""
        return {each.name: self.spelled(self.storable(each.type)) for each in describe(link, rows)}

    def create(self, link: Link, head: str, rows: str, table: Table, *, replace: bool) -> int:
        """Run `head`, a CREATE TABLE up to its AS, on the rows. Returns their count."""
        given = describe(link, rows)
        types = [self.storable(column.type) for column in given]
        columns = [Column(each.name, type, type) for each, type in zip(given, types, strict=True)]
        return count(link, f"{head} {self.select(rows, given, columns)}")

    # Writing

    def columns(self, link: Link, table: Table) -> list[Column]:
        return self.store.columns(link, table)

    def carrier(self, source: str, target: Column) -> str:
        """The DuckDB type in which a value travels to the column."""
        return target.type

    def limits(self, source: str, target: Column) -> Iterator[Limit]:
        """What the store would change in a value that has reached it intact."""
        return iter(())

    def fitted(self, given: Column, target: Column) -> str:
        """SQL for the value in its carrier type. It raises an error if the value would change."""
        value, carrier = given.quoted, self.carrier(given.type, target)
        loss = casts.loss(value, given.type, carrier)
        limits = [Limit(loss, f"write `{{}}::{carrier}` to accept that")] if loss else []
        limits += (
            Limit(casts.for_any(value, given.type, condition), advice)
            for condition, advice in self.limits(given.type, target)
        )
        converted = casts.convert(value, given.type, carrier)
        if not limits:
            return converted
        cases = (f"WHEN {when} THEN {self._error(value, target, then)}" for when, then in limits)
        return f"CASE {' '.join(cases)} ELSE {converted} END"

    def needs_care(self, given: list[Column], targets: list[Column]) -> bool:
        """False if DuckDB's own INSERT or UPDATE is exact for every value of these types."""
        return any(
            self.carrier(one.type, other) != other.type
            or casts.loss("v", one.type, other.type)
            or any(self.limits(one.type, other))
            for one, other in zip(given, targets, strict=True)
        )

    def select(self, rows: str, given: list[Column], targets: list[Column], *others: str) -> str:
        """A query for the rows, fitted to the targets and named like them."""
        pairs = zip(given, targets, strict=True)
        fitted = (f"{self.fitted(one, other)} AS {other.quoted}" for one, other in pairs)
        return f"SELECT {', '.join((*fitted, *others))} FROM {rows}"

    def check(self, link: Link, rows: str, given: list[Column], targets: list[Column]) -> None:
        """Fail if one of the targets would change a value of the rows."""
        if targets and self.needs_care(given, targets):
            link.fetch(f"SELECT count(COLUMNS(*)) FROM ({self.select(rows, given, targets)})")

    def insert(self, link: Link, rows: str, table: Table) -> int:
        """Add a model's rows by column name and count them. A value that would change fails."""
        given = describe(link, rows)
        targets = matching([column.name for column in given], self.columns(link, table))
        if targets is None:
            raise Refused(f"the rows have a column that {table.name} lacks")
        self._refuse_respelt(link, rows, given, targets)
        return self.send(link, rows, given, table, targets)

    def _refuse_respelt(
        self, link: Link, rows: str, given: list[Column], targets: list[Column]
    ) -> None:
        """A model's column may be a number by accident, as after a first build of bare NULLs."""
        advice = "cast `{}` if it is no text, or else make the stored column a VARCHAR"
        checks = []
        for one, target in zip(given, targets, strict=True):
            carrier = casts.element(self.carrier(one.type, target))
            if when := casts.respelling(one.quoted, one.type, target.type, carrier):
                error = self._error(one.quoted, target, advice)
                checks.append(f"count(CASE WHEN {when} THEN {error} END)")
        if checks:
            link.fetch(f"SELECT {', '.join(checks)} FROM {rows}")

    def send(
        self, link: Link, rows: str, given: list[Column], table: Table, targets: list[Column]
    ) -> int:
        """Add the rows, whose columns go to the targets in order."""
        return count(link, f"INSERT INTO {table.sql} BY NAME {self.select(rows, given, targets)}")

    # Reading

    def tables_named(self, link: Link, database: str, name: str) -> list[Table]:
        """The tables of this name in any schema and any case, as the store spells them."""
        return []

    def refuse_twins(self, table: Table, others: list[Table]) -> None:
        """DuckDB sees only one of two tables whose names differ in case, and may pick either."""
        twins = sorted({each for each in others if each.sql.lower() == table.sql.lower()})
        if twins[1:]:
            names = " and ".join(map(self.store.name, twins))
            raise Refused(
                f"DuckDB ignores case, so it cannot tell the tables {names} apart: rename one"
            )

    def passed_through(self, link: Link, database: str, query: str) -> Source | Reading | None:
        """A query in the store's own SQL: as a source to read exactly, or already so."""
        sql = self.store.query(database, query)
        columns = describe(link, f"FROM {sql}")
        return Source(database, sql, f"({query}\n) AS etlx_query", columns, columns, [])

    def reading(self, link: Link, source: Source) -> Reading | None:
        """`None` if DuckDB's own scan is exact, and no address is asked for."""
        return None

    def _error(self, value: str, target: Column, advice: str) -> str:
        name = target.name if target.name.isidentifier() else target.quoted
        type = f" ({target.declared})" if target.declared else ""
        before = f"the column {name}{type} in {self.store.label} cannot hold the value "
        after = f" exactly: {advice.replace('{}', name)}"
        shown = f"left({value}::VARCHAR, {_LONGEST_VALUE_SHOWN})"
        return f"error(concat({quote_string(before)}, {shown}, {quote_string(after)}))"


def count(link: Link, statement: str) -> int:
    """Run a write, and return how many rows it changed."""
    return sum(int(rows) for (rows,) in link.fetch(statement))


def matching(names: list[str], columns: list[Column]) -> list[Column] | None:
    """The columns with these names, whatever their case. `None` if one is missing or repeated."""
    by_name = {column.name.lower(): column for column in columns}
    found = [by_name[name.lower()] for name in names if name.lower() in by_name]
    return found if len({*found}) == len(names) else None


def where(source: Source, name: Callable[[Column], str]) -> str:
    """A condition that keeps every row that the statement needs."""

    def passes(filters: list[Filter]) -> str:
        return " AND ".join(f"{name(each.column)} {each.test}" for each in filters) or "true"

    return f"({' OR '.join(map(passes, source.filters)) or 'true'})"


def second_limit(digits: int) -> Limit:
    unit = "microsecond" if digits == 6 else "millisecond" if digits >= 3 else "second"
    advice = f"write `date_trunc('{unit}', {{}})`, or give the column more precision"
    return Limit(casts.beyond_second("{}", digits), advice)


def scale_limit(scale: int) -> Limit:
    return Limit(casts.beyond_scale("{}", scale), f"write `round({{}}, {scale})` to accept that")
