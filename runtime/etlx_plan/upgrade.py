"""Upgrade a plan of format 1 as it is read. No other module knows that format."""

from typing import Any

from etlx_plan.plan import FORMAT

OLDEST_FORMAT = 1

Json = dict[str, Any]


def upgrade(plan: Json) -> Json:
    """The JSON of a format 1 plan, in the current format.

    A new field whose default is safe for an old plan needs nothing here.
    """
    return plan | {"format": FORMAT}
