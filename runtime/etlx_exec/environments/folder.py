"""An environment's folder under `.etlx/envs/`, and the manifest of what it holds."""

import os
import re
import shutil
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec

from etlx_exec.errors import UsageError
from etlx_exec.state import failures, folder

ENVIRONMENTS = folder.STATE / "envs"
# The `place` of an item that is a file or a folder.
FILES = "files"
_FORMAT = 1
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,62}")
_THROWAWAY = ".diff-"


class Item(NamedTuple):
    """Something that the environment has written or dropped, so that the real one is hidden."""

    # A store's key, or `FILES`.
    place: str
    # `relation`, `macro`, `type`, `sequence` or `schema`; `path` for a file.
    group: str
    # For a store, these two are in lower case. A file's name is its full path or its URL.
    schema: str
    name: str


class Manifest(msgspec.Struct):
    format: int = _FORMAT
    # What each node has written.
    nodes: dict[str, set[Item]] = {}
    # The key of each store's overlay, by the store's id in the plan.
    stores: dict[str, str] = {}
    # The node whose step is under way. If it is still set later, the run was killed.
    running: str = ""
    # Listing macros is slow, so it is left out until an overlay may hold one.
    has_macros: bool = False


class Environment:
    """Read and change it only inside `locked`."""

    def __init__(self, path: Path) -> None:
        self.name = path.name
        self.path = path.resolve()
        self.manifest = Manifest()
        # Read the real tables backwards, to find what depends on the order of their rows.
        self.reverses_rows = False

    @classmethod
    def named(
        cls, name: str, directory: Path = Path(), *, must_exist: bool = False
    ) -> "Environment":
        if not _NAME.fullmatch(name):
            raise UsageError(
                f"{name!r} cannot name an environment: use up to 63 letters, digits, `_`, `-`"
                " and `.`, and begin with a letter or a digit"
            )
        if must_exist and not (directory / ENVIRONMENTS / name).is_dir():
            raise UsageError(
                f"there is no environment `{name}` in {directory.resolve()}; see `etlxc env list`"
            )
        return cls(directory / ENVIRONMENTS / name)

    @contextmanager
    def locked(self, seconds: float = 0) -> Iterator["Environment"]:
        """The lock is the environment's own, so a real run in this folder can go on beside it."""
        with folder.storing_state():
            folder.create()
            (self.path / "stores").mkdir(parents=True, exist_ok=True)
            lock = folder.take_lock(self.path / "lock", seconds)
        if lock is None:
            raise UsageError(f"another command is using the environment `{self.name}`")
        with closing(lock):
            self.manifest = self.read_manifest()
            shutil.rmtree(self.temporary, ignore_errors=True)
            self.temporary.mkdir()
            yield self

    @property
    def temporary(self) -> Path:
        return self.path / "tmp"

    @property
    def failures(self) -> Path:
        """The folder for the rows that fail checks."""
        return self.path / "failures"

    def overlay_file(self, key: str) -> Path:
        return self.path / "stores" / f"{key}.duckdb"

    def file(self, path: str) -> Path:
        """Where the environment keeps its own version of a full path or a URL."""
        parts = re.split(r"[/\\:]+", path)
        return self.path.joinpath(FILES, *(part.replace("..", "%2E%2E") for part in parts))

    def items(self, place: str | None = None) -> set[Item]:
        written = self.manifest.nodes.values()
        return {item for items in written for item in items if place in (None, item.place)}

    def read_manifest(self) -> Manifest:
        """A manifest that cannot be read counts as that of a run that was killed."""
        try:
            found = msgspec.json.decode((self.path / "manifest.json").read_bytes(), type=Manifest)
        except FileNotFoundError:
            return Manifest()
        except msgspec.DecodeError:
            return Manifest(running="?")
        return found if found.format == _FORMAT else Manifest(running="?")

    def save(self) -> None:
        new = self.temporary / "manifest.json"
        new.write_bytes(msgspec.json.encode(self.manifest))
        new.replace(self.path / "manifest.json")

    def with_other_writers(self, nodes: Collection[str]) -> set[str]:
        """Those of the nodes that it holds, and all that have written the same tables or files."""
        written = self.manifest.nodes
        if self.manifest.running:
            return set(written)
        found = {node for node in nodes if node in written}
        while True:
            items = {item for node in found for item in written[node]}
            if not (more := {n for n in written.keys() - found if _overlap(written[n], items)}):
                return found
            found |= more

    def evict(self, nodes: Collection[str]) -> None:
        """Let the real data show through again wherever these nodes have written."""
        gone = [item for node in nodes for item in self.manifest.nodes.pop(node)]
        for item in (item for item in gone if item.place == FILES):
            _remove(self.file(item.name))
        for node in nodes:
            failures.forget(self.failures, node)
        if self.manifest.running:
            _remove(self.path / FILES)
        # An overlay that stays drops the evicted tables when it is next attached.
        kept = {item.place for item in self.items()}
        for file in (self.path / "stores").iterdir():
            if file.name.partition(".")[0] not in kept:
                _remove(file)
        self.manifest.running = ""
        self.save()

    def size(self) -> int:
        return sum(each.lstat().st_size for each in self.path.rglob("*") if each.is_file())

    def drop(self) -> None:
        with self.locked():
            shutil.rmtree(self.path)


def listed() -> list[Environment]:
    return [Environment(path) for path in sorted(ENVIRONMENTS.glob("[!.]*")) if path.is_dir()]


@contextmanager
def throwaway() -> Iterator[Environment]:
    """A locked environment that is removed after the block. It first removes any that were left."""
    for path in ENVIRONMENTS.glob(f"{_THROWAWAY}*/manifest.json"):
        if lock := folder.take_lock(path.with_name("lock"), 0):
            lock.close()
            shutil.rmtree(path.parent, ignore_errors=True)
    environment = Environment(ENVIRONMENTS / f"{_THROWAWAY}{os.urandom(4).hex()}")
    with environment.locked():
        try:
            yield environment
        finally:
            shutil.rmtree(environment.path, ignore_errors=True)


def _overlap(ones: set[Item], others: set[Item]) -> bool:
    """A folder overlaps the files in it."""
    if not ones.isdisjoint(others):
        return True
    first, second = ({Path(i.name) for i in each if i.place == FILES} for each in (ones, others))
    return any(
        not b.isdisjoint(p.parents) for a, b in ((first, second), (second, first)) for p in a
    )


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
