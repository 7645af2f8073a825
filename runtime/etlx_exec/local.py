"""The executor that runs steps in this process."""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import duckdb

from etlx_exec import delivery
from etlx_exec.engine.attempt import Attempt
from etlx_exec.engine.custody import Custody
from etlx_exec.engine.instance import Instance
from etlx_exec.engine.interpreter import Interpreter
from etlx_exec.engine.link import SessionLink
from etlx_exec.engine.session import Session
from etlx_exec.engine.step import run_step
from etlx_exec.engine.stores import Stores
from etlx_exec.engine.watchdog import ProgressListener, Watchdog
from etlx_exec.errors import UsageError
from etlx_exec.executor import Checkpoint, StepRequest, StepResult
from etlx_exec.settings import Settings
from etlx_exec.stopping import POLL_SECONDS, Stop
from etlx_stores import Link


class LocalExecutor:
    """Steps share one DuckDB instance, unless the plan says that they could change it."""

    def __init__(self, settings: Settings, on_progress: ProgressListener | None = None) -> None:
        self._new_instance = partial(Instance, settings, tracks_progress=bool(on_progress))
        self._lock_wait = settings.lock_wait
        try:
            self._shared = self._new_instance()
        except (duckdb.Error, OSError) as error:
            raise UsageError(f"cannot start DuckDB: {error}") from error
        self._replacing = threading.Lock()
        self._sessions: set[Session] = set()
        self._watchdog = Watchdog(self._sessions, on_progress)

    def run(self, request: StepRequest, stop: Stop, checkpoint: Checkpoint) -> StepResult:
        attempt = Attempt(request, stop, checkpoint)
        return run_step(attempt, self.connect(attempt), delivery.perform)

    @contextmanager
    def inspect(self, request: StepRequest, stop: Stop) -> Iterator[Link]:
        """A connection with the step's stores attached, for queries that change nothing."""
        with self.connect(Attempt(request, stop, lambda progress: None)) as session:
            stores = Stores(session, private=False)
            try:
                Interpreter(session, stores, delivery.perform).run(request.step.connect)
                yield SessionLink(session)
            finally:
                session.close()
                stores.release_all()

    @property
    def custody(self) -> Custody:
        return self._shared.custody

    def detach_idle(self) -> None:
        self._shared.detach_idle()

    def close(self) -> None:
        self._watchdog.close()
        self._shared.close()

    @contextmanager
    def connect(self, attempt: Attempt) -> Iterator[Session]:
        survives_errors = attempt.may_lose_connection
        with ExitStack() as stack:
            with self._replacing:
                if self._shared.broken or (survives_errors and not self._shared.survives_errors):
                    self._replace_shared(survives_errors)
                instance = self._shared
                if attempt.request.step.private:
                    instance.detach_idle()
                    instance = self._new_instance(survives_errors=survives_errors)
                    stack.callback(instance.close)
                    if attempt.request.step.copies_rows:
                        instance.cap_memory()
                session = Session(attempt, instance, self._lock_wait, self._sessions)
                self._sessions.add(session)
                stack.callback(self._sessions.remove, session)
            yield session

    def _replace_shared(self, survives_errors: bool) -> None:
        """Wait for the steps that use it, since closing it under a statement is not safe."""
        while any(session.instance is self._shared for session in self._sessions.copy()):
            time.sleep(POLL_SECONDS)
        self._shared.close()
        self._shared = self._new_instance(survives_errors=survives_errors)
