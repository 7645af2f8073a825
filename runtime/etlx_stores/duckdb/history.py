"""Continue a snapshot with one large join, which finds the few rows that have changed."""

from etlx_plan.operations import VALID_FROM, VALID_TO
from etlx_stores.link import Table
from etlx_stores.writing.build import NEW
from etlx_stores.writing.history import Versions

# The new rows that differ or have no current version, and the vanished keys with no `valid_from`.
_CHANGES = Table("temp", "main", "etlx_changes")


class DuckDBVersions(Versions):
    def apply(self) -> None:
        merge, all_rows = self.merge, self.merge.stage
        self._find_changes()
        if self._may_repeat_a_current_key():
            merge.check_keys(all_rows.sql, self.key)
        merge.stage = _CHANGES
        has_vanished = f"{self.is_current} AND {NEW}.{VALID_FROM} IS NULL"
        end = self.now_or_later(f"{self.stored}.{VALID_FROM}")
        merge.update(self.key, {VALID_TO: end}, has_vanished)
        merge.change_rows(f"DELETE FROM {_CHANGES.sql} WHERE {VALID_FROM} IS NULL")
        merge.check_keys(_CHANGES.sql, self.key)
        self.add_staged(f"{merge.target} SEMI JOIN {merge.source} ON {merge.match(self.key)}")
        merge.stage = all_rows

    def _find_changes(self) -> None:
        merge = self.merge
        values = (
            f"coalesce({NEW}.{each.quoted}, {self.stored}.{each.quoted}) AS {each.quoted}"
            if each in self.key
            else f"{NEW}.{each.quoted}"
            for each in merge.columns
        )
        current = f"SELECT *, true AS etlx_found FROM {merge.target} WHERE {self.is_current}"
        merge.change_rows(
            f"CREATE OR REPLACE TEMP TABLE {_CHANGES.sql} AS SELECT {', '.join(values)}, etlx_found"
            f" FROM ({current}) AS {self.stored}"
            f" FULL JOIN {merge.source} ON {merge.match(self.key)}"
            f" WHERE etlx_found IS NULL OR {NEW}.{VALID_FROM} IS NULL OR {self.differs}"
        )

    def _may_repeat_a_current_key(self) -> bool:
        """If no key is repeated, as many new rows as current versions have found a match."""
        merge = self.merge
        [(rows, versions)] = merge.ask(
            f"SELECT (SELECT count(*) FROM {merge.source}) - count(*) FILTER (etlx_found IS NULL),"
            f" (SELECT count(*) FROM {merge.target} WHERE {self.is_current})"
            f" - count(*) FILTER ({VALID_FROM} IS NULL) FROM {_CHANGES.sql}"
        )
        return bool(rows != versions)
