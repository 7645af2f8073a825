"""Find the pipeline that a file belongs to."""

import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from etlxc.load import DEFAULT_PATHS
from etlxc.load.disk import READABLE_SUFFIXES
from etlxc.load.project import OLD_SETTINGS_FILE, SETTINGS_FILE

_METADATA_FENCE = re.compile(r"(?i)(?:```|~~~) *(?:ya?ml|toml|json|sql)")


class Pipeline(NamedTuple):
    root: Path
    # The file or folder that is compiled.
    target: Path
    # `etlxc compile` finds it in `root` without being told.
    is_default: bool

    @staticmethod
    def at(root: Path, target: Path) -> "Pipeline":
        return Pipeline(root, target, target == _default_target(root))

    def holds(self, path: Path) -> bool:
        return path.is_relative_to(self.target)


def may_be_source(path: Path, text: str) -> bool:
    """A quick test, which spares most prose a compile."""
    name = path.name.lower()
    if name.endswith((".md", ".markdown")):
        return name != "readme.md" and bool(_METADATA_FENCE.search(text))
    return name.endswith(READABLE_SUFFIXES) and not name.endswith(".ipynb")


def default_pipeline(folder: Path) -> Pipeline | None:
    target = _default_target(folder)
    return Pipeline(folder, target, is_default=True) if target else None


def enclosing_pipeline(path: Path, workspace: Collection[Path]) -> Pipeline | None:
    """The nearest pipeline with a usual name. It holds the file, or else may import it."""
    folders = []
    for folder in path.parents:
        folders.append(folder)
        if folder in workspace and _default_target(folder):
            break
    # A `pipeline.md` under `definitions/` is one of that folder's files.
    for target in (*folders, path):
        if target.name in DEFAULT_PATHS and _exists(target):
            return Pipeline.at(target.parent, target)
    return next(filter(None, map(default_pipeline, folders)), None)


def lone_pipeline(path: Path, workspace: Collection[Path]) -> Pipeline | None:
    """A file that is compiled by itself, as by `etlxc compile FILE` in the editor's folder."""
    if path.suffix.lower() not in (".md", ".markdown", ".sqlx") or not _exists(path):
        return None
    roots = (
        folder
        for folder in path.parents
        if folder in workspace or _exists(folder / SETTINGS_FILE, folder / OLD_SETTINGS_FILE)
    )
    return Pipeline(next(roots, path.parent), path, is_default=False)


def _default_target(folder: Path) -> Path | None:
    return next((folder / name for name in DEFAULT_PATHS if _exists(folder / name)), None)


def _exists(*paths: Path) -> bool:
    """`Path.exists` raises an error for a folder that may not be read."""
    return any(map(os.path.exists, paths))
