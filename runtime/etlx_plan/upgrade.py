"""Upgrade a plan of format 1 as it is read. No other module knows that format."""

from typing import Any

import msgspec

from etlx_plan.changes import ANY_STORE
from etlx_plan.plan import FORMAT

OLDEST_FORMAT = 1

Json = dict[str, Any]


def upgrade(plan: Json) -> Json:
    """The JSON of a format 1 plan, in the current format.

    A new field whose default is safe for an old plan needs nothing here.
    """
    for node in plan["nodes"]:
        for step in node.get("steps", ()):
            _mark_row_copy(step)
        node["saves_records"] = node["kind"] == "logs"
        node["notifies"] = node["kind"] == "notify"
        node["logs_phases"] = node["kind"] == "etl"
        for step in node["steps"]:
            _add_changes(step, node["writes"])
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


def _add_changes(step: Json, datasets: list[str]) -> None:
    """The old plan does not say what a step builds whole, so no step is relied on for that."""
    repeatable = step.get("repeatable", False)
    step["writes"] = dict.fromkeys(datasets, "merges" if repeatable else "updates")
    hooks = (step.get(hook) or {} for hook in ("before", "after"))
    parts = (hook.get(part, ()) for hook in hooks for part in ("opening", "operations", "closing"))
    if any(each["op"] == "sql" and not each.get("transient") for part in parts for each in part):
        step["hooks_write"] = step["writes"]
    text = msgspec.json.encode(step)
    if b'"unanalysed":' in text or b'"op":"run_generated"' in text:
        step["unanalysed"] = {ANY_STORE: not repeatable}


def _mark_row_copy(step: Json) -> None:
    if any(each["op"] == "read_exactly" for each in step.get("main", {}).get("opening", ())):
        step["copies_rows"] = step["private"] = True
