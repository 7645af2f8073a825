"""The console's parts, put together. Nothing here knows of HTTP."""

import logging
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager

from etlx_console.clock import Clock, system_clock
from etlx_console.folder import DataFolder
from etlx_console.orders import Orders
from etlx_console.plans import Workflows
from etlx_console.registry import Registry
from etlx_console.scheduler import Scheduler
from etlx_console.supervisor import Supervisor

_TICK_SECONDS = 0.25
_PAUSE_AFTER_FAULT = 5
_log = logging.getLogger(__name__)


class Console:
    def __init__(self, folder: DataFolder, registry: Registry, clock: Clock, max_runs: int) -> None:
        self.folder = folder
        self.registry = registry
        self.clock = clock
        self.workflows = Workflows(registry.pipelines)
        self.orders = Orders(registry, self.workflows, clock)
        self.scheduler = Scheduler(registry, clock)
        self.supervisor = Supervisor(registry, self.workflows, folder, clock, max_runs)

    @contextmanager
    def at_work(self) -> Iterator[None]:
        """Schedule and supervise runs in the background. Leaving the block stops no run."""
        stop = threading.Event()
        thread = threading.Thread(target=self._work, args=(stop,), name="runs")
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def _work(self, stop: threading.Event) -> None:
        while not stop.wait(_TICK_SECONDS):
            for part in (self.scheduler, self.supervisor):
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
