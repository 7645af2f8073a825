"""The console's parts, put together. Nothing here knows of HTTP."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Protocol

from etlx_console.clock import Clock, system_clock
from etlx_console.folder import DataFolder
from etlx_console.orders import Orders
from etlx_console.plans import Workflows
from etlx_console.readers import Readers
from etlx_console.registry import Registry
from etlx_console.scheduler import Scheduler
from etlx_console.state.staleness import Staleness
from etlx_console.state.states import States
from etlx_console.supervisor import Supervisor
from etlx_console.terminal_runs import TerminalRuns

_TICK_SECONDS = 0.25
_PAUSE_AFTER_FAULT = 5
_log = logging.getLogger(__name__)


class Console:
    def __init__(self, folder: DataFolder, registry: Registry, clock: Clock, max_runs: int) -> None:
        self.folder = folder
        self.registry = registry
        self.clock = clock
        self.workflows = Workflows(registry.pipelines)
        self.readers = Readers(registry, self.workflows, folder)
        self.staleness = Staleness(self.readers, clock)
        self.states = States(registry, self.workflows, self.staleness, clock)
        self.terminal_runs = TerminalRuns(registry, self.workflows)
        self.orders = Orders(registry, self.workflows, self.states, self.terminal_runs, clock)
        self.scheduler = Scheduler(registry, clock)
        self.supervisor = Supervisor(
            registry, self.workflows, self.orders, self.readers, folder, clock, max_runs
        )

    @property
    def changes(self) -> int:
        """A number that grows whenever a page may have something new to show."""
        return self.registry.database.changes + self.staleness.changes

    @contextmanager
    def at_work(self) -> Iterator[None]:
        """Schedule and supervise runs in the background. Leaving the block stops no run."""
        stop = threading.Event()
        # The check of what is stale waits for a process, and must not hold up the runs.
        shares = ((self.terminal_runs, self.scheduler, self.supervisor), (self.staleness,))
        threads = [threading.Thread(target=_work, args=(parts, stop)) for parts in shares]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stop.set()
            for thread in threads:
                thread.join()


class _Part(Protocol):
    def tick(self) -> None: ...


def _work(parts: Sequence[_Part], stop: threading.Event) -> None:
    while not stop.wait(_TICK_SECONDS):
        for part in parts:
            try:
                part.tick()
            except Exception:
                # Such as a full disk. The next tick retries whatever was not committed.
                _log.exception("a fault in the %s; trying again", type(part).__name__.lower())
                stop.wait(_PAUSE_AFTER_FAULT)


@contextmanager
def open_console(
    folder: DataFolder, *, clock: Clock = system_clock, max_runs: int = 4
) -> Iterator[Console]:
    with folder.exclusive_use(), closing(Registry(folder.registry)) as registry:
        yield Console(folder, registry, clock, max_runs)
