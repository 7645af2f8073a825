"""Tell from a file's metadata that it has not changed.

A program can set a file's modification time back, but not its change time, so a stamp has both.
"""

import hashlib
import os
import time
from contextlib import suppress
from typing import NamedTuple

_SECOND = 10**9
# A second write within one tick of a file system's clock leaves the same times.
_FINE_TICK, _COARSE_TICK = _SECOND // 60, 2 * _SECOND


class Stamp(NamedTuple):
    text: str
    # The time of the latest change, in nanoseconds.
    changed: int

    def wait_until_settled(self) -> None:
        """After this, any write to the files gives them another stamp."""
        tick = _FINE_TICK if self.changed % _SECOND else _COARSE_TICK
        left = min(self.changed + tick - time.time_ns(), tick)
        if left > 0:
            time.sleep(left / _SECOND)


def stamp_of(*paths: str) -> Stamp:
    """One stamp for several files. An empty file counts as missing: readers make empty logs."""
    facts: list[object] = []
    changed = 0
    for path in paths:
        facts.append(path)
        with suppress(OSError):
            if (found := os.stat(path)).st_size:  # noqa: PTH116
                facts += (found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)
                changed = max(changed, found.st_ctime_ns)
    return Stamp(digest(facts), changed)


def files_of_database(path: str) -> tuple[str, ...]:
    """With DuckDB's and SQLite's write-ahead logs, since either may open a file of any name."""
    return path, f"{path}.wal", f"{path}-wal"


def stamp_of_database(path: str) -> Stamp:
    return stamp_of(*files_of_database(path))


def digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]
