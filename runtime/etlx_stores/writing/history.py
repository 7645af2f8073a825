"""Keep every version of a row, between `valid_from` and `valid_to`.

The new rows are staged in the stored types, and the store compares them with its current versions.
A value that the store spells in its own way, as SQLite does a date, is thus no change.
"""

from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from etlx_plan.filling import quote_string
from etlx_plan.operations import NEW_ROWS, VALID_FROM, VALID_TO
from etlx_stores.link import Refused
from etlx_stores.writing.build import NEW

if TYPE_CHECKING:
    from etlx_stores.writing.merge import Merge
    from etlx_stores.writing.writer import Writer

_BOUNDS = [VALID_FROM, VALID_TO]


def date_new_rows(writer: "Writer", *, has_history: bool) -> str:
    """Give each new row its `valid_from`. Returns the time of this run, as a SQL literal."""
    build, history = writer.build, writer.write.history
    assert history
    if [column.name for column in writer.rows.columns[-2:]] != _BOUNDS:
        raise Refused(f"a snapshot adds `{VALID_FROM}` and `{VALID_TO}`: rename the query's own")
    names = {column.name.lower() for column in writer.rows.columns[:-2]}
    for name in (name for name in history.track if name.lower() not in names):
        raise Refused(f"`track` names `{name}`, which the query does not have")
    now = build.started
    now = now.astimezone(UTC).replace(tzinfo=None) if now.tzinfo else now
    latest = _latest_time(writer) if has_history else None
    if latest and not history.updated_at:
        # The clock was set back, or a run that started later has finished first.
        now = max(now, latest + timedelta(microseconds=1))
    # As DuckDB prints it, since SQLite compares times as text.
    [(text,)] = build.fetch(f"SELECT TIMESTAMP '{now}'::VARCHAR")
    if not history.updated_at:
        writer.rows.set(VALID_FROM, f"TIMESTAMP {quote_string(text)}")
    elif build.fetch(f"SELECT 1 FROM {NEW_ROWS} WHERE {VALID_FROM} IS NULL LIMIT 1"):
        raise Refused(f"`{history.updated_at}` is NULL in a new row, so it cannot date the row")
    return quote_string(text)


def _latest_time(writer: "Writer") -> datetime | None:
    store, build, table = writer.store, writer.build, writer.table
    if not {*_BOUNDS} <= {column.name.lower() for column in store.columns(build, table)}:
        raise Refused(
            f"the table {table.name} has rows, but not the columns `{VALID_FROM}` and "
            f"`{VALID_TO}`: add them, drop the table, or give the snapshot another `table`"
        )
    latest = f"max(coalesce({VALID_TO}, {VALID_FROM})) AS latest"
    query = store.query(table.database, f"SELECT {latest} FROM {store.native_name(table)}")
    found: datetime | None = build.fetch(f"SELECT latest::TIMESTAMP FROM {query}")[0][0]
    return found


class Versions:
    """Closes the versions that have ended, and opens their successors."""

    def __init__(self, merge: "Merge") -> None:
        assert merge.write.history
        self.merge, self._history = merge, merge.write.history
        self.key = merge.plain(merge.write.unique_key)
        # What the statements call the snapshot's table.
        self.stored = merge.store.quote(merge.table.name)
        self.is_current = f"{self.stored}.{VALID_TO} IS NULL"

    def add(self) -> None:
        self._refuse_if_empty()
        with self.merge.staged(self.key):
            self.apply()

    def apply(self) -> None:
        merge = self.merge
        merge.check_keys(merge.store.native_name(merge.stage), self.key)
        is_gone = f"{self.is_current} AND NOT {merge.is_staged(self.key)}"
        merge.tally.update({VALID_TO: self.now_or_later(VALID_FROM)}, is_gone)
        self.add_staged(merge.target)

    def add_staged(self, versions: str) -> None:
        """Give a new version to each staged row that differs from the current one, or has none.

        `versions` is a FROM clause that holds all the stored versions of the staged keys.
        """
        merge = self.merge
        end = self._dated(">", f"{self.stored}.{VALID_FROM}")
        merge.update(self.key, {VALID_TO: end}, f"{self.is_current} AND {self.differs}")
        self._open_successors(versions)
        merge.insert_unmatched(self.key)

    @property
    def differs(self) -> str:
        """The condition that a stored and a staged row differ in a tracked column."""
        merge, history = self.merge, self._history
        tracked = [each for each in merge.columns if each.name.lower() not in _BOUNDS]
        if history.track or history.updated_at:
            tracked = merge.named(history.track or [history.updated_at])
        changes = (
            merge.differs(each, merge.listed([each], self.stored), merge.listed([each], NEW))
            for each in tracked
        )
        return f"({' OR '.join(changes)})"

    def now_or_later(self, bound: str) -> str:
        now = self.merge.writer.now
        return f"CASE WHEN {bound} > {now} THEN {bound} ELSE {now} END"

    def _refuse_if_empty(self) -> None:
        merge = self.merge
        if self._history.allow_empty or merge.build.fetch(f"SELECT 1 FROM {NEW_ROWS} LIMIT 1"):
            return
        if merge.ask(f"SELECT 1 AS one FROM {merge.target} WHERE {self.is_current} LIMIT 1"):
            raise Refused(
                "the query gives no rows, which would close every current version: "
                "if that can be right, set `allow_empty: true`"
            )

    def _open_successors(self, versions: str) -> None:
        """For each staged key that has versions, all of them closed."""
        merge = self.merge
        key = merge.listed(self.key)
        ended = (
            f"SELECT {key}, max({VALID_TO}) AS etlx_end FROM {versions}"
            f" GROUP BY {key} HAVING count({VALID_TO}) = count(*)"
        )
        values = (
            self._dated(">=", "etlx_end")
            if each.name.lower() == VALID_FROM
            else merge.listed([each], NEW)
            for each in merge.columns
        )
        rows = f"({ended}) AS ended JOIN {merge.source} ON {merge.match(self.key, 'ended')}"
        merge.insert_from(", ".join(values), rows)

    def _dated(self, comparison: str, bound: str) -> str:
        """The new row's own time if that follows `bound`, so that versions never overlap."""
        own, otherwise = f"{NEW}.{VALID_FROM}", self.now_or_later(bound)
        return f"CASE WHEN {own} {comparison} {bound} THEN {own} ELSE {otherwise} END"
