"""Marks: the journal's record of how far each step has come, and of what it has written."""

import itertools
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from etlx_exec.executor import Progress
from etlx_exec.state.fingerprint import fingerprint, fingerprint_of_context
from etlx_plan.changes import Change
from etlx_plan.plan import Node, Step

# After a store's id, in place of a dataset's: whatever SQL that cannot be analysed may write there.
ANYTHING = "#*"


class JournalEntry(Struct, frozen=True, kw_only=True, tag_field="event"):
    pass


class Mark(JournalEntry, frozen=True, tag="mark", omit_defaults=True):
    """How far a step has come. A later mark of the same step replaces it."""

    node: str
    step: str
    progress: Progress
    fingerprint: str
    # For LOGS: how many of the run's records are saved once it commits.
    records: int = 0
    # What the step may have changed so far. A journal of format 1 has neither of these two.
    writes: dict[str, Change] | None = None
    context: str = ""
    # The step did not run in this run: `--changed-since` takes it as done by the old plan.
    inherited: bool = False

    @property
    def has_committed(self) -> bool:
        return self.progress in ("committed", "done", "skipped")


class Renamed(JournalEntry, frozen=True, tag="renamed"):
    """A new plan has other ids for these nodes."""

    nodes: dict[str, str]


class Restarted(JournalEntry, frozen=True, tag="restarted"):
    """These nodes start again at their first step, or have left the plan."""

    nodes: tuple[str, ...]


def done_mark(node: Node, step: Step, conf: dict[str, Any] | None) -> Mark:
    return Mark(
        node=node.id,
        step=step.name,
        progress="done",
        fingerprint=fingerprint(step),
        writes=writes_of(step),
        context=fingerprint_of_context(node, conf),
    )


def writes_of(step: Step) -> dict[str, Change]:
    stores = [store for store, may_write in step.unanalysed.items() if may_write]
    return step.writes | {store + ANYTHING: "updates" for store in stores}


class Marks:
    """The marks that count now, and the order in which all marks took effect."""

    def __init__(self) -> None:
        # By node and step.
        self.current: dict[tuple[str, str], Mark] = {}
        # With the last marks of nodes that were restarted, since what those wrote has lasted.
        self._history: dict[int, Mark] = {}
        self._numbers: dict[tuple[str, str], int] = {}
        self._count = itertools.count()
        # For the number of each mark of a restarted node, the number at which it was restarted.
        self.restarted_at: dict[int, int] = {}

    def history(self) -> dict[int, Mark]:
        """By number, in ascending order."""
        return self._history

    def add(self, mark: Mark) -> None:
        key = (mark.node, mark.step)
        earlier = self.current.get(key)
        # `--assume-done` marks a step that was done already, and that keeps its place.
        if not (earlier and earlier.progress == mark.progress == "done"):
            if earlier:
                del self._history[self._numbers[key]]
            self._numbers[key] = next(self._count)
        self.current[key] = self._history[self._numbers[key]] = mark

    def restart(self, nodes: set[str]) -> None:
        now = next(self._count)
        self.restarted_at |= {self._numbers[key]: now for key in self.current if key[0] in nodes}
        self.current = {key: mark for key, mark in self.current.items() if key[0] not in nodes}

    def rename(self, ids: dict[str, str]) -> None:
        self.restart(set(ids.values()) - ids.keys())
        for number, mark in self._history.items():
            self._history[number] = replace(mark, node=ids.get(mark.node, mark.node))
        self._numbers = {(ids.get(n, n), step): self._numbers[n, step] for n, step in self.current}
        self.current = {key: self._history[number] for key, number in self._numbers.items()}
