"""Files that appear whole or not at all."""

import errno
import os
import shutil
import zlib
from pathlib import Path

from etlx_exec.errors import StepError
from etlx_plan.text import OutputHole
from etlx_plan.urls import is_url

_AT_CWD, _RENAME_EXCHANGE = -100, 2


class Outputs:
    """Each output is written under its own name in a hidden sibling folder, then renamed."""

    def __init__(self) -> None:
        self._hidden: dict[Path, Path] = {}

    def redirect(self, hole: OutputHole, path: str) -> str:
        """Where a COPY to this path should really write."""
        if is_url(path):
            return path
        target = Path(path).expanduser()
        is_device = target.exists() and not (target.is_file() or target.is_dir())
        if hole.publish == "in_place" or is_device:
            target.parent.mkdir(parents=True, exist_ok=True)
            return path
        if hole.publish == "create" and target.is_dir() and any(target.iterdir()):
            raise StepError(f"the folder {path} is not empty; add OVERWRITE to replace it")
        return str(self.stage(target))

    def stage(self, path: Path) -> Path:
        """The place to write what `publish` will move to the path."""
        target = path.resolve()  # a link stays, and what it points to is replaced
        if target not in self._hidden:
            # The name is the same in every run, so a run clears up after one that was killed.
            mark = zlib.crc32(os.fsencode(Path.cwd()) + os.fsencode(target.name))
            folder = target.with_name(f".etlx-{mark:08x}")
            _restore(folder, target)
            shutil.rmtree(folder, ignore_errors=True)
            (folder / "new").mkdir(parents=True)
            self._hidden[target] = folder / "new" / path.name
        return self._hidden[target]

    def publish(self) -> None:
        for target, hidden in self._hidden.items():
            if hidden.exists():
                _move(hidden, target)
        self.discard()

    def discard(self) -> None:
        while self._hidden:
            target, hidden = self._hidden.popitem()
            _restore(hidden.parents[1], target)
            shutil.rmtree(hidden.parents[1], ignore_errors=True)


def _move(hidden: Path, target: Path) -> None:
    for file in hidden.rglob("*") if hidden.is_dir() else [hidden]:
        if file.is_file():
            with file.open("rb+") as stream:
                os.fsync(stream)
    if target.exists():
        if target.is_dir() != hidden.is_dir():
            kind = "folder" if target.is_dir() else "file"
            raise StepError(f"cannot write {target}: a {kind} of that name is in the way")
        shutil.copymode(target, hidden)
    if not target.is_dir():
        hidden.replace(target)
    elif not _exchange(hidden, target):
        target.rename(hidden.parents[1] / "old")
        hidden.rename(target)


def _restore(folder: Path, target: Path) -> None:
    """Undo a swap of folders that stopped between its two renames."""
    if (folder / "old").exists() and not target.exists():
        (folder / "old").rename(target)


def _exchange(one: Path, other: Path) -> bool:
    """Swap two folders in one move, where the system can."""
    import ctypes

    if os.name != "posix":
        return False
    swap = getattr(ctypes.CDLL(None, use_errno=True), "renameat2", None)
    if swap is None:
        return False
    if swap(_AT_CWD, os.fsencode(one), _AT_CWD, os.fsencode(other), _RENAME_EXCHANGE) == 0:
        return True
    if (number := ctypes.get_errno()) in (errno.EINVAL, errno.ENOSYS, errno.EOPNOTSUPP):
        return False
    raise OSError(number, os.strerror(number), str(other))
