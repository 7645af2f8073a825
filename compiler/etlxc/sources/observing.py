"""Ask each source for its columns and types, read-only."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import duckdb
import msgspec

from etlx_exec.errors import CheckFailed, SqlError, StepError
from etlx_plan.statement import Sql
from etlxc.binding.types import family_of
from etlxc.query.connection import Connection, Where, connect
from etlxc.query.request import QueryError
from etlxc.sources.outside import Columns, Outside
from etlxc.sql import holes
from etlxc.sql.names import fold_case
from etlxc.sql.typed_files import EMPTY_FILE_COLUMNS, TypedFile, form_of
from etlxc.sql.typed_values import is_duckdb_type


class Observed(NamedTuple):
    source: Outside
    # What its item should say. A name or a type that is still right keeps the author's spelling.
    columns: Columns
    # Why it could not be read, or why its values do not fit those types.
    problem: str = ""


def observe(sources: Sequence[Outside], where: Where) -> list[Observed]:
    """Sources that are reached in the same way share a connection. One failure stops no other."""
    groups = defaultdict(list)
    for source in sources:
        groups[msgspec.json.encode((source.query.setup, source.query.date))].append(source)
    found = {}
    for group in groups.values():
        try:
            with connect(group[0].query, where, [each.query.sql for each in group]) as connection:
                for source in group:
                    found[source.dataset] = _Observer(connection, source).observe()
        except QueryError as error:
            if error.is_interruption:
                raise
            found |= {each.dataset: Observed(each, each.columns, str(error)) for each in group}
    return [found[source.dataset] for source in sources]


class _Observer:
    def __init__(self, connection: Connection, source: Outside) -> None:
        self._connection = connection
        self._source = source
        self._form = form_of(source.typed_path)
        self._declared = {fold_case(name): (name, type_) for name, type_ in source.columns}

    def observe(self) -> Observed:
        source = self._source
        try:
            described = self._connection.fetch_around("DESCRIBE FROM", query=source.query.sql)
        except SqlError as error:
            return Observed(source, source.columns, self._masked(error))
        real = [(name, type_) for name, type_, *_ in described if name not in source.added_columns]
        if [name for name, _ in real] == [EMPTY_FILE_COLUMNS.get(form_of(source.name))]:
            is_known = source.columns and self._form
            return Observed(source, source.columns, "" if is_known else "the file is empty")
        if source.is_open:
            real = [column for column in real if fold_case(column[0]) in self._declared]
        if self._form:
            return self._typed(real)
        return Observed(source, tuple(self._as_declared(*column) for column in real))

    def _as_declared(self, name: str, real: str) -> tuple[str, str]:
        name, declared = self._declared.get(fold_case(name), (name, ""))
        try:
            is_right = str(self._connection.session.cursor.sqltype(declared)) == real
        except duckdb.Error:  # a word such as `number`
            is_right = family_of(declared) is not None and family_of(declared) == family_of(real)
        return name, declared if is_right else real

    def _typed(self, real: list[tuple[str, str]]) -> Observed:
        """A file that `ref()` reads by name keeps its item's order, and any type that fits."""
        positions = {key: position for position, key in enumerate(self._declared)}
        real.sort(key=lambda column: positions.get(fold_case(column[0]), len(positions)))
        choices = [self._choices(*column) for column in real]
        if not self._misfit(first := tuple(each[0] for each in choices)):
            return Observed(self._source, first)
        columns = tuple(
            next((column for column in each if not self._misfit((column,))), each[0])
            for each in choices
        )
        return Observed(self._source, columns, self._misfit(columns))

    def _choices(self, name: str, real: str) -> list[tuple[str, str]]:
        spelt, declared = self._declared.get(fold_case(name), (name, ""))
        name = name if self._form == "json" else spelt  # only JSON's keys are case-sensitive
        own = [(name, declared)] if is_duckdb_type(declared) else []
        # DuckDB takes a sheet's types from its first row alone, and DOUBLE for a very long id.
        # It also guesses the format of `1/13/2024`, which a typed file does not.
        is_guess = self._form == "xlsx" or real == "DOUBLE" or not own
        text = [(name, "VARCHAR")] if is_guess else []
        return [*own, (name, self._as_declared(name, real)[1]), *text]

    def _misfit(self, columns: Columns) -> str:
        """Read the whole file with these types. Returns the error, if there is one."""
        query = TypedFile(self._source.typed_path, columns, False, self._source.options).query()
        try:
            if query and columns:
                sql = Sql(holes.to_lines(f"\nFROM {query}"))
                self._connection.fetch_around("SELECT max(hash(COLUMNS(*))) FROM", query=sql)
        except (SqlError, CheckFailed) as error:
            return self._masked(error)
        return ""

    def _masked(self, error: StepError) -> str:
        return self._connection.session.attempt.mask(error.message).partition("\n")[0]
