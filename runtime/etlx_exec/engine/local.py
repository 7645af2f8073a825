"""The executor that runs steps in this process."""

import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

import duckdb

from etlx_exec.engine.attempt import Attempt
from etlx_exec.engine.instance import Instance
from etlx_exec.engine.session import Session
from etlx_exec.engine.step import run_step
from etlx_exec.errors import UsageError
from etlx_exec.executor import Checkpoint, StepRequest, StepResult
from etlx_exec.settings import Settings
from etlx_exec.stopping import Stop

# Told, from another thread, how far a node's statement has come, in percent.
ProgressListener = Callable[[str, float], None]
_WATCH_SECONDS = 0.1


class LocalExecutor:
    """Steps share one DuckDB instance, unless the plan says that they could change it."""

    def __init__(self, settings: Settings, on_progress: ProgressListener | None = None) -> None:
        self._settings = settings
        self._on_progress = on_progress
        try:
            self._shared = Instance(settings)
        except (duckdb.Error, OSError) as error:
            raise UsageError(f"cannot start DuckDB: {error}") from error
        self._replacing = threading.Lock()
        self._sessions: set[Session] = set()
        self._closed = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def run(self, request: StepRequest, stop: Stop, checkpoint: Checkpoint) -> StepResult:
        result = run_step(Attempt(request, stop, checkpoint, self._connect))
        if result.status == "failed":
            with self._replacing:
                if self._shared.is_broken():
                    self._shared.close()
                    self._shared = Instance(self._settings)
        return result

    def close(self) -> None:
        self._closed.set()
        self._shared.close()

    @contextmanager
    def _connect(self, attempt: Attempt, private: bool) -> Iterator[Session]:
        with self._replacing:
            shared = self._shared
        if private:
            shared.detach_idle()
            with closing(Instance(self._settings)) as own, self._session(attempt, own) as session:
                yield session
        else:
            with self._session(attempt, shared) as session:
                yield session

    @contextmanager
    def _session(self, attempt: Attempt, instance: Instance) -> Iterator[Session]:
        session = Session(attempt, instance, self._settings.lock_wait)
        if self._on_progress:
            session.cursor.execute("SET enable_progress_bar = true")
            session.cursor.execute("SET enable_progress_bar_print = false")
        self._sessions.add(session)
        instance.sessions.add(session)
        try:
            yield session
        finally:
            self._sessions.remove(session)
            instance.sessions.remove(session)

    def _watch(self) -> None:
        # DuckDB forgets an interrupt that comes between statements, so it is sent again and again.
        while not self._closed.wait(_WATCH_SECONDS):
            for session in self._sessions.copy():
                if session.attempt.stop.reason:
                    session.interrupt()
                elif self._on_progress and (percent := session.percent_done()) >= 0:
                    self._on_progress(session.attempt.request.node, percent)
