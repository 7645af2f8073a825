"""Operations that hand results to the world outside the database.

Each module is imported when its operation first runs, since their libraries are slow to load.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from etlx_plan.delivery import Delivery, RenderTemplate
from etlx_plan.plan import Node

if TYPE_CHECKING:
    from etlx_exec.engine.context import DeliveryContext


def perform(operation: Delivery, context: "DeliveryContext") -> None:
    match operation:
        case RenderTemplate():
            from etlx_exec.delivery.templates import export_template

            export_template(operation, context)


def preflight(nodes: Iterable[Node]) -> list[str]:
    """The extras and settings that these nodes need and this machine lacks, a line for each."""
    return []
