"""The DuckDB instances of an environment's steps.

Each step has its own, so that a real store is held only while it is used. But opening a DuckDB
file reads its whole catalog, so a step on large files leaves its instance to the next on the same.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from etlx_exec.engine.attempt import Attempt
from etlx_exec.engine.instance import Instance
from etlx_exec.engine.waiting import is_waited_for
from etlx_exec.errors import StepError
from etlx_exec.settings import Settings
from etlx_plan.operations import Attach
from etlx_plan.walk import find_all

# The path and the SQL of each ATTACH.
_Opened = list[tuple[str, str]]


class Instances:
    def __init__(self, settings: Settings, *, tracks_progress: bool) -> None:
        self._settings, self._tracks_progress = settings, tracks_progress
        self._held: Instance | None = None
        self._opened: _Opened = []
        self._is_kept = False

    @contextmanager
    def lend(self, attempt: Attempt, *, is_private: bool) -> Iterator[Instance]:
        opened = [] if is_private else _duckdb_files(attempt)
        if opened != self._opened or any(is_waited_for(path) for path, _ in opened):
            self.close()
        self._held = instance = self._held or self._new(attempt)
        self._opened, self._is_kept = opened, False
        try:
            yield instance
        finally:
            if not (opened and self._is_kept) or instance.broken:
                self.close()

    def keep(self) -> None:
        """Say that the step has left nothing on its instance but the real stores."""
        self._is_kept = True

    def close(self) -> None:
        if held := self._held:
            self._held = None
            held.close()

    def _new(self, attempt: Attempt) -> Instance:
        instance = Instance(
            self._settings,
            survives_errors=attempt.may_lose_connection,
            tracks_progress=self._tracks_progress,
        )
        instance.reuses_cursors = False
        return instance


def _duckdb_files(attempt: Attempt) -> _Opened:
    """Nothing, if the step also attaches a store of another kind."""
    values, stores = attempt.values, attempt.request.run.stores
    attaches = [(stores[each.store], each) for each in find_all(Attach, attempt.request.step)]
    if all(store.kind == "duckdb" and store.path for store, _ in attaches):
        with suppress(StepError):  # the step itself will report it
            return [
                (os.path.expanduser(values.fill(store.path or "")), values.fill_lines(each.sql))  # noqa: PTH111
                for store, each in attaches
            ]
    return []
