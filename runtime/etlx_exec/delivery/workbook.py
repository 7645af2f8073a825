"""Write a workbook from a template."""

import zipfile
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import msgspec
from openpyxl import Workbook, load_workbook

from etlx_exec.delivery.failures import Refused
from etlx_exec.delivery.sheets import place
from etlx_exec.engine.context import DeliveryContext
from etlx_exec.errors import StepError
from etlx_plan.delivery import FillWorkbook, Placement
from etlx_plan.statement import Sql


def fill_workbook(operation: FillWorkbook, context: DeliveryContext) -> None:
    path = context.fill(operation.path)
    book = _open(_template(operation, context), has_macros=path.lower().endswith(".xlsm"))
    # openpyxl leaves its copy of the macros open.
    with book.vba_archive or nullcontext():
        for placement in [*operation.placements, *_generated(operation, context)]:
            place(book, placement, context)
        if not book.sheetnames:
            raise Refused("the mapping has no active entry, so the workbook would have no sheet")
        _recalculate_on_opening(book)
        with context.publish(path) as new:
            book.save(new)


def _template(operation: FillWorkbook, context: DeliveryContext) -> str:
    first, other = context.fill(operation.template), context.fill(operation.other_template)
    found = (name for name in (first, other) if name and Path(name).expanduser().is_file())
    return next(found, first)


def _open(template: str, *, has_macros: bool) -> Workbook:
    if not template:
        book = Workbook()
        del book[book.sheetnames[0]]
        return book
    path = Path(template).expanduser()
    if not path.is_file():
        raise StepError(f"there is no template {template}; its path starts at the working folder")
    try:
        with path.open("rb") as stream:
            book = load_workbook(stream, keep_vba=has_macros, rich_text=True)
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise Refused(f"cannot read {template} as an xlsx workbook: {error}") from error
    book.template = False
    return book


def _recalculate_on_opening(book: Workbook) -> None:
    book.calculation.fullCalcOnLoad = True
    for sheet in book.worksheets:
        for pivot in sheet._pivots:  # type: ignore[attr-defined]
            pivot.cache.refreshOnLoad = True


def _generated(operation: FillWorkbook, context: DeliveryContext) -> Iterator[Placement]:
    if operation.placements_from is None:
        return
    with context.query(operation.placements_from) as result:
        names = [name.lower() for name in result.columns]
        rows = [dict(zip(names, row, strict=True)) for row in result]
    for number, row in enumerate(rows, 1):
        if str(row.get("active")).lower() not in ("false", "no", "off", "0"):
            try:
                yield _placement(row, operation.queries, context)
            except msgspec.MsgspecError as error:
                raise Refused(f"row {number} of the mapping: {error}") from error


def _placement(row: dict[str, Any], queries: dict[str, Sql], context: DeliveryContext) -> Placement:
    fields = {
        name: row[name] for name in Placement.__struct_fields__ if row.get(name) not in (None, "")
    }
    if sql := str(fields.get("sql", "")).strip():
        if sql not in queries and len(sql.split()) == 1:
            raise msgspec.ValidationError(f"there is no block `{sql}` that holds a query")
        fields["sql"] = queries.get(sql) or Sql(
            (context.masked(sql),), origin="a row of the mapping"
        )
    if isinstance(formulas := fields.get("formulas"), str):
        fields["formulas"] = msgspec.json.decode(formulas)
    if ":" not in str(clear := fields.get("clear_range", False)):
        fields["clear_range"] = msgspec.convert(clear, bool, strict=False)
    return msgspec.convert(fields, Placement, strict=False)
