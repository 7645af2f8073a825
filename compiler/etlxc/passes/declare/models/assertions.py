"""Read `assertions`, on a model or a source. Each becomes a query for the rows that break it."""

import csv
import json
from collections.abc import Iterator

from msgspec import Struct

from etlx_plan.assertions import FAILED, AssertionKind
from etlx_plan.operations import VALID_TO
from etlxc.diagnostics import Place
from etlxc.ir.jobs import Script
from etlxc.ir.mentions import Mention
from etlxc.ir.scope import Composed
from etlxc.ir.targets import Reference
from etlxc.passes.declare.item import Item
from etlxc.passes.declare.keys import Entry, Keys
from etlxc.passes.declare.models import statements
from etlxc.passes.declare.models.actions import Assertion
from etlxc.sql import holes

_VALUES_SHOWN = 8
_SESSION_VALUES = (
    *("user", "current_user", "session_user", "current_role", "current_catalog", "current_schema"),
    *("current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"),
)


def read_assertions(item: Item, *, is_snapshot: bool = False) -> tuple[Assertion, ...]:
    """The key holds one mapping or a list of them, each with its own `severity` and `threshold`."""
    found: list[Assertion] = []
    for entry in item.keys.entries("assertions"):
        keys = item.keys.nested(entry)
        # Each closed version of a snapshot was checked while it was current.
        own = list(_Group(item, keys, f"{VALID_TO} IS NULL" if is_snapshot else "").assertions())
        if own:
            warns = keys.choice("severity", ("error", "warn", "warning")) in ("warn", "warning")
            threshold = int(keys.number("threshold", whole=True) or 0)
            found += (each._replace(warns=warns, threshold=threshold) for each in own)
    return tuple(found)


def composed(item: Item, place: Place, *parts: str | Mention) -> Script:
    """SQL about the item's own table. If that is a file, it is read as `ref()` reads it."""
    target = item.target
    own = (Reference(target, True, False, place),) if target and target.file else ()
    return Script((Composed(parts, place, own),), item.scope, place)


def column_names(entries: list[Entry]) -> tuple[str, ...]:
    """`a, b` on one line means what `[a, b]` does."""
    texts = (entry.as_mention().text for entry in entries)
    return tuple(
        name.strip() for text in texts for name in ([text] if "(" in text else text.split(","))
    )


class _Group(Struct, frozen=True):
    item: Item
    keys: Keys
    # A condition for the rows that are checked, if not all are.
    among: str

    def assertions(self) -> Iterator[Assertion]:
        keys = self.keys
        several = (each.entries() for each in keys.entries("unique_keys"))
        yield from map(self._unique, filter(None, (keys.entries("unique_key"), *several)))
        for entry in keys.entries("non_null"):
            for name in column_names([entry]):
                is_null = f"{self._column(name)} IS NULL"
                yield self._each_row("not_null", name, f"{name} is NULL", entry.place, is_null)
        yield from (self._accepted(*pair) for pair in keys.pairs("accepted_values"))
        for column, entry in keys.pairs("relationships"):
            yield from (self._related(column, each) for each in entry.entries())
        yield from map(self._condition, keys.mentions("row_conditions"))

    def _unique(self, entries: list[Entry]) -> Assertion:
        names = column_names(entries)
        query = statements.duplicates(self._table, [*map(self._column, names)], self.among)
        message = f"{FAILED}({', '.join(names)}) is not unique"
        column = names[0] if len(names) == 1 else ""
        key = column if column.isidentifier() and not self.among else ""
        script = composed(self.item, entries[0].place, query)
        return Assertion(script, message, "unique", column, key=key)

    def _accepted(self, column: Mention, entry: Entry) -> Assertion:
        """A value is written as text, which DuckDB reads in the column's type. NULL passes."""
        values = entry.entries() if entry.value is not None else []
        if not values:
            raise entry.wrong("a list of values", "write, for example, `[placed, shipped]`")
        texts = [each.as_mention().text for each in values]
        listed = ", ".join(
            text if isinstance(each.value, bool) else holes.string_literal(text)
            for each, text in zip(values, texts, strict=True)
        )
        shown = ", ".join(texts[:_VALUES_SHOWN]) + (", ..." if len(texts) > _VALUES_SHOWN else "")
        text = f"{column.text} is not one of {shown}"
        condition = f"{self._column(column.text)} NOT IN ({listed})"
        return self._each_row("accepted_values", column.text, text, column, condition)

    def _related(self, column: Mention, entry: Entry) -> Assertion:
        """With NOT IN, one NULL in the other table would hide every orphan."""
        written = entry.as_mention()
        *table, theirs = next(csv.reader([written.text.replace("\n", " ")], delimiter=".")) or [""]
        if len(table) not in (1, 2) or not all((*table, theirs)):
            raise entry.wrong("`table.column`", "write, for example, `customers.id`")
        ours = self._column(column.text)
        parent = Mention(f"${{ref({', '.join(map(json.dumps, table))})}}", entry.place)
        return self._each_row(
            "relationships",
            column.text,
            f"{column.text} is not in {written.text}",
            entry.place,
            f"{ours} IS NOT NULL AND ({ours} IN (",
            f"SELECT etlx_parent.{holes.identifier(theirs)} FROM ",
            parent,
            " AS etlx_parent)) IS NOT TRUE",
        )

    def _condition(self, condition: Mention) -> Assertion:
        text = " ".join(condition.text.split())
        return self._each_row("row_condition", "", text, condition, "NOT (", condition, ")")

    def _each_row(
        self, kind: AssertionKind, column: str, text: str, place: Place, *is_bad: str | Mention
    ) -> Assertion:
        rows = f"FROM {self._table}\nWHERE "
        bad_among = f"{rows}{self.among} AND " if self.among else rows
        if "columns" not in (column or text).lower():
            query = composed(self.item, place, bad_among, *is_bad)
            return Assertion(query, FAILED + text, kind, column, is_per_row=True)
        # `WHERE COLUMNS(*) IS NULL` would find only the rows in which every column is wrong.
        head = f"{rows}{self.among or 'true'} EXCEPT ALL\n{bad_among}("
        query = composed(self.item, place, head, *is_bad, ") IS NOT TRUE")
        return Assertion(query, FAILED + text, kind, column)

    def _column(self, name: str) -> str:
        """Were the column missing, DuckDB would take some names for a value, and the check pass."""
        assert self.item.target
        if name.lower() in (*_SESSION_VALUES, self.item.target.name.lower()):
            return f"COLUMNS([{holes.string_literal(name)}])"
        return statements.key_expression(name)

    @property
    def _table(self) -> str:
        assert self.item.target
        return self.item.target.sql()
