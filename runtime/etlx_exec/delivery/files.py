"""Find and write files on this machine."""

import glob
import os
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Protocol

from etlx_exec.delivery.failures import Refused
from etlx_exec.engine.context import DeliveryContext
from etlx_exec.errors import StepError

CHUNK = 2**18


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class Writable(Protocol):
    def write(self, data: bytes, /) -> object: ...


def pour(source: Readable, target: Writable, context: DeliveryContext) -> None:
    while chunk := source.read(CHUNK):
        context.stop.check()
        target.write(chunk)


def matching(pattern: str, *, folders: bool = False) -> list[Path]:
    """What a path or a glob names. It must name something."""
    path = Path(pattern).expanduser()
    names = [str(path)] if path.exists() else glob.glob(str(path), recursive=True)  # noqa: PTH207
    found = sorted(map(Path, names))
    if wanted := [each for each in found if each.is_file() or (folders and "**" not in pattern)]:
        return wanted
    if path.is_dir():
        raise Refused(f"{pattern} is a folder; add `/*` for its files")
    raise StepError(f"there is no file {pattern}")


def base_names(paths: Iterable[str]) -> dict[str, str]:
    """Each path by the name that it will have in the target folder."""
    named: dict[str, str] = {}
    for path in paths:
        if (other := named.setdefault(PurePosixPath(path).name, path)) != path:
            raise Refused(f"{other} and {path} would get the same name")
    return named


def place_in(folder: Path, name: str) -> Path:
    """A name that came from an archive or a server may not lead out of the folder."""
    below = Path(os.path.normpath(name))
    if below.anchor or not below.parts or below.parts[0] == "..":
        raise _outside(name)
    return folder / below


def _outside(name: str) -> Refused:
    return Refused(f"{name!r} would be written outside the target folder")


@contextmanager
def filling(folder: Path, source: str, context: DeliveryContext) -> Iterator[Path]:
    """A hidden folder whose content joins the folder's own, once the block has succeeded."""
    # Nothing is left to publish under this name. It is the same in each run, so that one clears up
    # after another that was killed, and differs for steps that may fill the folder side by side.
    with context.publish(folder / f".{zlib.crc32(os.fsencode(source))}") as hidden:
        hidden.mkdir()
        yield hidden
        moves = [(each, folder / each.relative_to(hidden)) for each in sorted(hidden.rglob("*"))]
        for new, place in moves:
            if place.is_symlink() and folder.resolve() not in place.resolve().parents:
                raise _outside(new.relative_to(hidden).as_posix())
            if place.exists() and place.is_dir() != new.is_dir():
                raise Refused(f"cannot write {place}: something of that name is in the way")
        for new, place in moves:
            _move(new, place)
        shutil.rmtree(hidden)


def _move(new: Path, place: Path) -> None:
    if new.is_dir():
        place.mkdir(exist_ok=True)
        return
    if place.exists():
        # Only a file that replaces another is worth the wait.
        with new.open("rb+") as stream:
            os.fsync(stream)
        shutil.copymode(place, new)
    new.replace(place)
