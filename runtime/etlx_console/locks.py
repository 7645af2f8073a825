"""File locks. The system releases one when the last process that has the file open ends."""

import fcntl
from typing import IO, Any


def try_lock(file: IO[Any]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
