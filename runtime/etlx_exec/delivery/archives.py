"""Write and unpack zip and gz files."""

import gzip
import shutil
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from etlx_exec.delivery.failures import Refused
from etlx_exec.delivery.files import copy_stream, fill_pattern, matching, place_in, staged_folder
from etlx_exec.engine.context import DeliveryContext
from etlx_plan.delivery import Pack, Unpack

_DAMAGED = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, NotImplementedError)
_ENCRYPTED = 0x1


def pack(operation: Pack, context: DeliveryContext) -> None:
    context.release_stores()
    path = Path(context.fill(operation.path)).expanduser()
    is_zip = operation.format == "zip"
    patterns = [fill_pattern(each, context) for each in operation.files]
    found = [file for pattern in patterns for file in matching(pattern, folders=is_zip)]
    members = _members(found, but=path.resolve())
    if not is_zip and len(members) > 1:
        raise Refused(f"a gz file holds one file, and {len(members)} match; use zip")
    with context.publish(path) as new:
        (_zip if is_zip else _gzip)(members, new, context)


def _members(found: Iterable[Path], but: Path) -> dict[str, Path]:
    members: dict[str, Path] = {}
    for name, file in _named_files(found):
        if file.resolve() != but and not members.setdefault(name, file).samefile(file):
            raise Refused(f"{members[name]} and {file} would get the same name in the archive")
    if not members:
        raise Refused("there is no file to put in the archive")
    return members


def _named_files(found: Iterable[Path]) -> Iterator[tuple[str, Path]]:
    for path in found:
        if not path.is_dir():
            yield path.name, path
            continue
        for file in sorted(path.rglob("*")):
            below = file.relative_to(path)
            # As with a glob, hidden files stay out: .env and the runtime's own are among them.
            if file.is_file() and not any(part.startswith(".") for part in below.parts):
                yield f"{path.resolve().name}/{below.as_posix()}", file


def _zip(members: dict[str, Path], path: Path, context: DeliveryContext) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for name, file in members.items():
            member = zipfile.ZipInfo.from_file(file, name, strict_timestamps=False)
            member.compress_type = zipfile.ZIP_DEFLATED
            with file.open("rb") as source, archive.open(member, "w") as target:
                copy_stream(source, target, context)


def _gzip(members: dict[str, Path], path: Path, context: DeliveryContext) -> None:
    [file] = members.values()
    with file.open("rb") as source, gzip.open(path, "wb", compresslevel=6) as target:
        copy_stream(source, target, context)


def unpack(operation: Unpack, context: DeliveryContext) -> None:
    context.release_stores()
    pattern = fill_pattern(operation.archive, context)
    path = Path(context.fill(operation.path)).expanduser()
    archive, *others = matching(pattern)
    if others:
        raise Refused(f"an item unpacks one archive, and {len(others) + 1} match {pattern}")
    try:
        (_unzip if operation.format == "zip" else _gunzip)(archive, path, context)
    except _DAMAGED as error:
        raise Refused(f"cannot read {archive} as a {operation.format} file: {error}") from error


def _unzip(path: Path, folder: Path, context: DeliveryContext) -> None:
    with zipfile.ZipFile(path) as archive, staged_folder(folder, str(path), context) as hidden:
        members = archive.infolist()
        # zipfile reads no more of a member than the size that it declares.
        if (size := sum(each.file_size for each in members)) > shutil.disk_usage(hidden).free:
            raise Refused(f"{path} holds {size:,} bytes, more than the disk has free")
        if any(each.flag_bits & _ENCRYPTED for each in members):
            raise Refused(f"{path} is encrypted")
        for member in members:
            name = member.filename.replace("\\", "/")
            if not name.endswith("/"):
                place = place_in(hidden, name)
                place.parent.mkdir(parents=True, exist_ok=True)
                with archive.open(member) as source, place.open("wb") as target:
                    copy_stream(source, target, context)
            elif name.strip("./"):
                place_in(hidden, name).mkdir(parents=True, exist_ok=True)


def _gunzip(archive: Path, path: Path, context: DeliveryContext) -> None:
    if not archive.stat().st_size:  # gzip would take it for an archive of nothing
        raise EOFError("it is empty")
    with gzip.open(archive) as source, context.publish(path) as new, new.open("wb") as target:
        copy_stream(source, target, context)
