"""Count the rows of a table whose trigger, rule or conflict clause may skip or remove some."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from etlx_plan.operations import NEW_ROWS
from etlx_stores.link import Refused

if TYPE_CHECKING:
    from etlx_stores.writing.merge import Merge


class Tally:
    """`rows` is what follows FROM in the store's SQL. A table with no such thing is not counted."""

    def __init__(self, merge: "Merge") -> None:
        self._merge = merge

    @cached_property
    def suspects(self) -> list[str]:
        return self._merge.interceptors() if self._merge.writer.stored == "table" else []

    @contextmanager
    def gaining(self, rows: str = "", sign: int = 1) -> Iterator[None]:
        """The block must add as many rows as these, by default the model's new ones."""
        if not self.suspects:
            yield
            return
        merge = self._merge
        count = self._count(rows) if rows else self._count_new()
        expected = self._count(merge.target) + sign * count
        yield
        if (found := self._count(merge.target)) != expected:
            raise self._refusal(f"would have {found} rows instead of {expected}")

    def update(self, values: Mapping[str, str], condition: str, source: str = "") -> None:
        """Run an UPDATE. A trigger is free to skip a row that already has the values."""
        merge = self._merge
        head = f"UPDATE {merge.target} SET {merge.assignments(values)}"
        head += f" FROM {source}" if source else ""
        if not self.suspects:
            merge.change_rows(f"{head} WHERE {condition}")
            return
        stored = merge.store.quote(merge.table.name)
        known = {each.name.lower(): each for each in (*merge.columns, *merge.change.lost)}
        set_to = {known[name.lower()]: value for name, value in values.items()}
        differs = " OR ".join(
            merge.differs(column, merge.listed([column], stored), f"({value})")
            for column, value in set_to.items()
        )
        changing = f"{condition} AND ({differs})"
        with self.gaining(merge.target, sign=0):
            merge.change_rows(f"{head} WHERE {condition} AND NOT ({differs})")
            is_due = f"EXISTS (SELECT 1 FROM {source} WHERE {changing})" if source else changing
            expected = self._count(f"{merge.target} WHERE {is_due}")
            if (changed := merge.count_changes(f"{head} WHERE {changing}")) < expected:
                raise self._refusal(f"would have {changed} rows updated instead of {expected}")

    def _count(self, rows: str) -> int:
        return int(self._merge.ask(f"SELECT count(*) FROM {rows}")[0][0])

    def _count_new(self) -> int:
        return int(self._merge.build.fetch(f"SELECT count(*) FROM {NEW_ROWS}")[0][0])

    def _refusal(self, outcome: str) -> Refused:
        return Refused(
            f"the table {self._merge.table.name} {outcome}, and has {' and '.join(self.suspects)}:"
            " leave the rows that it skips out of the query, or remove that from the table"
        )
