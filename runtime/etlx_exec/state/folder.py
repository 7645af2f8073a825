"""Enter the working folder, lock it against other runs, and remove old files from `.etlx/`."""

import os
import shutil
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import chdir, closing, contextmanager
from datetime import datetime
from pathlib import Path

from etlx_exec.errors import UsageError

STATE = Path(".etlx")
RUNS = STATE / "runs"
SCRATCH = STATE / "scratch"
# A folder for each open DuckDB instance, for what does not fit in memory.
INSTANCES = STATE / "tmp"
_LOCK = STATE / "lock"
_OWNER = STATE / "owner"

RUN_DAYS = 90
SCRATCH_DAYS = 7
# Long enough to outlast `--history`, which takes the lock for a moment to see if it is free.
_LOCK_SECONDS = 0.25
_in_use = threading.Lock()


@contextmanager
def working_in(directory: Path, environment: Mapping[str, str]) -> Iterator[None]:
    """DuckDB and its drivers read the process's folder and environment, so both are changed."""
    if not directory.is_dir():
        raise UsageError(f"the working folder {directory} does not exist")
    if not _in_use.acquire(blocking=False):
        raise UsageError("this process is running a plan already; use a process for each run")
    try:
        with chdir(directory), variables({**added_variables(), **environment}):
            yield
    finally:
        _in_use.release()


def create() -> None:
    """Make `.etlx/`, private to the user and ignored by git."""
    STATE.mkdir(mode=0o700, exist_ok=True)
    if STATE.stat().st_mode & 0o077:  # an earlier release made it, or a person did
        STATE.chmod(0o700)
    (STATE / ".gitignore").write_text("*\n")


@contextmanager
def exclusive_use() -> Iterator[None]:
    """Lock the folder against other runs. The lock is released if the process dies."""
    with storing_state():
        create()
        RUNS.mkdir(exist_ok=True)
        SCRATCH.mkdir(mode=0o700, exist_ok=True)
        lock = take_lock(_LOCK, _LOCK_SECONDS)
    if lock is None:
        owner = _OWNER.read_text() if _OWNER.exists() else ""
        raise UsageError(f"{owner or 'another run'} is using {Path.cwd()}; wait until it ends")
    with closing(lock):
        with storing_state():
            claim("a run")
        shutil.rmtree(INSTANCES, ignore_errors=True)
        yield


def claim(run: str) -> None:
    """Record who holds the lock, for the error that a second run prints."""
    _OWNER.write_text(f"{run} (process {os.getpid()})")


def last_claim() -> int:
    """A number that changes whenever a run takes the folder. Asking takes no lock."""
    return _OWNER.stat().st_mtime_ns if _OWNER.exists() else 0


def is_running(directory: Path, run_id: str) -> bool:
    owner = directory / _OWNER
    if not owner.exists() or run_id not in owner.read_text():
        return False
    lock = take_lock(directory / _LOCK, 0)
    if lock:
        lock.close()
    return lock is None


@contextmanager
def storing_state() -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise UsageError(f"cannot keep the run's state in {STATE.absolute()}: {cause}") from error


def scratch_folder(date: datetime) -> Path:
    return SCRATCH / f"{date:%Y%m%d%H%M%S}"


def journal_names(directory: Path = Path()) -> list[str]:
    """Oldest first. They are numbered, because a clock can be set back."""
    # A run each minute leaves 130,000, which is too many to make paths of.
    names = os.listdir(directory / RUNS) if (directory / RUNS).is_dir() else []  # noqa: PTH208
    return sorted(name for name in names if name[:8].isdigit() and name.endswith(".jsonl"))


def prune(date: datetime) -> None:
    """Remove what is old, but not the files that a run for this date may want."""
    now = time.time()
    for journal in map(RUNS.joinpath, journal_names()):
        if now - journal.stat().st_mtime < RUN_DAYS * 86400:
            break
        journal.unlink()
    for folder in set(SCRATCH.iterdir()) - {scratch_folder(date)}:
        newest = max(path.lstat().st_mtime for path in (folder, *folder.glob("*")))
        if now - newest > SCRATCH_DAYS * 86400:
            shutil.rmtree(folder, ignore_errors=True)


def take_lock(file: Path, seconds: float) -> sqlite3.Connection | None:
    # SQLite is the standard library's one file lock that works on every system.
    lock = sqlite3.connect(file, timeout=seconds, isolation_level=None)
    try:
        lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        lock.close()
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        return None
    return lock


def added_variables() -> dict[str, str]:
    """What a run adds to the real environment: `.env`, and the Go ETLX's `CWD` and `TMP`."""
    import tempfile

    defaults = {"CWD": str(Path.cwd()), "TMP": tempfile.gettempdir()}
    return {name: value for name, value in defaults.items() if name not in os.environ} | dotenv()


def dotenv() -> dict[str, str]:
    """What `.env` sets and the real environment does not. `${NAME}` in a value is only text."""
    if not Path(".env").is_file():
        return {}
    from dotenv.parser import parse_stream

    try:
        with Path(".env").open(encoding="utf-8-sig") as file:
            lines = list(parse_stream(file))
    except OSError as error:
        raise UsageError(f"cannot read .env: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise UsageError("cannot read .env: it is not UTF-8 text") from error
    if broken := next((line.original for line in lines if line.error), None):
        blank = broken.string[: -len(broken.string.lstrip())]
        number = broken.line + blank.count("\n")
        raise UsageError(f"cannot read .env: line {number} is not NAME=value, or has an open quote")
    return {
        line.key: line.value
        for line in lines
        if line.key and line.value is not None and line.key not in os.environ
    }


@contextmanager
def variables(values: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables until the block ends."""
    before = {name: os.environ.get(name) for name in values}
    try:
        for name, value in values.items():
            if "\0" in name + value or "=" in name:
                raise UsageError(f"{name!r} cannot be set as an environment variable")
            os.environ[name] = value
        yield
    finally:
        for name, old in before.items():
            if old is not None:
                os.environ[name] = old
            elif name in os.environ:
                del os.environ[name]
