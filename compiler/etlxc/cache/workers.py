"""Share the work on items among processes.

Every process runs the whole compile, and owns a share of the items of each loop over `turns`. It
waits until the owner of any other item is past that item, and then finds the work recorded.
Workers hand over nothing but records, so neither their number nor the end of one changes a result.
"""

import logging
import mmap
import os
import select
import signal
import struct
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import NoReturn

from msgspec import msgpack

from etlxc.cache.records import Records, Shelf

# With a smaller share of a loop than this, a worker costs more than it saves.
LEAST_ITEMS = 60
# After this many new records in a loop, most of its other items probably have none either.
NEW_RECORDS = 8
_MOST_PROCESSES = 8
_POLL_SECONDS = 0.0005
# Where a message's body ends, and how far its sender has come: a loop's number, and a turn in it.
_HEADER = struct.Struct("=Qqq")
_END = sys.maxsize
# A file of bodies is longer than what it holds, so that it is seldom mapped anew.
_SPARE_BYTES = 2**26

Errands = deque[Callable[[], None]]
Progress = tuple[int, int]
_team: ContextVar["_Team | None"] = ContextVar("team", default=None)


def usable_cores() -> int:
    """Workers are forked, which is safe only on Linux and while there is one thread."""
    if sys.platform != "linux":
        return 1
    return min(len(os.sched_getaffinity(0)), _MOST_PROCESSES)


@contextmanager
def workers(records: Records, most: int) -> Iterator[None]:
    """Use up to `most` processes, once there is enough new work. No worker leaves this block."""
    team = _Team(records, most)
    token = _team.set(team if most > 1 else None)
    with team.running:
        try:
            yield
        finally:
            _team.reset(token)
            if team.number:
                team.leave()


def turns(count: int) -> Iterable[int]:
    """The positions of items that can be worked on in any order. Such loops must not be nested.

    A process takes its own first. The compile owns the first share, so it takes them all in order.
    """
    team = _team.get()
    return team.take(range(count), count, in_order=False) if team else range(count)


def start_workers(items: int) -> None:
    """Fork now, for a caller that is about to start a thread, and knows how much work is new."""
    if team := _team.get():
        team.start(items)


def turns_of_few(count: int) -> Iterable[int]:
    """As `turns`, for a short loop of slow items. Only `start_workers` forks for it."""
    team = _team.get()
    return team.take_few(count) if team else range(count)


def turns_in_order(positions: Sequence[int], count: int) -> Iterable[int]:
    """For items whose work depends on the items before them."""
    team = _team.get()
    return team.take(positions, count, in_order=True) if team else positions


@contextmanager
def meanwhile(work: Callable[[int], None], count: int) -> Iterator[None]:
    """Within the block, a process that has to wait does this work on its own items instead."""
    if team := _team.get():
        team.errands.extend(partial(work, each) for each in team.share_of(count))
    try:
        yield
    finally:
        if team:
            team.errands.clear()


class _Log:
    """The messages of one process, in files in memory. Writing there never has to wait.

    Every process maps the bodies, so all of them together hold each record once.
    """

    def __init__(self, running: ExitStack) -> None:
        self._headers, self._bodies = os.memfd_create("headers"), os.memfd_create("records")
        # Only the owner keeps `lifeline` open, so the others see when it has ended.
        self._ended, lifeline = os.pipe()
        for file in (self._headers, self._bodies, self._ended):
            running.callback(os.close, file)
        self.lifeline = running.enter_context(os.fdopen(lifeline, "wb"))
        self._mapped = memoryview(b"")
        # How many messages this process has read, and where the last one's body ends.
        self._count = self._end = 0
        self.progress: Progress = (0, 0)

    def write(self, progress: Progress, records: Records) -> None:
        """Hand over the new records."""
        body = msgpack.encode(dict(records.made))
        records.made.clear()
        if (end := self._end + len(body)) > len(self._mapped):
            os.ftruncate(self._bodies, end + _SPARE_BYTES)
        with open(self._bodies, "wb", closefd=False) as file:
            file.write(body)
        os.write(self._headers, _HEADER.pack(end, *progress))
        self._read_message(records)

    def read_until(self, progress: Progress, records: Records, errands: Errands) -> None:
        has_ended = False
        while self.progress < progress:
            if self._read_message(records):
                continue
            if has_ended:
                self.progress = _END, _END
            elif errands:
                errands.popleft()()
            else:
                has_ended = bool(select.select([self._ended], [], [], _POLL_SECONDS)[0])

    def _read_message(self, records: Records) -> bool:
        header = os.pread(self._headers, _HEADER.size, self._count * _HEADER.size)
        if len(header) < _HEADER.size:
            return False
        end, loop, turn = _HEADER.unpack(header)
        if end > len(self._mapped):
            self._mapped = memoryview(mmap.mmap(self._bodies, 0, access=mmap.ACCESS_READ))
        records.take_in(msgpack.decode(self._mapped[self._end : end], type=Shelf))
        self._count, self._end, self.progress = self._count + 1, end, (loop, turn)
        return True


class _Team:
    def __init__(self, records: Records, most: int) -> None:
        self._most = most
        self.running = ExitStack()
        self._logs: list[_Log] = []
        # This process's. The compile itself is 0.
        self.number = 0
        self.errands: Errands = deque()
        self._records = records
        self._loop = 0

    def share_of(self, count: int) -> list[int]:
        return [
            each for each in range(count) if self._logs and self._owner(each, count) == self.number
        ]

    def _owner(self, position: int, count: int) -> int:
        return position * len(self._logs) // count

    def _fork(self, size: int) -> None:
        self._logs = [_Log(self.running) for _ in range(size)]
        self._records.made.clear()
        with suppress(OSError):  # there may be no room for a process
            for number in range(1, size):
                if not (worker := os.fork()):
                    self.number = number
                    logging.disable()  # the compile itself prints `console.log`
                    # DuckDB cannot start here, so SQL that only it can parse ends the worker.
                    sys.modules["duckdb"] = None  # type: ignore[assignment]
                    break
                self.running.callback(_stop, worker)
        for log in self._logs:
            if log is not self._logs[self.number]:
                log.lifeline.close()

    def start(self, items: int) -> None:
        if (size := min(self._most, items // LEAST_ITEMS)) > 1:
            self._fork(size)

    def take_few(self, count: int) -> Iterable[int]:
        return self._share(range(count), count, in_order=False) if self._logs else range(count)

    def take(self, positions: Sequence[int], count: int, *, in_order: bool) -> Iterator[int]:
        done, made = 0, self._records.made
        before = len(made)
        while not self._logs and done < len(positions):
            size = min(self._most, len(positions) // LEAST_ITEMS)
            is_new = len(made) - before >= max(NEW_RECORDS, done / 2)
            if size > 1 and is_new and not in_order and done < len(positions) / 2:
                self._fork(size)
            else:
                yield positions[done]
                done += 1
        if len(positions) < 2 * LEAST_ITEMS:
            yield from positions[done:]
        elif self._logs:
            yield from self._share(positions[done:], count, in_order=in_order)

    def _share(self, positions: Sequence[int], count: int, *, in_order: bool) -> Iterator[int]:
        self._loop = loop = self._loop + 1
        order = [(self._owner(p, count), turn, p) for turn, p in enumerate(positions, 1)]
        if not in_order:
            order.sort(key=lambda each: each[0] != self.number)
        # Each process has to do the work that leaves no record, and to hold its results.
        most_unrecorded = self._records.unrecorded + count // (2 * len(self._logs) - 2)
        for owner, turn, position in order:
            if self.number and self._records.unrecorded > most_unrecorded:
                self.leave()
            if owner != self.number and self._logs[owner].progress < (loop, turn):
                # Each process tells before it waits, so no two can wait for each other.
                self._tell(loop, turn if in_order else _END)
                self._logs[owner].read_until((loop, turn), self._records, self.errands)
            yield position
            if in_order and owner == self.number:
                self._tell(loop, turn)
        self._tell(loop, _END)

    def leave(self) -> NoReturn:
        try:
            self._tell(_END, _END)
        finally:
            os._exit(0)

    def _tell(self, loop: int, turn: int) -> None:
        """Hand over the new records, and say that this process is past its items up to here."""
        if (own := self._logs[self.number]).progress < (loop, turn):
            try:
                own.write((loop, turn), self._records)
            except OSError:  # a limit on the size of files; the others now do this work too
                own.progress = _END, _END
                own.lifeline.close()


def _stop(worker: int) -> None:
    with suppress(ChildProcessError):  # where SIGCHLD is ignored, it is gone already
        if os.waitpid(worker, os.WNOHANG) == (0, 0):
            os.kill(worker, signal.SIGKILL)
            os.waitpid(worker, 0)
