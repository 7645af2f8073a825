"""Have the kernel forbid a step to write outside the environment, where Linux has Landlock."""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from etlx_exec.engine.extensions import USUAL_FOLDER

Result = TypeVar("Result")
_READING = ("EXECUTE", "READ_FILE", "READ_DIR", "IOCTL_DEV")


def confined(action: Callable[[], Result], folder: Path, *, installs: bool) -> Result:
    """Run the action so that it can write only in the folder, and where DuckDB installs extensions.

    A restriction cannot be lifted, so the action gets a thread, whose children inherit it.
    """
    with ThreadPoolExecutor(1) as pool:
        pool.submit(_restrict_this_thread, folder, installs).result()
        return pool.submit(action).result()


def _restrict_this_thread(folder: Path, installs: bool) -> None:
    if sys.platform != "linux":
        return
    from landlock import FSAccess, LandlockError, Ruleset

    extensions = Path(USUAL_FOLDER).expanduser()
    if installs:
        with suppress(OSError):
            extensions.mkdir(parents=True, exist_ok=True)
    with suppress(LandlockError, OSError):  # an older kernel, or one built without it
        reading = sum(each for each in FSAccess if each.name in _READING)
        rules = Ruleset(FSAccess(FSAccess.all() & ~reading))
        rules.allow(*(path for path in (folder, extensions) if path.exists()))
        rules.allow("/dev/null", rules=FSAccess.WRITE_FILE)
        rules.apply()
