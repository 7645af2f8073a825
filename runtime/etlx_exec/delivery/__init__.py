"""Operations that hand results to the world outside the database.

Each module is imported when its operation first runs, since their libraries are slow to load.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from etlx_exec.delivery.needs import preflight
from etlx_plan import delivery as ops

if TYPE_CHECKING:
    from etlx_exec.engine.context import DeliveryContext

__all__ = ["perform", "preflight"]

_PERFORMERS = {
    ops.RenderTemplate: ("templates", "export_template"),
    ops.FillWorkbook: ("workbook", "fill_workbook"),
    ops.SendMail: ("mail", "send_mail"),
    ops.Transfer: ("transfer", "transfer"),
    ops.Pack: ("archives", "pack"),
    ops.Unpack: ("archives", "unpack"),
}


def perform(operation: ops.Delivery, context: "DeliveryContext") -> None:
    module, function = _PERFORMERS[type(operation)]
    getattr(import_module(f"{__name__}.{module}"), function)(operation, context)
