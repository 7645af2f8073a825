"""Find the run to continue, and make sure that continuing it is safe."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

import msgspec

from etlx_exec.call import Call
from etlx_exec.errors import UsageError
from etlx_exec.state.fingerprint import fingerprint
from etlx_exec.state.journal import Journal, Mark, newest_journals, read_journal
from etlx_plan.events import RunEnded, RunStarted
from etlx_plan.plan import Node, Step

_FLAGS = {
    "first": "the date",
    "last": "the date",
    "every": "--every",
    "only": "--only",
    "steps": "--steps",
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
    for field, flag in _FLAGS.items():
        if getattr(given, field) and getattr(given, field) != getattr(recorded, field):
            raise UsageError(
                f"--resume continues the last run as it was called, but {flag} differs"
            )
    return msgspec.structs.replace(recorded, skip=tuple(dict.fromkeys(recorded.skip + given.skip)))


def settle_doubts(
    journal: Journal, nodes: Iterable[Node], *, done: Collection[str], repeat: Collection[str]
) -> list[Mark]:
    """The marks that record the caller's decisions. Raises if a step still needs one."""
    decisions, undecided = [], []
    for node in nodes:
        for step in node.steps:
            mark = journal.marks.get((node.id, step.name))
            if not mark or not (reason := doubt(node, step, mark)):
                continue
            if node.id in done or node.id in repeat:
                progress = "done" if node.id in done else "untouched"
                decisions.append(
                    msgspec.structs.replace(mark, progress=progress, fingerprint=fingerprint(step))
                )
            else:
                undecided.append(f"  {node.id}, step {step.name}: {reason}")
    if undecided:
        raise UsageError(
            f"cannot resume {journal.header.run_id} safely:\n" + "\n".join(undecided) + "\n"
            "Look at the data. Then add `--assume-done NODE` to leave the step as it is, "
            "or `--repeat NODE` to run it again."
        )
    return decisions


def doubt(node: Node, step: Step, mark: Mark) -> str:
    """Why a run cannot be resumed past this step unasked, or nothing."""
    if mark.progress == "in_doubt" and not step.repeatable and not node.notifies:
        return "it is in doubt: some or all of it may have taken effect, and it is unsafe to repeat"
    committed = mark.progress in ("committed", "done") and not node.reports
    if committed and mark.fingerprint != fingerprint(step):
        return "it is committed, and its SQL has changed since"
    return ""


def has_work_left(journal: Journal, node: Node) -> bool:
    marks = [journal.marks.get((node.id, step.name)) for step in node.steps]
    finished = all(mark and mark.progress in ("done", "skipped") for mark in marks)
    return node.reports or not finished or not marks
