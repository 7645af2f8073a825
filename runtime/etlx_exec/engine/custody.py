"""Tell a run's own writes to a DuckDB file from anyone else's.

No other process can write the file while it is attached. If its stamp is also the same at each
ATTACH as it was after the DETACH before, then only this instance has written it.
"""

import os
import threading
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from etlx_exec.state.stamps import Stamp, stamp_of_database


class _Held(NamedTuple):
    # The file's stamp before the writes that are known to be ours.
    origin: Stamp
    inode: int
    # Its stamp when it was detached; None while it is attached.
    left_as: Stamp | None = None


class Custody:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._files: dict[str, _Held] = {}

    def origin(self, path: str) -> Stamp:
        """A stamp that changes only when someone else may have written the file."""
        with self._lock:
            held = self._files.get(path)
            if held and held.left_as is None:
                return held.origin
            now = stamp_of_database(path)
            return held.origin if held and held.left_as == now else now

    def attached(self, path: str, origin: Stamp) -> None:
        if not origin.changed:
            # We have just created it, and a missing file has the same stamp each time.
            origin = Stamp(os.urandom(16).hex(), 0)
        with self._lock:
            self._files[path] = _Held(origin, _inode(path))

    def detached(self, path: str) -> None:
        with self._lock:
            held = self._files.pop(path, None)
            # The lock does not keep another file from being moved into its place.
            if held and held.inode == _inode(path):
                self._files[path] = held._replace(left_as=stamp_of_database(path))

    def stamp_now(self, path: str, origin: str) -> Stamp | None:
        """The file's stamp, if it is detached and only we have written it since that origin."""
        with self._lock:
            held, now = self._files.get(path), stamp_of_database(path)
            if held and held.left_as is None:
                return None
            known = held.origin if held and held.left_as == now else now
            return now if known.text == origin else None


def _inode(path: str) -> int:
    with suppress(OSError):
        return Path(path).stat().st_ino
    return -1
