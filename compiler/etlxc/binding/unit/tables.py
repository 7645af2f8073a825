"""Turn a test's rows, or its SQL, into tables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation

import duckdb

from etlx_plan.filling import quote_identifier
from etlxc.binding.check.shapes import Shape
from etlxc.binding.messages import ErrorDetails, RefusedError, execute
from etlxc.binding.samples import Samples
from etlxc.binding.scratch_database import Columns, Cursor, ScratchDatabase
from etlxc.binding.splicing import Spliced
from etlxc.binding.types import INTEGERS, first_word
from etlxc.binding.unit.values import inferred_type, literal
from etlxc.diagnostics import Place, Problem, Report, codes, did_you_mean
from etlxc.diagnostics.codes import NOT_A_QUERY
from etlxc.ir.effects import Effects
from etlxc.ir.jobs import Script
from etlxc.ir.mentions import Mention
from etlxc.ir.unit_tests import Rows
from etlxc.passes.resolve.statements import resolve_script
from etlxc.sql.tokens import starts_query, tokenize

_NO_ROWS = "SELECT 1 WHERE false"


@dataclass(frozen=True)
class Query:
    """A test's own SQL, bound."""

    sql: str
    columns: tuple[Mention, ...]
    place: Place


def no_rows(place: Place) -> Query:
    return Query(_NO_ROWS, (), place)


def bind_query(
    script: Script, cursor: Cursor, scratch: ScratchDatabase, samples: Samples, report: Report
) -> Query:
    statements = resolve_script(script, report)
    if len(statements) != 1 or not starts_query(tokenize(statements[0].sql)):
        raise Problem(NOT_A_QUERY, script.place, "this must be one query, such as a SELECT")
    sql = Spliced(Effects(statements[0]), scratch, samples).statement().wrap("FROM (", "\n)")
    try:
        names = [row[0] for row in execute(cursor, sql.wrap("DESCRIBE ", ""))]
    except RefusedError as error:
        label, advice = error.details.label, error.details.help
        if isinstance(error.details.error, duckdb.PermissionException):
            label, advice = "a test reads no file", "write the rows here"
        raise Problem(codes.BAD_ROWS, error.span or script.place, label, advice) from error
    return Query(sql.text, tuple(Mention(name, script.place) for name in names), script.place)


def check_columns(given: Iterable[Mention], known: Iterable[str], owner: str) -> None:
    names = {name.lower(): name for name in known}
    for column in given:
        if column.text.lower() not in names:
            listed = f"it has {', '.join(list(names.values())[:20])}"
            label = f"{owner} has no column `{column.text}`"
            advice = did_you_mean(column.text, names.values(), listed)
            raise Problem(codes.UNKNOWN_TEST_COLUMN, column, label, advice)


def values_query(columns: Sequence[Mention], cells: Iterable[Iterable[str]]) -> str:
    rows = ", ".join(f"({', '.join(row)})" for row in cells)
    return f"FROM (VALUES {rows}) AS t({', '.join(quote_identifier(c.text) for c in columns)})"


def load(
    cursor: Cursor, name: str, rows: Rows | Query, shape: Shape, others: Sequence[str], kind: str
) -> None:
    """Create a table of these rows, or a view if `kind` is VIEW.

    In a view, a column of NULLs fits any type. The columns are the shape's, then those of the rows,
    then the `others`.
    """
    types = {column.lower(): type_ for column, type_ in (shape.columns or {}).items()}
    given = {column.text.lower() for column in rows.columns}
    names: dict[str, str] = {}
    for column in (*(shape.columns or others), *(c.text for c in rows.columns), *others):
        names.setdefault(column.lower(), column)
    selected = [
        f"{_cast(quote_identifier(column) if key in given else 'NULL', types.get(key, ''))}"
        f" AS {quote_identifier(column)}"
        for key, column in (names or {"": "none"}).items()
    ]
    source = rows.sql if isinstance(rows, Query) else _typed_rows(rows, types)
    try:
        if not (shape.definition and _create_as_defined(cursor, name, shape.definition)):
            cursor.execute(f"CREATE {kind} {name} AS SELECT {', '.join(selected)} FROM ({source})")
            # Read a view now, so that its errors are not blamed on the model.
            cursor.execute(f"SELECT count(COLUMNS(*)) FROM {name}").fetchall()
        elif given:
            cursor.execute(f"INSERT INTO {name} BY NAME {source}")
    except duckdb.Error as error:
        place = rows.place if isinstance(rows, Query) else _unfit_cell(cursor, rows, types)
        raise Problem(codes.BAD_ROWS, place, ErrorDetails.of(error).label) from error


def _create_as_defined(cursor: Cursor, name: str, definition: str) -> bool:
    try:
        cursor.execute(f"CREATE TABLE {name} {definition}")
    except duckdb.Error:
        return False  # a foreign key to a table that the test does not have
    return True


def _cast(sql: str, kind: str) -> str:
    return f"CAST({sql} AS {kind})" if kind else sql


def _types_of(rows: Rows, types: Columns) -> list[str]:
    return [
        types.get(column.text.lower()) or inferred_type(row[i] for row in rows.values)
        for i, column in enumerate(rows.columns)
    ]


def _typed_rows(rows: Rows, types: Columns) -> str:
    if not rows.values:
        return _NO_ROWS
    kinds = _types_of(rows, types)
    for i, column in enumerate(rows.columns):
        for index, row in enumerate(rows.values) if first_word(kinds[i]) in INTEGERS else ():
            if _has_fraction(row[i]):
                label = f"`{column.text}` is {kinds[i]}, so this would be rounded"
                raise Problem(codes.BAD_ROWS, rows.place.child(index).child(column.text), label)
    return values_query(rows.columns, (map(_cast, map(literal, r), kinds) for r in rows.values))


def _has_fraction(value: object) -> bool:
    try:
        number = Decimal(str(value))
    except InvalidOperation:
        return False
    return number.is_finite() and number != number.to_integral_value()


def _unfit_cell(cursor: Cursor, rows: Rows, types: Columns) -> Place:
    kinds = _types_of(rows, types)
    for index, row in enumerate(rows.values):
        for column, value, kind in zip(rows.columns, row, kinds, strict=True):
            try:
                cursor.execute(f"SELECT {_cast(literal(value), kind)}::VARCHAR").fetchall()
            except duckdb.InterruptException:
                return rows.place
            except duckdb.Error:
                return rows.place.child(index).child(column.text)
    return rows.place
