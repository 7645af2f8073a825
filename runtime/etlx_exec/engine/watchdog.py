"""A thread that stops statements when their step must stop, and reports their progress."""

import itertools
import os
import threading
from collections.abc import Callable

from etlx_exec.engine import postgres
from etlx_exec.engine.session import Session

# Told, from another thread, how far a node's statement has come: a percentage, if above 0.
ProgressListener = Callable[[str, float], None]
_TICK_SECONDS = 0.05
_TICKS_TO_CANCEL = 10
_LONG_SECONDS = 0.5
# A cluster's worker may have several, and a server sees all their connections as one process's.
_watching: set["Watchdog"] = set()


class Watchdog:
    def __init__(self, sessions: set[Session], on_progress: ProgressListener | None) -> None:
        self.sessions = sessions
        self._on_progress = on_progress
        self._closed = threading.Event()
        _watching.add(self)
        os.environ.setdefault("PGAPPNAME", postgres.APPLICATION_NAME)
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        _watching.discard(self)
        if not _watching and os.environ.get("PGAPPNAME") == postgres.APPLICATION_NAME:
            del os.environ["PGAPPNAME"]

    def _watch(self) -> None:
        for tick in itertools.count(1):
            if self._closed.wait(_TICK_SECONDS):
                return
            sessions = self.sessions.copy()
            # DuckDB forgets an interrupt that comes between statements, so it is sent again.
            stopping = {each for each in sessions if each.attempt.stop.reason and each.interrupt()}
            if stopping and tick % _TICKS_TO_CANCEL == 0:
                _cancel_on_servers(stopping)
            if self._on_progress:
                for session in sessions - stopping:
                    if session.attempt.stop.age > _LONG_SECONDS:
                        self._on_progress(session.attempt.request.node, session.percent_done())


def _cancel_on_servers(stopping: set[Session]) -> None:
    servers = [
        (session, store.alias)
        for watchdog in _watching.copy()
        for session in watchdog.sessions.copy()
        for store in session.attached.copy().values()
        if store.kind == "postgres"
    ]
    # The server cannot tell one step's queries from another's.
    if all(session in stopping for session, _ in servers):
        for session, alias in servers:
            arguments = (session.instance.cursor, alias)
            threading.Thread(target=postgres.cancel_queries, args=arguments, daemon=True).start()
