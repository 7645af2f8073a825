"""The `compress` and `decompress` actions."""

import posixpath

from etlx_plan.delivery import Archive, Pack, Unpack
from etlxc.diagnostics import Problem, codes
from etlxc.ir.jobs import FileUse
from etlxc.passes.declare.item import Item
from etlxc.passes.declare.keys import Keys
from etlxc.passes.declare.kinds.delivery.files import (
    FileAction,
    as_folder,
    local_path,
    names_folder,
)
from etlxc.sql import holes

_FORMATS: dict[str, Archive] = {"zip": "zip", "gz": "gz", "gzip": "gz"}


def compress(item: Item, params: Keys) -> FileAction:
    if not (inputs := params.mentions("files")):
        raise params.missing("files")
    output = params.required("output")
    path, paths = local_path(item, output), [local_path(item, each) for each in inputs]
    archive = _format(params, path)
    if archive == "gz" and len(inputs) > 1:
        raise Problem(codes.BAD_VALUE, inputs[1], "a gz file holds one file", "use `zip`")
    spelt = [_perhaps_folder(each) for each in paths]
    return FileAction(
        Pack(holes.to_text(path), archive, tuple(map(holes.to_text, paths))),
        [FileUse(each, False, place) for each, place in zip(spelt, inputs, strict=True)],
        FileUse(path, True, output, copy_of=tuple(spelt)),
    )


def decompress(item: Item, params: Keys) -> FileAction:
    if not (inputs := params.mentions("files")):
        raise params.missing("input")
    if len(inputs) > 1:
        raise Problem(codes.BAD_VALUE, inputs[1], "an item unpacks one archive", "add an item")
    output = params.required("output")
    source, path = local_path(item, inputs[0]), local_path(item, output)
    archive = _format(params, source)
    if archive == "zip":
        path = as_folder(path)
    elif names_folder(path):
        path = as_folder(path) + posixpath.basename(source).removesuffix(".gz")
    return FileAction(
        Unpack(holes.to_text(path), archive, holes.to_text(source)),
        [FileUse(source, False, inputs[0])],
        FileUse(path, True, output, copy_of=(source,)),
    )


def _format(params: Keys, archive: str) -> Archive:
    name = params.choice("compression", list(_FORMATS)) or archive.rpartition(".")[2].lower()
    if name not in _FORMATS:
        raise params.missing("compression")
    return _FORMATS[name]


def _perhaps_folder(path: str) -> str:
    """Treat a name with no extension as a folder, so that it depends on the files written in it."""
    return path if "." in posixpath.basename(path).strip(".") else as_folder(path)
