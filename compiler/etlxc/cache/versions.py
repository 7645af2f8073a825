"""Tell one installation of the compiler from another, without importing it."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec

_OWN_PACKAGES = ("etlxc", "etlx_plan", "etlx_stores", "etlx_exec")


def installation() -> list[object]:
    """Our own files count one by one, since an install from git keeps its version number."""
    specs = filter(None, map(find_spec, _OWN_PACKAGES))
    folders = [folder for spec in specs for folder in spec.submodule_search_locations or ()]
    return [sys.version, [*_libraries()], sorted(f for each in folders for f in _files(each))]


def _libraries() -> Iterator[str]:
    """These names hold the versions. `importlib.metadata` would take longer than a cache hit."""
    for folder in sys.path:
        with suppress(OSError):
            names = os.listdir(folder)  # noqa: PTH208
            yield from sorted(name for name in names if name.endswith((".dist-info", ".egg-info")))


def _files(folder: str) -> Iterator[tuple[str, int, int, int]]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if not entry.is_dir():
                status = entry.stat()
                yield entry.path, status.st_size, status.st_mtime_ns, status.st_ctime_ns
            elif entry.name != "__pycache__":
                yield from _files(entry.path)
