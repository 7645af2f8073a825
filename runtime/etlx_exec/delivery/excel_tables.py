"""Excel's named tables."""

from collections.abc import Sequence

from openpyxl.worksheet.cell_range import CellRange
from openpyxl.worksheet.filters import AutoFilter
from openpyxl.worksheet.table import Table, TableColumn, TableStyleInfo
from openpyxl.worksheet.worksheet import Worksheet

from etlx_exec.delivery.cells import cell_at, put_value
from etlx_exec.delivery.failures import Refused

_USUAL_STYLE = "TableStyleMedium2"


def find_table(sheet: Worksheet, name: str) -> Table | None:
    """Find a table by name, in any case. A name must be unique in the whole workbook."""
    assert sheet.parent
    for other in sheet.parent.worksheets:
        for table in other.tables.values():
            if table.displayName.lower() == name.lower():
                if other is not sheet:
                    raise Refused(f"the sheet {other.title} already has a table named {name}")
                found: Table = table
                return found
    return None


def define_table(sheet: Worksheet, name: str, style: str, area: CellRange) -> None:
    """Make the table, or fit the template's to the area, whose first row is its header."""
    table = find_table(sheet, name)
    if table is None:
        table = Table(displayName=name, ref=area.coord, autoFilter=AutoFilter())
        sheet.add_table(table)
        style = style or _USUAL_STYLE
    for other in sheet.tables.values():
        if other is not table and not area.isdisjoint(CellRange(other.ref)):
            raise Refused(f"the table {name} would overlap the table {other.displayName}")
    table.tableColumns = _columns(_headers(sheet, area), table.tableColumns)
    table.ref, table.headerRowCount = area.coord, 1
    table.totalsRowCount = table.sortState = None
    if table.autoFilter is not None:
        table.autoFilter = AutoFilter(ref=area.coord)
    if style:
        table.tableStyleInfo = TableStyleInfo(name=style, showRowStripes=True)


def _headers(sheet: Worksheet, area: CellRange) -> list[str]:
    """Excel calls a file damaged unless a table's headers are distinct text."""
    headers: list[str] = []
    for column in range(area.min_col, area.max_col + 1):
        cell = cell_at(sheet, area.min_row, column)
        if not (isinstance(cell.value, str) and cell.value):
            put_value(cell, str(cell.value or f"Column{len(headers) + 1}"))
        if str(cell.value).lower() in map(str.lower, headers):
            raise Refused(f"a table cannot have two columns named {cell.value!r}")
        headers.append(str(cell.value))
    return headers


def _columns(headers: Sequence[str], earlier: Sequence[TableColumn]) -> list[TableColumn]:
    kept = {column.name: column for column in earlier}
    columns = []
    for number, header in enumerate(headers, 1):
        name = header.replace("\n", "_x000a_")
        columns.append(kept.get(name) or TableColumn(id=number, name=name))
        columns[-1].id = number
    return columns
