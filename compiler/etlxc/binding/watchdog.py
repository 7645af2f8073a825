"""Interrupt a connection that takes too long."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import duckdb

_PAUSE_SECONDS = 0.05


class Watchdog:
    """One thread for all steps, because starting one takes as long as binding a small query."""

    def __init__(self) -> None:
        self._deadlines: dict[duckdb.DuckDBPyConnection, float] = {}
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def close(self) -> None:
        self._closed.set()
        if self._thread.ident:
            self._thread.join()

    @contextmanager
    def limit(self, cursor: duckdb.DuckDBPyConnection, seconds: float) -> Iterator[None]:
        if not self._thread.ident:  # no sooner, so that the process can fork until then
            self._thread.start()
        with self._lock:
            self._deadlines[cursor] = time.monotonic() + seconds
        try:
            yield
        finally:
            with self._lock:
                del self._deadlines[cursor]

    def _watch(self) -> None:
        # DuckDB ignores an interrupt that comes between statements, so keep sending it.
        while not self._closed.wait(_PAUSE_SECONDS):
            with self._lock:
                for cursor, deadline in self._deadlines.items():
                    if time.monotonic() > deadline:
                        with suppress(duckdb.Error):
                            cursor.interrupt()
