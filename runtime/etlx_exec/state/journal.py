"""A run's journal: a file of JSON lines that only grows, so a crash can cut off only its end."""

import itertools
import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import msgspec
from msgspec import Struct

from etlx_exec.call import Call
from etlx_exec.errors import StepError, UsageError
from etlx_exec.executor import LogRecord, Progress
from etlx_exec.state.folder import RUNS, journal_names
from etlx_plan.events import Event

FORMAT = 1


class _Entry(Struct, frozen=True, kw_only=True, tag_field="event"):
    pass


class Header(_Entry, frozen=True, tag="header"):
    """The first line."""

    format: int
    run_id: str
    date: datetime
    started: datetime
    call: Call


class Mark(_Entry, frozen=True, tag="mark", omit_defaults=True):
    """How far a step has come. The last mark holds."""

    node: str
    step: str
    progress: Progress
    fingerprint: str
    # For LOGS: how many of the run's records are saved once it commits.
    records: int = 0


class Logged(_Entry, frozen=True, tag="record"):
    record: LogRecord


class _Version(Struct):
    format: int


Entry = Header | Mark | Logged | Event


class Journal:
    """Without a file it lives in memory alone, as a dry run needs."""

    def __init__(self, header: Header) -> None:
        self.header = header
        self.marks: dict[tuple[str, str], Mark] = {}
        self.records: list[LogRecord] = []
        # For each LOGS node, how many of the records it has saved.
        self.saved: dict[str, int] = {}
        # Why the file can take no more. What it holds so far stays true.
        self.trouble = ""
        self._file: int | None = None
        self._lock = threading.Lock()

    def create(self, number: int) -> None:
        path = RUNS / f"{number:08}.{self.header.run_id}.jsonl"
        unnamed = RUNS / "new.tmp"
        unnamed.write_bytes(msgspec.json.encode(self.header))
        unnamed.replace(path)
        self.append_to(path)

    def append_to(self, path: Path) -> None:
        self._file = os.open(path, os.O_WRONLY | os.O_APPEND)
        os.write(self._file, b"\n")  # ends a line that a crash cut off

    def add(self, entry: Entry) -> None:
        with self._lock:
            self.recall(entry)
            if self._file is not None and not self.trouble:
                line = msgspec.json.encode(entry) + b"\n"
                try:
                    while line:
                        line = line[os.write(self._file, line) :]
                except OSError as error:
                    self._note(error)

    def recall(self, entry: Entry) -> None:
        if isinstance(entry, Mark):
            self.marks[entry.node, entry.step] = entry
            if entry.records and entry.progress in ("committed", "done"):
                self.saved[entry.node] = entry.records
        elif isinstance(entry, Logged):
            self.records.append(entry.record)

    def sync(self) -> None:
        """Return only when all entries would survive a power cut."""
        if self._file is not None and not self.trouble:
            try:
                os.fsync(self._file)
            except OSError as error:
                self._note(error)
        if self.trouble:
            raise StepError(self.trouble)

    def close(self) -> None:
        if self._file is not None:
            os.close(self._file)
            self._file = None

    def _note(self, error: OSError) -> None:
        self.trouble = f"cannot keep the run's state in {RUNS}: {error.strerror}"


def free_numbers() -> Iterator[int]:
    earlier = journal_names()
    yield from itertools.count(int(earlier[-1][:8]) + 1 if earlier else 1)


def newest_journals(directory: Path = Path()) -> Iterator[Path]:
    return (directory / RUNS / name for name in reversed(journal_names(directory)))


def read_journal(path: Path) -> tuple[Header, Iterator[Entry]]:
    try:
        first, *lines = path.read_bytes().split(b"\n")
        found = msgspec.json.decode(first, type=_Version).format
        if found != FORMAT:
            raise UsageError(f"{path} has format {found}, and this release reads {FORMAT}")
        return msgspec.json.decode(first, type=Header), _entries(lines)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UsageError(f"{path} is damaged: {error}") from error


def _entries(lines: list[bytes]) -> Iterator[Entry]:
    decoder = msgspec.json.Decoder(Entry)
    for line in lines:
        # Nothing was done on the strength of a line that was cut off.
        with suppress(msgspec.DecodeError, UnicodeDecodeError):
            yield decoder.decode(line)
