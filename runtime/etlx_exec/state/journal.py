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
from etlx_exec.executor import LogRecord
from etlx_exec.state.folder import RUNS, journal_names
from etlx_exec.state.marks import JournalEntry, Mark, Marks, Renamed, Restarted
from etlx_plan.events import Event

# Format 2 only adds keys and entries to format 1, so both are read alike.
FORMAT = 2


class Header(JournalEntry, frozen=True, tag="header", omit_defaults=True):
    """The first line."""

    format: int
    run_id: str
    date: datetime
    started: datetime
    call: Call
    # For `--changed-since`: the old plan's steps.
    inherited: tuple[Mark, ...] = ()

    @property
    def refreshes_fully(self) -> bool:
        return self.call.full_refresh and self.date == self.call.first


class Logged(JournalEntry, frozen=True, tag="record"):
    record: LogRecord


class _Version(Struct):
    format: int


Entry = Header | Mark | Renamed | Restarted | Logged | Event


class Journal:
    """Without `create` or `append_to` it stays in memory, as a dry run needs."""

    def __init__(self, header: Header) -> None:
        self.header = header
        self.marks = Marks()
        for mark in header.inherited:
            self.marks.add(mark)
        self.records: list[LogRecord] = []
        # For each LOGS node, how many of the records it has saved.
        self.saved: dict[str, int] = {}
        # Why writing to the file has failed, if it has. What the file holds stays true.
        self.trouble = ""
        self._file: int | None = None
        self._lock = threading.Lock()

    def create(self, number: int) -> None:
        path = RUNS / f"{number:08}.{self.header.run_id}.jsonl"
        unnamed = RUNS / "new.tmp"
        stored = msgspec.structs.replace(self.header, call=self.header.call.without_secrets())
        unnamed.write_bytes(msgspec.json.encode(stored))
        unnamed.replace(path)
        self.append_to(path)

    def append_to(self, path: Path) -> None:
        self._file = os.open(path, os.O_WRONLY | os.O_APPEND)
        os.write(self._file, b"\n")  # ends a line that a crash cut off

    def add(self, entry: Entry) -> None:
        with self._lock:
            self.recall(entry)
            self.write(entry)

    def recall(self, entry: Entry) -> None:
        """Take an entry into account without writing it."""
        match entry:
            case Mark():
                self.marks.add(entry)
                if entry.records and entry.progress in ("committed", "done"):
                    self.saved[entry.node] = entry.records
            case Renamed():
                self.marks.rename(entry.nodes)
                self.saved = {entry.nodes.get(id, id): count for id, count in self.saved.items()}
            case Restarted():
                self.marks.restart(set(entry.nodes))
            case Logged():
                self.records.append(entry.record)

    def write(self, entry: Entry) -> None:
        if self._file is not None and not self.trouble:
            line = msgspec.json.encode(entry) + b"\n"
            try:
                while line:
                    line = line[os.write(self._file, line) :]
            except OSError as error:
                self._note(error)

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
        if found not in (1, FORMAT):
            raise UsageError(f"{path} has format {found}, and this release reads {FORMAT}")
        return msgspec.json.decode(first, type=Header), _entries(lines)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UsageError(f"{path} is damaged: {error}") from error


def _entries(lines: list[bytes]) -> Iterator[Entry]:
    decoder = msgspec.json.Decoder(Entry)
    for line in lines:
        # A line that a crash cut off was never synced, so no step relied on it.
        with suppress(msgspec.DecodeError, UnicodeDecodeError):
            yield decoder.decode(line)
