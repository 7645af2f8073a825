"""Write values to SQLite exactly, and numbers as numbers."""

import re
from collections.abc import Iterator

from etlx_plan.filling import quote_string
from etlx_stores import casts
from etlx_stores.link import Column, Link, Table
from etlx_stores.sources import Reading, Source
from etlx_stores.sqlite import reading
from etlx_stores.values import Limit, Values

_NAN = Limit("isnan(TRY_CAST({} AS DOUBLE))", "write `nullif({}, 'NaN')`, or store it as text")
_UNTYPED = Limit("{} IS NOT NULL", "it has no type, so declare it as TEXT, INTEGER or REAL")
# Under any other declared type, such as STRING or UUID, SQLite stores '007' as 7.
_HAS_TEXT_AFFINITY = re.compile("(?i)CHAR|CLOB|TEXT")
_READ_AS_NUMBER = Limit(
    r"regexp_full_match({}, '\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*')"
    " AND {} IS DISTINCT FROM TRY_CAST({} AS BIGINT)::VARCHAR",
    "SQLite would turn it into a number, so declare the column as TEXT",
)


class SQLiteValues(Values):
    is_duckdb = False
    needs_staging = True
    # Otherwise a statement that reads and writes one file hangs, and cannot be interrupted.
    settings = ("sqlite_disable_multithreaded_scans = true",)
    scan = "SQLITE_SCAN"
    adds_defaults = False

    def storable(self, type: str) -> str:
        """Left to itself, DuckDB stores decimals and sums of integers as text."""
        if casts.brackets(type):
            return "VARCHAR"
        if type in casts.FLOATS or ((size := casts.decimal_size(type)) and size[1]):
            return "DOUBLE"
        if casts.is_exact_number(type) or type in ("BOOLEAN", '"NULL"'):
            return "BIGINT"
        return "BLOB" if type == "BLOB" else "VARCHAR"

    def limits(self, source: str, target: Column) -> Iterator[Limit]:
        if target.type == "DOUBLE" and not casts.is_exact_number(source):
            yield _NAN  # SQLite stores it as NULL
        if not target.declared and source != "BLOB":
            yield _UNTYPED
        elif target.type == source == "VARCHAR" and not _HAS_TEXT_AFFINITY.search(target.declared):
            yield _READ_AS_NUMBER

    def tables_named(self, link: Link, database: str, name: str) -> list[Table]:
        listing = (
            "SELECT name FROM sqlite_master"
            f" WHERE type = 'table' AND name = {quote_string(name)} COLLATE NOCASE"
        )
        return [
            Table(database, "main", found) for (found,) in self.store.ask(link, database, listing)
        ]

    def passed_through(self, link: Link, database: str, query: str) -> Reading:
        return reading.with_all_digits(self, link, database, query)

    def reading(self, link: Link, source: Source) -> Reading | None:
        return reading.exactly(self, link, source)
