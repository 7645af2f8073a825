"""Run an UPDATE, DELETE or MERGE so that it touches exactly its rows, with exact values.

DuckDB picks the rows and computes their new values, with a query made of the statement's own text.
The store's adapter then changes those rows by their addresses.
"""

from typing import NamedTuple

from etlx_exec.statements.catalog import Connection, Stored
from etlx_exec.statements.modifications import Assignments, Change, Modify
from etlx_exec.statements.reading import Reader, Target
from etlx_exec.statements.value_lists import is_default
from etlx_plan.filling import quote_identifier, quote_name
from etlx_stores.link import Column, Refused, describe
from etlx_stores.rows import Rows
from etlx_stores.sources import ADDRESS
from etlx_stores.values import count, matching

_ORDER = ("error", "delete", "update", "insert")
# Stands in the query until the target has been given its address column.
_NO_ADDRESS = f"NULL AS {ADDRESS}"


class _Picked(NamedTuple):
    verb: str
    table: str
    given: list[Column]
    targets: list[Column]
    rows: int


class Changer:
    def __init__(self, link: Connection, reader: Reader, stored: Stored, modify: Modify) -> None:
        self._link = link
        self._reader = reader
        self._store, self._table = stored
        self._modify = modify
        self._columns = self._store.values.columns(link, self._table)

    def check_values(self) -> None:
        """For a store whose rows DuckDB addresses rightly: fail if a new value would be changed."""
        for change in self._modify.changes:
            if change.verb in ("update", "insert"):
                query, targets = self._query(change)
                given = describe(self._link, query)[1:]
                self._store.values.check(self._link, f"({query})", given, targets)

    def perform(self, rows: Rows) -> int:
        """Returns the number of rows changed."""
        modify = self._modify
        if [change.verb for change in modify.changes if not change.after.strip()] == ["delete"]:
            return rows.clear(self._link, self._table)
        needs_address = any(change.verb in ("update", "delete") for change in modify.changes)
        address = rows.address(self._link, self._table) if needs_address else ""
        # Every clause sees the table as it was, so all rows are picked before any is changed.
        picks = [
            self._pick(each, f"etlx_picked_{n}", address) for n, each in enumerate(modify.changes)
        ]
        if modify.source:
            self._refuse_repeats([each for each in picks if each.verb in ("update", "delete")])
        for verb, picked, given, targets, number in sorted(
            picks, key=lambda x: _ORDER.index(x.verb)
        ):
            if number and verb == "delete":
                rows.delete(self._link, picked, self._table)
            elif number and verb == "update":
                rows.update(self._link, picked, given, self._table, targets)
            elif number:
                self._store.values.send(self._link, picked, given, self._table, targets)
            self._link.fetch(f"DROP TABLE {picked}")
        return sum(each.rows for each in picks)

    def _pick(self, change: Change, name: str, address: str) -> _Picked:
        is_addressed = change.verb in ("update", "delete")
        query, targets = self._query(change, address * is_addressed)
        if is_addressed and self._modify.joins and not self._modify.source:
            query = f"SELECT DISTINCT ON ({ADDRESS}) * FROM ({query})"
        rows = count(self._link, f"CREATE OR REPLACE TEMP TABLE {name} AS {query}")
        given = describe(self._link, f"temp.{name}")[1:]
        return _Picked(change.verb, f"temp.{name}", given, targets, rows)

    def _query(self, change: Change, address: str = "") -> tuple[str, list[Column]]:
        """A query for each row's address and new values, and the columns that those go to."""
        modify, alias = self._modify, quote_identifier(self._modify.alias)
        values = change.assignments.values
        targets: list[Column] = []
        if change.verb in ("update", "insert"):
            values, targets = self._assigned(change.assignments, change.verb)
        listed = [_NO_ADDRESS, *(f"({value}) AS etlx_{n}" for n, value in enumerate(values))]
        head = f"{modify.ctes} SELECT {', '.join(listed)} FROM {change.before}"
        query = f"{head}{quote_name(*modify.table)} AS {alias} {change.after}"
        if not address:
            return self._reader.exact(query), targets
        query = self._reader.exact(query, Target(len(head), address))
        return query.replace(_NO_ADDRESS, f"{alias}.{ADDRESS}", 1), targets

    def _assigned(self, assignments: Assignments, verb: str) -> tuple[list[str], list[Column]]:
        names, values, by_name = assignments
        if not values:
            source = describe(self._link, f"{self._modify.ctes} FROM {self._modify.source}")
            values = [f"#{number}" for number in range(1, len(source) + 1)]
            names = [column.name for column in source] if by_name else []
        targets = matching(names, self._columns) if names else self._columns
        if targets is None or len(targets) != len(values):
            known = ", ".join(column.name for column in self._columns)
            given = ", ".join(names) or f"{len(values)} values"
            raise Refused(f"cannot {verb} {given}: the columns of {self._table.name} are {known}")
        # A column that an insert leaves out gets its default.
        kept = [i for i, value in enumerate(values) if not is_default(value)]
        if verb == "update" and len(kept) < len(values):
            raise Refused(
                f"a column in {self._store.label} cannot be SET to DEFAULT: write the value"
            )
        return [values[i] for i in kept], [targets[i] for i in kept]

    def _refuse_repeats(self, picks: list[_Picked]) -> None:
        addresses = " UNION ALL ".join(f"SELECT {ADDRESS} FROM {each.table}" for each in picks)
        repeated = f"SELECT 1 FROM ({addresses}) GROUP BY {ADDRESS} HAVING count(*) > 1 LIMIT 1"
        if picks and self._link.fetch(repeated):
            raise Refused(
                f"several rows of the MERGE's source match one row of {self._table.name}:"
                " keep one of them, with DISTINCT ON or QUALIFY"
            )
