"""Let a run tell readers that it waits for a database file, wherever it was started.

While it waits, it keeps touching a file beside the database. A confined query stops for that.
"""

import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

# Longer than one try at a lock. An older sign was left by a run that was killed.
_SIGN_SECONDS = 10


class WaitingSigns:
    def __init__(self) -> None:
        self._signs: set[Path] = set()

    def put_up(self, databases: Iterable[str]) -> None:
        for sign in map(_sign_of, filter(None, databases)):
            self._signs.add(sign)
            with suppress(OSError):  # the run then only waits
                sign.touch()

    def close(self) -> None:
        for sign in self._signs:
            with suppress(OSError):
                sign.unlink()


def is_waited_for(database: str) -> bool:
    try:
        return abs(time.time() - _sign_of(database).stat().st_mtime) < _SIGN_SECONDS
    except OSError:
        return False


def _sign_of(database: str) -> Path:
    path = Path(database).resolve()
    return path.with_name(f".{path.name}.waiting")
