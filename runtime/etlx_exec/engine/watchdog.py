"""A thread that stops statements when their step must stop, and reports their progress."""

import itertools
import os
import threading
from collections.abc import Callable
from contextlib import suppress

import duckdb

from etlx_exec.engine.instance import Attachment, CursorLink
from etlx_exec.engine.session import Session
from etlx_stores import adapters

# Told, from another thread, how far a node's statement has come: a percentage, if above 0.
ProgressListener = Callable[[str, float], None]
_TICK_SECONDS = 0.05
_TICKS_TO_CANCEL = 10
_LONG_SECONDS = 0.5
_ENVIRONMENT = {name: value for each in adapters() for name, value in each.environment.items()}
# A cluster's worker may have several, and a server sees all their connections as one process's.
_watching: set["Watchdog"] = set()


class Watchdog:
    def __init__(self, sessions: set[Session], on_progress: ProgressListener | None) -> None:
        self.sessions = sessions
        self._on_progress = on_progress
        self._closed = threading.Event()
        _watching.add(self)
        for name, value in _ENVIRONMENT.items():
            os.environ.setdefault(name, value)
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        _watching.discard(self)
        for name, value in _ENVIRONMENT.items():
            if not _watching and os.environ.get(name) == value:
                del os.environ[name]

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
        (session, attachment)
        for watchdog in _watching.copy()
        for session in watchdog.sessions.copy()
        for attachment in session.attached.copy().values()
        if attachment.store.cancel
    ]
    # The server cannot tell one step's queries from another's.
    if all(session in stopping for session, _ in servers):
        for arguments in servers:
            threading.Thread(target=_cancel, args=arguments, daemon=True).start()


def _cancel(session: Session, attachment: Attachment) -> None:
    with suppress(duckdb.Error), session.instance.cursor() as cursor:
        attachment.store.ask(CursorLink(cursor), attachment.alias, attachment.store.cancel)
