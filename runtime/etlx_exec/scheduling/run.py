"""The state that all nodes of one run share."""

from collections.abc import Callable, Container
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from etlx_exec.executor import Executor, RunFacts
from etlx_exec.state.journal import Journal
from etlx_exec.stopping import Stop
from etlx_plan.events import Event

if TYPE_CHECKING:
    from etlx_exec.freshness.tracker import Tracker

Listener = Callable[[Event], None]


@dataclass(frozen=True, kw_only=True)
class RunContext:
    facts: RunFacts
    journal: Journal
    executor: Executor
    listener: Listener
    stop: Stop
    jobs: int = 1
    # Seconds before the first retry.
    retry_pause: float = 1
    # Log records are made only for a plan that saves them.
    keeps_records: bool = True
    # For `--stale`. The deferred nodes wait for the last date of a range.
    tracker: "Tracker | None" = None
    deferred: Container[str] = ()
    # The folder for the rows that fail checks, if they are kept.
    failures: Path | None = None
    failed: list[str] = field(default_factory=list)

    def emit(self, event: Event) -> None:
        self.journal.add(event)
        if self.journal.trouble:
            self.stop.request(self.journal.trouble)
        self.listener(event)


def timestamp(moment: datetime | None = None) -> str:
    moment = moment or datetime.now(UTC)
    return moment.isoformat(timespec="microseconds").replace("+00:00", "Z")
