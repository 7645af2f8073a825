"""Fill one place of a sheet."""

import re
from collections.abc import Container, Iterable

from openpyxl.cell.cell import MergedCell
from openpyxl.formula.translate import Translator
from openpyxl.utils import column_index_from_string
from openpyxl.workbook import Workbook
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.worksheet.worksheet import Worksheet

from etlx_exec.delivery.cells import MAX_ROWS, as_formula, cell_at, put_formula, put_value
from etlx_exec.delivery.excel_tables import define_table, find_table
from etlx_exec.delivery.failures import Refused
from etlx_exec.engine.context import DeliveryContext
from etlx_exec.engine.session import Rows
from etlx_plan.delivery import Placement

_SHEET_NAME = re.compile(r"(?!')[^\\/*?:\[\]]{1,31}(?<!')")
_ROW_NUMBER = re.compile(r"\{row\}|<row>")


def place(book: Workbook, placement: Placement, context: DeliveryContext) -> None:
    sheet = _sheet(book, context.fill(placement.sheet), anew=placement.if_exists == "delete")
    if placement.clear_sheet:
        _clear(sheet, CellRange(sheet.dimensions), but=_table_headers(sheet))
    if isinstance(placement.clear_range, str):
        _clear(sheet, CellRange(placement.clear_range.upper()))
    corner = CellRange(placement.range.upper())
    top, left = corner.min_row, corner.min_col
    if placement.type == "formula" or placement.sql is None:
        put_formula(cell_at(sheet, top, left), context.fill(placement.formula))
        return
    with context.query(placement.sql) as rows:
        if placement.type == "value":
            put_value(cell_at(sheet, top, left), _one_value(rows, placement.key))
        else:
            _Range(sheet, placement, top, left, context).fill(rows)


def _sheet(book: Workbook, name: str, *, anew: bool) -> Worksheet:
    if not _SHEET_NAME.fullmatch(name):
        raise Refused(f"{name!r} cannot name a sheet: at most 31 characters, and none of \\/*?:[]")
    titles = [title.lower() for title in book.sheetnames]
    position = titles.index(name.lower()) if name.lower() in titles else None
    if position is not None:
        name = book.sheetnames[position]
        if not anew:
            return book[name]
        del book[name]
    made: Worksheet = book.create_sheet(name, position)
    return made


def _one_value(rows: Rows, key: str) -> object:
    names = [name.lower() for name in rows.columns]
    if key and key.lower() not in names:
        raise Refused(f"the query has no column `{key}`; it has {', '.join(rows.columns)}")
    first = next(iter(rows), None)
    wanted = key.lower() or "value"
    return first[names.index(wanted) if wanted in names else 0] if first else None


class _Range:
    """A query's rows, with their header, formulas and table."""

    def __init__(
        self, sheet: Worksheet, placement: Placement, top: int, left: int, context: DeliveryContext
    ) -> None:
        self._sheet, self._placement, self._context = sheet, placement, context
        self._top, self._left = top, left
        self._formulas = {
            column_index_from_string(each.column.strip("$")): context.fill(each.formula)
            for each in placement.formulas
        }

    def fill(self, rows: Rows) -> None:
        sheet, placement = self._sheet, self._placement
        right = self._left + len(rows.columns) - 1
        self._clear_old_rows(right)
        has_header = placement.header or bool(placement.table)
        if has_header:
            self._put_row(self._top, rows.columns)
        first = self._top + has_header
        last = first - 1
        for last, row in enumerate(rows, first):
            self._context.stop.check()
            self._put_row(last, row)
        self._context.count(last - first + 1)
        for column, formula in self._formulas.items():
            self._fill_down(column, formula, range(first, last + 1))
        if placement.table:
            while right + 1 in self._formulas:
                right += 1
            # A table has at least one row.
            area = CellRange(None, self._left, self._top, right, max(last, first))
            define_table(sheet, placement.table, placement.table_style, area)

    def _clear_old_rows(self, right: int) -> None:
        sheet, placement = self._sheet, self._placement
        if placement.clear_range is True:
            _clear(sheet, CellRange(None, self._left, self._top, right, MAX_ROWS))
            first = self._top + (placement.header or bool(placement.table))
            for column in self._formulas:
                _clear(sheet, CellRange(None, column, first, column, MAX_ROWS))
        if placement.table and (table := find_table(sheet, placement.table)):
            _clear(sheet, CellRange(table.ref), but=_table_headers(sheet))

    def _put_row(self, row: int, values: Iterable[object]) -> None:
        for column, value in enumerate(values, self._left):
            put_value(cell_at(self._sheet, row, column), value)

    def _fill_down(self, column: int, formula: str, rows: range) -> None:
        """Fill a formula down as Excel does, or replace `{row}` in it with each row's number."""
        origin = cell_at(self._sheet, rows.start, column).coordinate
        moving = None if _ROW_NUMBER.search(formula) else Translator(as_formula(formula), origin)
        for row in rows:
            if moving:
                text = moving.translate_formula(row_delta=row - rows.start)
            else:
                text = _ROW_NUMBER.sub(str(row), formula)
            put_formula(cell_at(self._sheet, row, column), text)


def _table_headers(sheet: Worksheet) -> set[tuple[int, int]]:
    """The cells that hold table headers. If they are cleared, Excel reports a damaged file."""
    areas = [CellRange(table.ref) for table in sheet.tables.values() if table.headerRowCount]
    return {position for area in areas for position in area.top}


def _clear(sheet: Worksheet, area: CellRange, but: Container[tuple[int, int]] = ()) -> None:
    """Remove the values in an area, and keep the styles."""
    # Walk the existing cells only: indexing the area would create every cell in it.
    for (row, column), cell in sheet._cells.items():
        is_inside = area.min_row <= row <= area.max_row and area.min_col <= column <= area.max_col
        if is_inside and (row, column) not in but and not isinstance(cell, MergedCell):
            cell.value = None
