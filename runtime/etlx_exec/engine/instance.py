"""A DuckDB instance, and the attachments that it keeps open from one step to the next."""

import os
import shutil
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb

from etlx_exec.engine import extensions, messages, optimizers
from etlx_exec.engine.custody import Custody
from etlx_exec.engine.notes import Notes
from etlx_exec.errors import StepError
from etlx_exec.settings import Settings
from etlx_exec.state.folder import INSTANCES
from etlx_plan.filling import quote_identifier, quote_string
from etlx_stores import Adapter, adapter_for, calls_scan_function

MEMORY = "memory"
# The file format of the oldest DuckDB that we support.
_OLDEST_STORAGE = "v1.5.0"
_CAP_MEGABYTES, _CAP_MEGABYTES_PER_THREAD = 64, 32


@dataclass(frozen=True)
class Attachment:
    """An `attach` operation with its holes filled."""

    # In lower case, and as the author spelt it.
    alias: str
    spelling: str
    sql: str
    kind: str
    # The file that holds it, in full; empty for a server.
    path: str
    # The store's name, safe to print.
    label: str

    @property
    def store(self) -> Adapter:
        return adapter_for(self.kind)


@dataclass(frozen=True)
class CursorLink:
    """An `etlx_stores.Link` that belongs to no step, so nothing logs or stops its statements."""

    cursor: duckdb.DuckDBPyConnection

    def fetch(self, sql: str) -> list[tuple[Any, ...]]:
        return self.cursor.execute(sql).fetchall()


class Instance:
    """Detaching a DuckDB file writes a checkpoint, which costs more than most steps do.

    So a file that a step lets go of stays attached, idle, in case the next step wants it. Idle
    files are detached before any statement that could notice them.
    """

    reuses_cursors = True
    # Whether some SQL has named a function that reads a store that is not attached.
    has_scanned = False
    _is_capped = False

    def __init__(
        self, settings: Settings, *, survives_errors: bool = False, tracks_progress: bool = False
    ) -> None:
        self._tracks_progress = tracks_progress
        self.survives_errors = survives_errors
        self.broken = False
        self.notes = Notes()
        self.custody = Custody()
        self._has_memory_limit = bool(settings.memory_limit)
        # The kinds of store whose settings have been made.
        self._prepared: set[str] = set()
        self._lock = threading.RLock()
        self._loaded: set[str] = set()
        self._attached: dict[str, Attachment] = {}
        self._other_stores: dict[str, str] = {}
        self._users: dict[str, int] = {}
        # What `may_scan` has found, by path.
        self._scanning: dict[str, bool] = {}
        self._cursors: dict[str, list[duckdb.DuckDBPyConnection]] = {}
        self.folder = Path(settings.instances or INSTANCES).absolute() / os.urandom(6).hex()
        config: dict[str, str | bool | int | float | list[str]] = {
            "python_enable_replacements": False,
            "temp_directory": str(self.folder / "spill"),
        }
        if not duckdb.__version__.startswith("1."):
            # By default, DuckDB 2 creates files that DuckDB 1 cannot open.
            config["storage_compatibility_version"] = _OLDEST_STORAGE
        if survives_errors:
            # See `Adapter.lost_connection`. For real fatal errors, `note` does DuckDB's part.
            config["disable_database_invalidation"] = True
        if settings.threads:
            config["threads"] = settings.threads
        if settings.memory_limit:
            config["memory_limit"] = settings.memory_limit
        self._connection = duckdb.connect(":memory:", config=config)
        self._connection.execute(f"SET GLOBAL TimeZone = 'UTC'; {optimizers.disabling()}")
        self.folder.mkdir(parents=True)
        extensions.configure(self._connection, self.folder)

    def cursor(self) -> duckdb.DuckDBPyConnection:
        with self._lock:
            cursor = self._connection.cursor()
        if self._tracks_progress:
            cursor.execute("SET enable_progress_bar = true; SET enable_progress_bar_print = false")
        return cursor

    def take_cursor(self, alias: str) -> duckdb.DuckDBPyConnection | None:
        """One that is as good as new and already uses the database, which saves a statement."""
        with self._lock:
            spare = self._cursors.get(alias)
            return spare.pop() if spare else None

    def leave_cursor(self, alias: str, cursor: duckdb.DuckDBPyConnection) -> None:
        with self._lock:
            if alias == MEMORY or alias in self._attached:
                self._cursors.setdefault(alias, []).append(cursor)
            else:
                cursor.close()

    def load(self, extension: str) -> None:
        with self._lock:
            if extension not in self._loaded:
                extensions.load(self._connection, extension)
                self._loaded.add(extension)
                self._prepare_for(extension)

    def other_stores(self, cursor: duckdb.DuckDBPyConnection | None = None) -> dict[str, str]:
        """The kind of each attachment that is no DuckDB file, by its alias.

        Call it after an ATTACH, since DuckDB opens a SQLite file as one without being told to.
        """
        listing = (
            "SELECT database_name, type FROM duckdb_databases()"
            " WHERE type <> 'duckdb' AND NOT starts_with(database_name, '__ducklake_metadata_')"
        )
        with self._lock:
            found = dict((cursor or self._connection).execute(listing).fetchall())
            for kind in found.values():
                self._prepare_for(kind)
        return found

    def may_scan(self, file: Attachment) -> bool:
        """Whether a view in a DuckDB file may call a function that reads another store."""
        with self._lock:
            if file.path not in self._scanning:
                if self.other_stores():  # listing the views would read every server's catalog
                    return True
                views = "SELECT sql FROM duckdb_views() WHERE lower(database_name) = "
                found = self._connection.execute(views + quote_string(file.alias)).fetchall()
                self._scanning[file.path] = any(calls_scan_function(sql) for (sql,) in found)
            return self._scanning[file.path]

    def cap_memory(self) -> None:
        """Keep rows on disk that DuckDB would otherwise cache, unless the user has set a limit."""
        if not self._has_memory_limit:
            [(threads,)] = self._connection.execute("SELECT current_setting('threads')").fetchall()
            cap = _CAP_MEGABYTES + _CAP_MEGABYTES_PER_THREAD * threads
            self._connection.execute(f"SET GLOBAL memory_limit = '{cap}MB'")
            self._is_capped = True

    def lift_memory_cap(self) -> bool:
        """Says whether there was one."""
        was_capped, self._is_capped = self._is_capped, False
        if was_capped:
            self._connection.execute("RESET GLOBAL memory_limit")
        return was_capped

    def attach(self, wanted: Attachment) -> dict[str, str]:
        """Returns its entry in `other_stores`, if it has one."""
        alias = wanted.alias
        with self._lock:
            if self._attached.get(alias) == wanted:
                # Another connection may have changed a server's tables since.
                wanted.store.refresh(CursorLink(self._connection))
            else:
                self._make_room(wanted)
                origin = self.custody.origin(wanted.path)
                self._connection.execute(wanted.sql)
                self._other_stores = self.other_stores()
                if wanted.path and alias not in map(str.lower, self._other_stores):
                    self.custody.attached(wanted.path, origin)
                self._attached[alias] = wanted
            self._users[alias] = self._users.get(alias, 0) + 1
            return {
                name: kind for name, kind in self._other_stores.items() if name.lower() == alias
            }

    def release(self, alias: str, *, keep: bool = True) -> None:
        with self._lock:
            self._users[alias] -= 1
            if not self._users[alias] and not (keep and self._attached[alias].path):
                self._detach(alias)

    def reopen(self, file: Attachment) -> None:
        """Leaves alone a file that other steps are using, since none of them writes it."""
        with self._lock:
            if self._users.get(file.alias, 1) == 1:
                self._connection.execute(f"DETACH DATABASE {quote_identifier(file.alias)}")
                self._connection.execute(file.sql)

    def detach_idle(self) -> None:
        with self._lock:
            for alias in self._idle():
                self._detach(alias)

    def note(self, error: duckdb.Error) -> None:
        """After a fatal error nothing more may be written, not even a checkpoint."""
        fatal = isinstance(error, duckdb.FatalException | duckdb.InternalException)
        if fatal and not messages.lost_server(error):
            self.broken = True
            with self._lock, suppress(duckdb.Error):
                self._connection.execute("PRAGMA disable_checkpoint_on_shutdown")

    def check(self) -> None:
        if self.broken:
            raise StepError("DuckDB had to stop after a fatal error")

    def close(self) -> None:
        self._connection.close()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _prepare_for(self, kind: str) -> None:
        if kind not in self._prepared:
            self._prepared.add(kind)
            for setting in adapter_for(kind).values.settings:
                self._connection.execute(f"SET GLOBAL {setting}")

    def _idle(self) -> list[str]:
        return [alias for alias, users in self._users.items() if not users]

    def _make_room(self, wanted: Attachment) -> None:
        for alias in self._idle():
            if alias == wanted.alias or self._attached[alias].path == wanted.path:
                self._detach(alias)
        if wanted.alias in self._attached:
            raise StepError(f"another running step has a database named {wanted.alias}")

    def _detach(self, alias: str) -> None:
        path = self._attached.pop(alias).path
        del self._users[alias]
        self.notes.forget(alias)
        for cursor in self._cursors.pop(alias, ()):
            cursor.close()
        if not self.broken:
            self._connection.execute(f"DETACH DATABASE IF EXISTS {quote_identifier(alias)}")
            self.custody.detached(path)
