"""Write DuckDB's values into Excel cells without changing them."""

import json
import math
import re
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

from openpyxl.cell.cell import Cell, MergedCell
from openpyxl.worksheet.worksheet import Worksheet

from etlx_exec.delivery.failures import Refused

MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 2**20, 2**14, 2**15 - 1
# Excel keeps 15 digits of a number.
_TOO_LONG = 10**15
_FIRST_YEAR = 1900
# What XML cannot carry, and text that Excel would take for its escape of such a character.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def cell_at(sheet: Worksheet, row: int, column: int) -> Cell:
    if row > MAX_ROWS or column > MAX_COLUMNS:
        raise Refused(f"a sheet holds {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns at most")
    cell = sheet.cell(row, column)
    if isinstance(cell, MergedCell):
        raise Refused(f"{sheet.title}!{cell.coordinate} is inside a merged cell of the template")
    return cell


def put_value(cell: Cell, value: object) -> None:
    match value:
        case None | bool() | timedelta():
            cell.value = value
        case float() if math.isfinite(value):
            cell.value = value
        case int() | Decimal() if -_TOO_LONG < value < _TOO_LONG:
            cell.value = value
        case datetime() if value.tzinfo:
            put_value(cell, value.astimezone(UTC).replace(tzinfo=None))
        case date() if value.year >= _FIRST_YEAR:
            cell.value = value
        case time() if not value.tzinfo:
            cell.value = value
        case bytes():
            _put_text(cell, value.hex())
        case list() | tuple() | dict():
            _put_text(cell, json.dumps(value, default=str, ensure_ascii=False))
        case _:
            _put_text(cell, str(value))


def put_formula(cell: Cell, formula: str) -> None:
    cell.value = as_formula(formula)


def as_formula(text: str) -> str:
    return f"={text.strip().removeprefix('=')}"


def _put_text(cell: Cell, text: str) -> None:
    escaped = _UNSAFE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
    if len(escaped) > MAX_CHARACTERS:
        place = f"{cell.parent.title}!{cell.coordinate}"
        raise Refused(f"the text for {place} is over a cell's {MAX_CHARACTERS:,} characters")
    cell.value = escaped
    # openpyxl takes `=A1` for a formula, and `#N/A` for an error.
    cell.data_type = "s"
    if text.startswith(("=", "+", "-", "@")):
        cell.quotePrefix = True  # so that it is still text after someone edits the cell
