"""Ask work to stop: by a signal, by a caller, or when its time is up."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from etlx_exec.errors import Stopped

POLL_SECONDS = 0.05
# Wrappers such as `timeout` deliver one signal twice.
_ECHO_SECONDS = 1.0


class Stop:
    """A flag that work polls. It takes no lock, so a signal handler may set it."""

    def __init__(self, parent: "Stop | None" = None, timeout: float | None = None) -> None:
        self._parent = parent
        self._timeout = timeout
        self._began = time.monotonic()
        self._requested = ""

    def request(self, reason: str = "the run was interrupted") -> None:
        self._requested = self._requested or reason

    @property
    def reason(self) -> str:
        """Why the work must stop, or nothing."""
        if reason := self._requested or (self._parent.reason if self._parent else ""):
            return reason
        if self._timeout is not None and self.age > self._timeout:
            return f"timed out after {self._timeout:g} s"
        return ""

    @property
    def age(self) -> float:
        return time.monotonic() - self._began

    def check(self) -> None:
        if self.reason:
            raise Stopped(self.reason)

    def sleep(self, seconds: float) -> None:
        """Wait, but no longer than until the work must stop."""
        end = time.monotonic() + seconds
        while not self.reason and (left := end - time.monotonic()) > 0:
            time.sleep(min(left, POLL_SECONDS))


@contextmanager
def stopping_on_signals(stop: Stop) -> Iterator[None]:
    """The first Ctrl-C or SIGTERM asks the run to stop. A second has its usual effect."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    first: float | None = None

    def handle(number: int, frame: FrameType | None) -> None:
        nonlocal first
        if first is None:
            first = time.monotonic()
            stop.request(f"the run was interrupted by {signal.Signals(number).name}")
        elif time.monotonic() - first > _ECHO_SECONDS:
            signal.signal(number, usual[number])
            signal.raise_signal(number)

    numbers: tuple[int, ...] = (signal.SIGINT, signal.SIGTERM)
    usual = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
