"""Run a model's query once, and keep its rows as the view `NEW_ROWS` to be read more often."""

from collections.abc import Sequence

from etlx_plan.filling import quote_string
from etlx_plan.operations import NEW_ROWS, NEW_ROWS_NAME
from etlx_plan.statement import Sql
from etlx_stores.arrays import emptied
from etlx_stores.link import Column, describe
from etlx_stores.writing.build import Build
from etlx_stores.writing.columns import family

_HELD = "etlx_rows"
# The kinds of value that come back from a Parquet file as they went in.
_SPOOLED = {
    "integer",
    "fraction",
    "timestamp",
    "BOOLEAN",
    "VARCHAR",
    "BLOB",
    "DATE",
    "TIME",
    "UUID",
}
# Parquet would hold these as doubles.
_AS_TEXT = ("HUGEINT", "UHUGEINT")


class NewRows:
    """A TEMP table fills memory up to DuckDB's limit, so with `spool` the rows go to a file."""

    def __init__(
        self,
        build: Build,
        query: Sql,
        *,
        spool: bool,
        with_rows: bool = True,
        in_order: bool = True,
    ) -> None:
        """Rows that are kept `in_order` take memory as they wait for their turn."""
        self._build = build
        self._in_order = in_order
        self._source = f"temp.{_HELD}"
        create = f"CREATE OR REPLACE TEMP TABLE {_HELD} AS"
        file = build.spool_file(query) if spool else ""
        if file or not with_rows:
            build.run_as(f"{create} FROM (", query, ") LIMIT 0")
        if with_rows and not (file and self._spool(query, file)):
            build.run_as(create, query)
        self._changes = {"EXCLUDE": "", "REPLACE": ""}
        self._define()

    def empty_null_arrays(self) -> None:
        if values := emptied(self._build, self.columns):
            replaced = ", ".join(f"{value} AS {name}" for name, value in values.items())
            self._source = f"(SELECT * REPLACE ({replaced}) FROM {self._source})"
            self._define()

    def leave_out(self, unwanted: Sequence[Column]) -> None:
        self._changes["EXCLUDE"] = ", ".join(column.quoted for column in unwanted)
        self._define()

    def set(self, column: str, value: str) -> None:
        """Give one column this value in every row."""
        self._changes["REPLACE"] = f"{value} AS {column}"
        self._define()

    def _define(self) -> None:
        changes = " ".join(f"{word} ({what})" for word, what in self._changes.items() if what)
        self._build.fetch(
            f"CREATE OR REPLACE TEMP VIEW {NEW_ROWS_NAME} AS SELECT * {changes} FROM {self._source}"
        )
        self.columns = describe(self._build, NEW_ROWS)

    def _spool(self, query: Sql, file: str) -> bool:
        columns = describe(self._build, f"temp.{_HELD}")
        if any(family(column.type) not in _SPOOLED for column in columns):
            return False
        places = ", ".join(f"c{n}" for n in range(len(columns)))
        written = ", ".join(
            f"c{n}::VARCHAR AS c{n}" if column.type in _AS_TEXT else f"c{n}"
            for n, column in enumerate(columns)
        )
        path = quote_string(file)
        options = "FORMAT parquet, COMPRESSION uncompressed"
        options += "" if self._in_order else ", PRESERVE_ORDER false"
        tail = f") AS etlx_query({places})) TO {path} ({options})"
        self._build.run_as(f"COPY (SELECT {written} FROM (", query, tail)
        read = ", ".join(f"c{n}::{each.type} AS {each.quoted}" for n, each in enumerate(columns))
        self._source = f"(SELECT {read} FROM read_parquet({path}, hive_partitioning = false))"
        return True
