"""Upgrade a plan of format 1 as it is read. No other module knows that format."""

from typing import Any

from etlx_plan.plan import FORMAT

OLDEST_FORMAT = 1

Json = dict[str, Any]


def upgrade(plan: Json) -> Json:
    """The JSON of a format 1 plan, in the current format.

    A new field whose default is safe for an old plan needs nothing here.
    """
    for node in plan["nodes"]:
        node["saves_records"] = node["kind"] == "logs"
        node["notifies"] = node["kind"] == "notify"
        node["logs_phases"] = node["kind"] == "etl"
        if node["kind"] == "etl" or "maintenance" in node:
            node["maintenance"] = {
                task: {
                    "name": task,
                    "atomic": work.pop("atomic", True),
                    "main": work,
                    "private": True,
                }
                for task, work in node.get("maintenance", {}).items()
                if task == "rows" or not node.get("protected")
            }
    return plan | {"format": FORMAT}
