"""Read a git revision's files, changing neither the index nor the working tree."""

import os
import subprocess
from collections.abc import Callable, Iterator
from io import BytesIO
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from etlxc.diagnostics import limits

_LINK, _SUBMODULE = b"120000", b"160000"


class RevisionError(Exception):
    """The message is one line."""


class _Entry(NamedTuple):
    mode: bytes
    object: bytes
    size: int
    path: PurePosixPath


class Repository:
    """The repository that holds a folder. Paths start at that folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def commit(self, revision: str) -> str:
        try:
            return self._resolve(f"{revision}^{{commit}}")
        except RevisionError as error:
            reason = f" ({error})" if str(error) else "; in a shallow clone, fetch it first"
            problem = f"{revision!r} is neither a file nor a git revision{reason}"
            raise RevisionError(problem) from error

    def merge_base(self, one: str, other: str) -> str:
        commits = self.commit(one), self.commit(other)
        try:
            return self._git("merge-base", *commits).decode().split()[0]
        except RevisionError as error:
            problem = (
                f"{one!r} and {other!r} share no commit; in a shallow clone, fetch more history"
            )
            raise RevisionError(problem) from error

    def read(self, revision: str, path: str) -> bytes:
        commit = self.commit(revision)
        try:
            return self._git("cat-file", "blob", self._resolve(f"{commit}:./{path}"))
        except RevisionError as error:
            raise RevisionError(f"{revision!r} has no file {path!r}") from error

    def copy_sources(self, commit: str, suffixes: tuple[str, ...], target: Path) -> None:
        """Write the folder's files with these endings, as committed, with no filter run on them."""
        entries = self._entries(commit)
        files = [e for e in entries if e.mode.startswith(b"100") and _ends_in(e, suffixes)]
        links = [entry for entry in entries if entry.mode == _LINK]
        for entry, content in self._contents([e for e in files if e.size <= limits.SOURCE_BYTES]):
            _place(entry, target).write_bytes(content)
        # A compile refuses these by their size, if they are sources at all.
        for entry in (entry for entry in files if entry.size > limits.SOURCE_BYTES):
            with _place(entry, target).open("wb") as file:
                file.truncate(entry.size)
        for entry in entries:
            if entry.mode == _SUBMODULE and (self._folder / entry.path / ".git").exists():
                inner = Repository(self._folder / entry.path)
                inner.copy_sources(entry.object.decode(), suffixes, _place(entry, target))
        # Last, so that nothing is written through one.
        for entry, content in self._contents(links):
            _place(entry, target).symlink_to(os.fsdecode(content))

    def changed_files(self, old: str, new: str | None, wanted: Callable[[str], bool]) -> list[str]:
        """The wanted files that differ between two revisions. None means the working tree."""
        before, after = self._objects(old, wanted), self._objects(new, wanted)
        return sorted(path for path in before | after if before.get(path) != after.get(path))

    def _objects(self, revision: str | None, wanted: Callable[[str], bool]) -> dict[str, bytes]:
        """The id of each file's content. Files above the folder count too."""
        top = os.fsdecode(self._git("rev-parse", "--show-cdup").strip()) or "."
        if revision is not None:
            entries = self._entries(self.commit(revision), top)
            return {
                path: each.object
                for each in entries
                if each.mode != _LINK and wanted(path := str(each.path))
            }
        listed = self._git("ls-files", "-z", "--cached", "--others", "--exclude-standard", top)
        paths = [path for path in map(os.fsdecode, listed.split(b"\0")) if path and wanted(path)]
        files = [
            path for path in paths if (f := self._folder / path).is_file() and not f.is_symlink()
        ]
        feed = b"".join(os.fsencode((self._folder / path).absolute()) + b"\n" for path in files)
        objects = self._git("hash-object", "--stdin-paths", feed=feed).split()
        return dict(zip(files, objects, strict=True))

    def _entries(self, commit: str, under: str = ".") -> list[_Entry]:
        lines = self._git("ls-tree", "-r", "-z", "--long", commit, under).split(b"\0")[:-1]
        parts = (line.split(b"\t", 1) for line in lines)
        return [
            _Entry(mode, name, int(size) if size.isdigit() else 0, PurePosixPath(os.fsdecode(path)))
            for (mode, _, name, size), path in ((head.split(), path) for head, path in parts)
        ]

    def _contents(self, entries: list[_Entry]) -> Iterator[tuple[_Entry, bytes]]:
        names = b"".join(entry.object + b"\n" for entry in entries)
        stream = BytesIO(self._git("cat-file", "--batch", feed=names) if entries else b"")
        for entry in entries:
            if stream.readline().endswith(b" missing\n"):
                raise RevisionError(f"the repository lacks the content of {str(entry.path)!r}")
            yield entry, stream.read(entry.size + 1)[:-1]

    def _resolve(self, name: str) -> str:
        if name.startswith("-"):
            raise RevisionError("no revision starts with a dash")
        found = self._git("rev-parse", "--verify", "--quiet", "--end-of-options", name)
        if not found.strip().isalnum():
            raise RevisionError("it names more than a commit")
        return found.decode().strip()

    def _git(self, *arguments: str, feed: bytes = b"") -> bytes:
        try:
            done = subprocess.run(
                ["git", *arguments], cwd=self._folder, input=feed, capture_output=True, check=False
            )
        except OSError as error:
            raise RevisionError(f"cannot run git in {self._folder}: {error.strerror}") from error
        if done.returncode:
            message = done.stderr.decode(errors="replace").strip().partition("\n")[0]
            raise RevisionError(message.removeprefix("fatal: "))
        return done.stdout


def _ends_in(entry: _Entry, suffixes: tuple[str, ...]) -> bool:
    return entry.path.name.lower().endswith(suffixes)


def _place(entry: _Entry, target: Path) -> Path:
    """A tree can be made by hand, so its paths are not trusted."""
    path = target / entry.path
    if not path.resolve().is_relative_to(target.resolve()):
        raise RevisionError(f"the revision's path {str(entry.path)!r} leads out of the project")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
