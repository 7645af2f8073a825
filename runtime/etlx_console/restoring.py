"""Judge the return to an earlier version by the tables as they really are.

`etlxc diff` takes each table to be as the old plan describes it. But the version in use may never
have run, or may have added rows to an older table. Then the earlier version still fits that table.
"""

from contextlib import suppress

from msgspec.structs import replace

from etlx_console import tools
from etlx_console.console import Console
from etlx_console.errors import Refused
from etlx_console.plans import Workflow
from etlx_console.readers import Window
from etlx_console.tools import Change, PlanDiff
from etlx_plan.datasets import Column, Dataset
from etlx_plan.storage import to_json

# Each takes a process, while the author waits.
_MOST_TABLES_OPENED = 10


def as_restored(
    console: Console, in_use: Workflow, restored: int, plan: bytes, diff: PlanDiff
) -> PlanDiff:
    """The diff from the version in use, without the breaks that the real tables would not have."""
    harmed = {each.was or each.node for each in diff.changes if each.severity == "breaking"}
    harmed |= {each.node for each in diff.impacts if each.breaks}
    writes = console.states.on(in_use.pipeline, console.clock().date()).last_writes
    last = max((writes[id].version for id in harmed if id in writes), default=restored)
    try:
        writer = console.workflows.get(in_use.pipeline, last)
        real = tools.diff(_with_stored_columns(console, writer, harmed), plan)
    except Refused:
        return diff
    broken = {each.node for each in real.changes if each.severity == "breaking"}
    broken |= {each.node for each in real.impacts if each.breaks}
    return replace(
        diff,
        changes=tuple(each if each.node in broken else _unbroken(each) for each in diff.changes),
        impacts=tuple(
            replace(each, breaks=each.breaks and each.node in broken) for each in diff.impacts
        ),
    )


def _with_stored_columns(console: Console, workflow: Workflow, items: set[str]) -> bytes:
    """The plan, with the columns that these items' tables have now."""
    data = console.readers.data_of(workflow.pipeline, workflow.version)
    written = {id for node in workflow.plan.nodes if node.id in items for id in node.writes}
    tables = [
        each for each in workflow.plan.datasets if each.id in written and each.kind == "table"
    ]
    stored: dict[str, Dataset] = {}
    for table in tables[:_MOST_TABLES_OPENED]:
        planned = {column.name: column for column in table.columns}
        with suppress(Refused):  # It is not built yet, or a run has it.
            found = console.readers.rows(data, table.id, Window(console.clock().date())).columns
            columns = (planned.get(each.name, Column(each.name, "unknown", ())) for each in found)
            stored[table.id] = replace(table, columns=tuple(columns))
    datasets = tuple(stored.get(each.id, each) for each in workflow.plan.datasets)
    return to_json(replace(workflow.plan, datasets=datasets))


def _unbroken(change: Change) -> Change:
    if change.severity != "breaking":
        return change
    causes = tuple(cause for cause in change.causes if cause.severity != "breaking")
    return replace(change, severity="data", causes=causes)
