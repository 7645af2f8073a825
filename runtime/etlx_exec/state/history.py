"""Earlier runs, as `--history` shows them."""

from collections import Counter
from contextlib import suppress
from datetime import UTC
from itertools import islice
from pathlib import Path
from typing import Literal

from msgspec import Struct

from etlx_exec.call import show_date
from etlx_exec.errors import UsageError
from etlx_exec.state.folder import is_running
from etlx_exec.state.journal import newest_journals, read_journal
from etlx_plan.events import BaseEvent, Event, NodeEnded, RunEnded, RunStarted, Status


class RunSummary(Struct, frozen=True, kw_only=True):
    run_id: str
    date: str
    started: str
    status: Literal["ok", "failed", "interrupted", "running", "crashed"]
    mode: Literal["run", "clean", "drop", "rows"]
    # The sum over the first start and each resume, leaving out those that crashed.
    duration: float
    # Each node counts once, with its last status.
    counts: dict[Status, int]
    resumed: int


def list_runs(directory: Path, limit: int) -> list[RunSummary]:
    """Newest first. A journal that cannot be read must not hide the others."""
    runs = []
    for path in islice(newest_journals(directory), limit):
        with suppress(UsageError):
            runs.append(_summary(directory, path))
    return runs


def run_events(directory: Path, run: str) -> list[Event]:
    """The events of a run, given by its id or as `last`."""
    for path in newest_journals(directory):
        if run in ("last", path.name.split(".")[1]):
            return [entry for entry in read_journal(path)[1] if isinstance(entry, BaseEvent)]
    raise UsageError(f"there is no run {run!r} in {directory.absolute()}; see --history")


def _summary(directory: Path, path: Path) -> RunSummary:
    header, entries = read_journal(path)
    nodes: dict[str, Status] = {}
    end: RunEnded | None = None
    starts, duration = 0, 0.0
    for entry in entries:
        if isinstance(entry, RunStarted):
            starts, end = starts + 1, None
        elif isinstance(entry, NodeEnded):
            nodes[entry.node] = entry.status
        elif isinstance(entry, RunEnded):
            duration, end = duration + entry.duration, entry
    running = end is None and is_running(directory, header.run_id)
    return RunSummary(
        run_id=header.run_id,
        date=show_date(header.date),
        started=header.started.astimezone(UTC).isoformat(),
        status=end.status if end else "running" if running else "crashed",
        mode=header.call.maintenance or "run",
        duration=duration,
        counts=dict(Counter(nodes.values())),
        resumed=max(starts - 1, 0),
    )
