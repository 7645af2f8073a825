"""Find the run that `--resume` continues, and tell how far its nodes have come."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from etlx_exec.call import Call
from etlx_exec.errors import UsageError
from etlx_exec.state.journal import Journal, newest_journals, read_journal
from etlx_exec.state.marks import Mark
from etlx_plan.events import RunEnded, RunStarted
from etlx_plan.plan import Node, Step
from etlx_plan.text import MASK

IN_DOUBT = "it is in doubt: some or all of it may have taken effect, and it is unsafe to repeat"
# Not `assume_done`: an answer about one date must not leave a node out on the later ones.
_MAY_GROW = ("skip", "repeat")
_FLAGS = {
    "first": "the date",
    "last": "the date",
    "every": "--every",
    "only": "--only",
    "steps": "--steps",
    "start_at": "--start-at",
    "file": "--file",
    "maintenance": "--clean, --drop or --rows",
    "full_refresh": "--full-refresh",
}


@dataclass(frozen=True)
class LastRun:
    path: Path
    journal: Journal
    succeeded: bool


def last_run() -> LastRun:
    """The latest run that could change anything, if it or its range has work left."""
    for path in newest_journals():
        header, entries = read_journal(path)
        if header.call.maintenance == "rows":
            continue
        journal, succeeded = Journal(header), False
        for entry in entries:
            journal.recall(entry)
            if isinstance(entry, RunStarted | RunEnded):
                succeeded = isinstance(entry, RunEnded) and entry.status == "ok"
        if succeeded and not any(header.call.dates_after(header.date)):
            raise UsageError(f"nothing to resume: the last run, {header.run_id}, succeeded")
        return LastRun(path, journal, succeeded)
    raise UsageError("nothing to resume: there has been no run in this folder")


def continued_call(recorded: Call, given: Call) -> Call:
    """The earlier call may be typed again, and may skip more; nothing else may differ."""
    if recorded.file and MASK in recorded.file:
        if given.without_secrets().file != recorded.file:
            raise UsageError(
                f"the last run had --file {recorded.file}, and its secret was not kept: "
                "give that --file again"
            )
        recorded = msgspec.structs.replace(recorded, file=given.file)
    for field, flag in _FLAGS.items():
        if getattr(given, field) and getattr(given, field) != getattr(recorded, field):
            raise UsageError(
                f"--resume continues the last run as it was called, but {flag} differs"
            )
    added = {field: getattr(recorded, field) + getattr(given, field) for field in _MAY_GROW}
    return msgspec.structs.replace(recorded, **added)


def is_in_doubt(node: Node, step: Step, mark: Mark) -> bool:
    """Whether only a person can tell if the step should run again. Mail is simply sent again."""
    return mark.progress == "in_doubt" and not step.repeatable and not node.notifies


def is_finished(journal: Journal, node: Node) -> bool:
    marks = [journal.marks.current.get((node.id, step.name)) for step in node.steps]
    return all(mark and mark.progress in ("done", "skipped") for mark in marks)


def has_work_left(journal: Journal, node: Node) -> bool:
    """A node with no steps stays in the run, which then says why it is skipped."""
    return node.saves_records or not node.steps or not is_finished(journal, node)
