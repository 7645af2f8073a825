"""Find and write files on this machine."""

import glob
import os
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Protocol

from msgspec.structs import replace

from etlx_exec.delivery.failures import Refused
from etlx_exec.engine.context import DeliveryContext
from etlx_exec.errors import StepError
from etlx_plan.text import EnvHole, FileHole, Hole, Text

CHUNK = 2**18


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class Writable(Protocol):
    def write(self, data: bytes, /) -> object: ...


def copy_stream(source: Readable, target: Writable, context: DeliveryContext) -> None:
    while chunk := source.read(CHUNK):
        context.stop.check()
        target.write(chunk)


def fill_pattern(text: Text, context: DeliveryContext) -> str:
    """Fill a path that may be a glob. The `*`, `?` and `[` of a run's values are no wildcards."""
    return context.fill(_as_pattern(text))


def _as_pattern(text: Text) -> Text:
    # A variable that is the whole path may hold a glob.
    if isinstance(text, str) or (len(text) == 1 and isinstance(text[0], EnvHole)):
        return text
    return tuple(part if isinstance(part, str) else _in_pattern(part) for part in text)


def _in_pattern(hole: Hole) -> Hole:
    if isinstance(hole, FileHole):
        hole = replace(hole, default=_as_pattern(hole.default))
    return replace(hole, context=(*hole.contexts, "glob"))


def matching(pattern: str, *, folders: bool = False) -> list[Path]:
    """The files that a path or a glob matches. It is an error if there are none."""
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
    """The path for a name from an archive or a server. It must stay inside the folder."""
    below = Path(os.path.normpath(name))
    if below.anchor or not below.parts or below.parts[0] == "..":
        raise _outside(name)
    return folder / below


def _outside(name: str) -> Refused:
    return Refused(f"{name!r} would be written outside the target folder")


@contextmanager
def staged_folder(folder: Path, source: str, context: DeliveryContext) -> Iterator[Path]:
    """Give a hidden folder to write into, and move its content into `folder` on success."""
    # The name depends only on the source. So a run cleans up after a killed one, and two steps that
    # fill one folder do not collide. The hidden folder is gone before `publish` ends.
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
        # Flush to disk only when an old file is at stake, because that is slow.
        with new.open("rb+") as stream:
            os.fsync(stream)
        shutil.copymode(place, new)
    new.replace(place)
