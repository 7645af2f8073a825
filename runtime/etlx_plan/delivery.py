"""Operations that hand results to the world outside the database."""

from typing import Any

from etlx_plan.statement import BaseOperation, Sql
from etlx_plan.text import Text


class RenderTemplate(BaseOperation, frozen=True, tag="render_template"):
    """Write a Go template's output to a file."""

    path: Text
    template: tuple[str, ...]
    html: bool = False
    queries: dict[str, Sql] = {}
    data: dict[str, Any] = {}


Delivery = RenderTemplate
