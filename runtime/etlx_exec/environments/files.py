"""Send a step's written files to the environment, and show its readers those over the real ones."""

import glob
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path, PurePath

from etlx_exec.engine.outputs import Outputs
from etlx_exec.environments.folder import FILES, Environment, Item
from etlx_exec.errors import StepError
from etlx_plan.text import OutputHole
from etlx_plan.urls import is_url, without_login
from etlx_stores import Refused


def full_path(path: str) -> str:
    """The one spelling of a path, a glob or a URL."""
    path = re.sub(r"^file:(//(localhost)?)?(?=/)", "", path)
    if is_url(path):
        return without_login(path).rstrip("/")
    return os.path.realpath(os.path.expanduser(path))  # noqa: PTH111


class Files:
    """A reader whose glob may cover both kinds of file is given a folder of links to them.

    Nothing is ever written through those links.
    """

    def __init__(self, environment: Environment, expected: Iterable[str]) -> None:
        """`expected` are the paths that the step is known to write."""
        self._environment = environment
        self._links = environment.path / "reads"
        # The paths whose real content is hidden.
        self._replaced = {item.name for item in environment.items(FILES)}
        self._expected = {full_path(path) for path in expected}
        # What this step writes, and whether it only adds files to a folder there.
        self._written: dict[str, bool] = {}
        self._patterns: set[str] = set()

    def writing(self, path: str, *, adds: bool = False) -> str:
        """The path to write in place of this one."""
        if self.is_inside(path):
            return path
        full = full_path(path)
        self._written[full] = adds
        own = self._environment.file(full)
        own.parent.mkdir(parents=True, exist_ok=True)
        return str(own) + "/" * path.endswith("/")

    def reading(self, pattern: str) -> str:
        """The path or the glob to read in place of this one."""
        pattern = pattern.removeprefix(str(self._links))  # as a stored view may have it
        if self.is_inside(pattern) or not self._may_be_written(full := full_path(pattern)):
            return pattern
        if is_url(full):
            return self._own_url(full)
        # DuckDB passes over links when `**` ends a glob.
        full += "/*" * full.endswith("**")
        self._patterns.add(full)
        self._link(full)
        return f"{self._links}{full}"

    def current(self, path: str) -> str:
        """The file that stands at a path now: the environment's, or else the real one."""
        own = self._environment.file(full := full_path(path))
        return str(own) if own.exists() else full

    def refresh(self) -> None:
        """Bring the links up to date with what the step has written so far."""
        if self._written and self._patterns:
            self.remove_links()
            for pattern in self._patterns:
                self._link(pattern)

    def remove_links(self) -> None:
        shutil.rmtree(self._links, ignore_errors=True)

    def is_inside(self, path: str) -> bool:
        return not is_url(path) and self._environment.path in Path(full_path(path)).parents

    def has_any(self) -> bool:
        return bool(self._replaced or self._expected or self._written)

    def has_files_in(self, folder: str) -> bool:
        return any(self._matches(full_path(folder)))

    def written(self) -> set[Item]:
        paths: list[str] = []
        for full, adds in self._written.items():
            own = self._environment.file(full)
            if adds and own.is_dir():
                paths += (f"{full}/{each.relative_to(own)}" for each in _files_under(own))
            elif own.exists():
                paths.append(full)
        return {Item(FILES, "path", "", path) for path in paths}

    def _may_be_written(self, full: str) -> bool:
        pattern = PurePath(full)
        above = [str(each) for each in (pattern, *pattern.parents)]
        for path in map(PurePath, (*self._replaced, *self._expected, *self._written)):
            is_covered = any(str(path) == each or fnmatchcase(str(path), each) for each in above)
            if is_covered or pattern in path.parents:
                return True
        return False

    def _own_url(self, url: str) -> str:
        if self._is_hidden(url) or (not glob.has_magic(url) and Path(self.current(url)).exists()):
            return str(self._environment.file(url))
        if glob.has_magic(url):
            raise Refused(f"{url} covers both real files and files that the environment holds")
        return url

    def _is_hidden(self, real: str) -> bool:
        replaced = self._replaced | {
            full
            for full, adds in self._written.items()
            if not adds and self._environment.file(full).exists()
        }
        path = PurePath(real)
        return not {path, *path.parents}.isdisjoint(map(PurePath, replaced))

    def _matches(self, full: str) -> Iterator[tuple[str, Path]]:
        """Each path that the pattern matches, and the file there. Own files come last."""
        for real in _expand("", full):
            if not self.is_inside(str(real)) and not self._is_hidden(str(real)):
                yield str(real), Path(self.current(str(real)))
        root = self._environment.path / FILES
        for own in _expand(str(root), full):
            yield f"/{own.relative_to(root)}", own

    def _link(self, full: str) -> None:
        for path, file in dict(self._matches(full)).items():
            link = Path(f"{self._links}{path}")
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(file)


class RedirectedOutputs(Outputs):
    def __init__(self, files: Files) -> None:
        super().__init__()
        self._files = files
        # Whether the statement in hand adds files to a folder.
        self.adds = False

    def redirect(self, hole: OutputHole, path: str) -> str:
        if is_url(path) or path.startswith("/dev/"):
            return path
        if hole.publish == "create" and Path(path).is_dir() and self._files.has_files_in(path):
            raise StepError(f"the folder {path} is not empty; add OVERWRITE to replace it")
        return super().redirect(hole, self._files.writing(path, adds=self.adds))


def _expand(root: str, pattern: str) -> Iterator[Path]:
    """The files that a path, a folder or a glob names below a root."""
    plain = Path(root + pattern)
    if plain.exists():
        yield from _files_under(plain) if plain.is_dir() else [plain]
        return
    found = glob.iglob(glob.escape(root) + pattern, recursive=True, include_hidden=True)  # noqa: PTH207
    yield from (path for path in map(Path, found) if path.is_file() and not _is_staged(path))


def _files_under(folder: Path) -> Iterator[Path]:
    return (path for path in folder.rglob("*") if path.is_file() and not _is_staged(path))


def _is_staged(path: Path) -> bool:
    """`Outputs` keeps a file in such a folder until its transaction commits."""
    return any(part.startswith(".etlx-") for part in path.parts)
