"""Compare a test's expected rows with the actual ones. Each value is read as its column's type."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Context, Decimal, InvalidOperation
from functools import partial
from typing import NamedTuple

import duckdb
import orjson

from etlx_plan.filling import quote_identifier
from etlxc.binding.messages import ErrorDetails
from etlxc.binding.scratch_database import Cursor, describe
from etlxc.binding.types import family_of, first_word
from etlxc.binding.unit.tables import Query, check_columns, values_query
from etlxc.binding.unit.values import literal
from etlxc.diagnostics import Problem, codes
from etlxc.ir.unit_tests import Rows

MOST_ROWS = 100_000
# How many significant digits are compared. The last few vary with the order of a sum.
_DIGITS = {"double": 13, "float": 6}
_EXACT = 400
_FLAGS = {"true": "1", "false": "0"}
_EXACT_TYPE = re.compile(r"\b(U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|DECIMAL\(.*?\))(?=[][,)])")

# DuckDB's text for each value.
Texts = tuple[str | None, ...]


class Row(NamedTuple):
    texts: Texts
    # The values in a form for comparing, in which `1` equals `1.0`.
    values: tuple[Hashable, ...]


class Difference(NamedTuple):
    columns: list[str]
    missing: list[Row]
    unexpected: list[Row]
    matching: int
    # If only the order is wrong, the number of the first row that is out of place.
    misplaced_from: int = 0


def compare(
    cursor: Cursor, table: str, expect: Rows | Query, *, ordered: bool, loose_text: bool
) -> Difference | None:
    """Only the columns that the expected rows name are compared.

    With `loose_text`, a text column may be holding numbers or dates, as in SQLite.
    """
    columns = describe(cursor, table)
    check_columns(expect.columns, columns, "the result")
    spelling = {name.lower(): name for name in columns}
    named = [spelling[column.text.lower()] for column in expect.columns] or list(columns)
    compared = {name: columns[name] for name in named}
    texts = ", ".join(f"CAST({quote_identifier(name)} AS VARCHAR)" for name in compared)
    actual = cursor.execute(f"SELECT {texts} FROM {table}").fetchmany(MOST_ROWS + 1)
    expected = _expected(cursor, expect, list(compared.values()))
    if max(len(actual), len(expected)) > MOST_ROWS:
        raise Problem(codes.BAD_ROWS, expect.place, f"a test compares at most {MOST_ROWS:,} rows")

    readers = [_reader(kind, loose_text) for kind in compared.values()]
    wanted, found = ([_read(texts, readers) for texts in side] for side in (expected, actual))
    missing, unexpected = _subtract(wanted, found), _subtract(found, wanted)
    if missing or unexpected:
        return Difference(named, missing, unexpected, len(found) - len(unexpected))
    for index, (row, other) in enumerate(zip(wanted, found, strict=True) if ordered else ()):
        if row.values != other.values:
            return Difference(named, [row], [other], index, misplaced_from=index + 1)
    return None


def _read(texts: Texts, readers: Sequence[Callable[[str], Hashable]]) -> Row:
    return Row(texts, tuple(text and read(text) for read, text in zip(readers, texts, strict=True)))


def _expected(cursor: Cursor, expect: Rows | Query, kinds: Sequence[str]) -> list[Texts]:
    if not expect.columns:
        return []
    if isinstance(expect, Query):
        source = expect.sql
    else:
        cells = (map(_as_text, map(literal, row), kinds) for row in expect.values)
        source = values_query(expect.columns, cells)
    texts = map(_as_text, (quote_identifier(column.text) for column in expect.columns), kinds)
    query = f"SELECT {', '.join(map(_respelt, texts, kinds))} FROM ({source})"
    try:
        return cursor.execute(query).fetchmany(MOST_ROWS + 1)
    except duckdb.Error as error:
        raise Problem(codes.BAD_ROWS, expect.place, ErrorDetails.of(error).label) from error


def _as_text(sql: str, kind: str) -> str:
    is_nested_json = kind == "JSON" and sql.startswith(("{", "["))
    return f"CAST({f'to_json({sql})' if is_nested_json else sql} AS VARCHAR)"


def _respelt(text: str, kind: str) -> str:
    """SQL that respells a text as DuckDB prints this type, unless the cast would round it."""
    if family_of(kind) == "number" or kind in ("VARCHAR", "JSON"):
        return text
    value = f"TRY_CAST({text} AS {kind})"
    if kind == "DATE":
        value = f"CASE WHEN {value} = TRY_CAST({text} AS TIMESTAMP) THEN {value} END"
    elif (unrounded := _EXACT_TYPE.sub("DOUBLE", kind)) != kind:
        same = f"TRY_CAST({value} AS {unrounded}) = TRY_CAST({text} AS {unrounded})"
        value = f"CASE WHEN {same} THEN {value} END"
    return f"coalesce(CAST({value} AS VARCHAR), {text})"


def _reader(kind: str, loose_text: bool) -> Callable[[str], Hashable]:
    if loose_text and kind == "VARCHAR":
        return _stored_as_text
    if family_of(kind) == "number":
        return partial(_number, Context(prec=_DIGITS.get(first_word(kind), _EXACT)))
    return _json if kind == "JSON" else str


def _number(precision: Context, text: str) -> Hashable:
    with suppress(ArithmeticError, InvalidOperation):
        number = precision.plus(Decimal(_FLAGS.get(text, text)))
        return "nan" if number.is_nan() else number
    return text


def _stored_as_text(text: str) -> Hashable:
    with suppress(ValueError):
        if text[4:5] == "-":
            return datetime.fromisoformat(text)
    is_number = re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?", text)
    return Decimal(text) if is_number else text


def _json(text: str) -> Hashable:
    with suppress(orjson.JSONDecodeError):
        return orjson.dumps(orjson.loads(text), option=orjson.OPT_SORT_KEYS)
    return orjson.dumps(text)


def _subtract(rows: list[Row], others: list[Row]) -> list[Row]:
    """The rows that are not among `others`, counting repeats."""
    left = Counter(row.values for row in others)
    extra = []
    for row in rows:
        left[row.values] -= 1
        if left[row.values] < 0:
            extra.append(row)
    return extra
