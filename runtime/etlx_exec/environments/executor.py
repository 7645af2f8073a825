"""The executor that performs steps in an environment."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import datetime

import duckdb
from msgspec.structs import replace

from etlx_exec import delivery
from etlx_exec.engine.attempt import Attempt
from etlx_exec.engine.session import Session
from etlx_exec.engine.step import run_step
from etlx_exec.engine.watchdog import ProgressListener, Watchdog
from etlx_exec.environments.confinement import confined
from etlx_exec.environments.connection import OverlayConnection
from etlx_exec.environments.files import Files, RedirectedOutputs
from etlx_exec.environments.folder import FILES, Environment, Item
from etlx_exec.environments.instances import Instances
from etlx_exec.environments.interpreter import OverlayInterpreter
from etlx_exec.environments.overlays import Overlays, RealCatalogs
from etlx_exec.errors import StepError, UsageError
from etlx_exec.executor import Checkpoint, StepRequest, StepResult
from etlx_exec.settings import Settings
from etlx_exec.state.folder import scratch_folder, variables
from etlx_exec.stopping import Stop
from etlx_plan.operations import Attach, LoadExtension, WriteLog
from etlx_plan.text import OutputHole
from etlx_plan.walk import find_all
from etlx_stores import adapters

_LOGS = "the run's log records"
_FILES_SHOWN = 3


class EnvironmentExecutor:
    """It runs one step at a time."""

    def __init__(
        self,
        environment: Environment,
        settings: Settings,
        on_progress: ProgressListener | None = None,
        started: datetime | None = None,
    ) -> None:
        self._started = started
        # What the run has not done because it would reach outside.
        self.held_back: list[str] = []
        self._environment = environment
        self._settings = replace(settings, instances=str(environment.temporary))
        self._instances = Instances(self._settings, tracks_progress=bool(on_progress))
        self._catalogs: RealCatalogs = {}
        self._sessions: set[Session] = set()
        self._watchdog = Watchdog(self._sessions, on_progress)
        # What the step in hand has written; None until that is known.
        self._written: set[Item] | None = None

    def run(self, request: StepRequest, stop: Stop, checkpoint: Checkpoint) -> StepResult:
        attempt, held_before = (
            Attempt(self._private(request), stop, checkpoint),
            len(self.held_back),
        )
        self._written = set()
        if any(find_all(WriteLog, request.step)):
            self.held_back.append(_LOGS)
            result = StepResult(status="skipped", progress="skipped")
        else:
            result = self._run(attempt, is_private=request.step.private)
        files = sorted(item.name for item in self._written or () if item.place == FILES)
        notes = [f"held back: {each}" for each in self.held_back[held_before:]]
        notes += (attempt.mask(f"wrote {self._shown(path)}") for path in files[:_FILES_SHOWN])
        notes += [f"and {len(files) - _FILES_SHOWN:,} more"] * (len(files) > _FILES_SHOWN)
        return replace(result, message="; ".join(filter(None, (result.message, *notes))))

    @contextmanager
    def connect(
        self, attempt: Attempt, *, only_reads: bool = False, is_private: bool = True
    ) -> Iterator[Session]:
        """Perform operations on the session with an `OverlayInterpreter`."""
        with ExitStack() as stack:
            instance = stack.enter_context(self._instances.lend(attempt, is_private=is_private))
            outputs = find_all(OutputHole, attempt.request.step)
            files = Files(self._environment, (attempt.values.fill(each.path) for each in outputs))
            files.remove_links()
            stack.callback(files.remove_links)
            overlays = Overlays(self._environment, attempt, instance, files, self._catalogs)
            session = Session(attempt, instance, self._settings.lock_wait, self._sessions)
            session.exact = connection = OverlayConnection(session, overlays, files)
            session.outputs = RedirectedOutputs(files)
            connection.redirects_copies = not only_reads
            self._sessions.add(session)
            stack.callback(self._sessions.remove, session)
            self._written = None
            try:
                yield session
            finally:
                self.held_back += connection.held_back
                with suppress(duckdb.Error):
                    self._written = set() if only_reads else overlays.written() | files.written()
            # A file that the step has written may be the one that a store is read from next.
            wrote_files = any(item.place == FILES for item in self._written or ())
            if overlays.are_slow_to_open() and not (is_private or wrote_files):
                with suppress(duckdb.Error):
                    overlays.close()
                    self._instances.keep()

    def close(self) -> None:
        self._watchdog.close()
        self._instances.close()

    def _run(self, attempt: Attempt, *, is_private: bool) -> StepResult:
        environment, node = self._environment, attempt.request.node
        if environment.manifest.running:
            message = "an earlier step has left the environment in doubt; run it again"
            return StepResult(status="failed", progress="untouched", message=message)
        environment.manifest.running = node
        environment.save()
        self._before_reading(attempt)
        connection = self.connect(attempt, is_private=is_private)
        with _temporary_files_in(str(environment.temporary)):
            result = confined(
                lambda: run_step(attempt, connection, delivery.perform, OverlayInterpreter),
                environment.path,
                installs=any(find_all(LoadExtension, attempt.request.step)),
            )
        if self._written is not None:
            environment.manifest.nodes.setdefault(node, set()).update(self._written)
            environment.manifest.running = ""
            environment.save()
        return result

    def _private(self, request: StepRequest) -> StepRequest:
        scratch = self._environment.path / "scratch" / scratch_folder(request.run.date).name
        started = self._started or request.run.started
        run = replace(request.run, scratch=scratch.as_posix(), started=started)
        return replace(request, run=run, step=replace(request.step, private=True))

    def _before_reading(self, attempt: Attempt) -> None:
        for attach in find_all(Attach, attempt.request.step):
            with suppress(StepError):  # the step itself will report it
                path = attempt.values.fill(attempt.request.run.stores[attach.store].path or "")
                for adapter in adapters() if path else ():
                    adapter.imitation.before_reading(os.path.expanduser(path))  # noqa: PTH111

    def _shown(self, path: str) -> str:
        return os.path.relpath(self._environment.file(path))


@contextmanager
def reading_session(name: str, attempt: Attempt, settings: Settings) -> Iterator[Session]:
    """A session in which queries see the environment's tables and files."""
    with Environment.named(name, must_exist=True).locked(settings.lock_wait) as environment:
        if environment.manifest.running:
            raise UsageError(f"a run in the environment `{name}` was cut short; run it again")
        with (
            closing(EnvironmentExecutor(environment, settings)) as executor,
            executor.connect(attempt, only_reads=True) as session,
        ):
            yield session


@contextmanager
def _temporary_files_in(folder: str) -> Iterator[None]:
    """For libraries' own files. `<tmp>` in a pipeline still means the real folder."""
    with variables({"ETL_TMPDIR": os.environ.get("ETL_TMPDIR") or tempfile.gettempdir()}):
        before, tempfile.tempdir = tempfile.tempdir, folder
        try:
            yield
        finally:
            tempfile.tempdir = before
