"""Find the local files that a plan names, for someone who may see those and no others."""

import glob
import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from functools import cache, cached_property
from itertools import takewhile
from pathlib import Path

from etlx_plan.datasets import FILE_STORE, Dataset
from etlx_plan.filling import DATE_FIELD, format_date
from etlx_plan.plan import Plan
from etlx_plan.text import (
    DateHole,
    EnvHole,
    Hole,
    NowHole,
    ScratchHole,
    Text,
    TmpHole,
    display,
    display_hole,
)
from etlx_plan.urls import is_url

_FIXED = {display_hole(hole): hole for hole in (NowHole(), TmpHole(), ScratchHole())}
_DATE = rf"\{{(?:{DATE_FIELD})(?:[-_/.: T]*(?:{DATE_FIELD}))*\}}"
_PLACEHOLDER = re.compile(rf"({'|'.join(map(re.escape, _FIXED))}|{_DATE}|@ENV\.\w+)", re.ASCII)
_BESIDE_A_STORE = re.compile(r"(\.wal|-wal|-shm|-journal)$")
_DIGIT = "[0-9]"
_LINKED, _HIDDEN = "it is reached through a link", "it is a hidden file, or holds variables"


def with_holes(name: str) -> Text:
    """Undo `display`, for a dataset's name.

    >>> with_holes("sales_{YYYYMM}") == ("sales_", DateHole("YYYYMM"))
    True
    """

    def hole(shown: str) -> Hole:
        if shown.startswith("@"):
            return EnvHole(shown.removeprefix("@ENV."))
        return _FIXED.get(shown) or DateHole(shown[1:-1])

    parts = _PLACEHOLDER.split(name)
    return tuple(hole(part) if index % 2 else part for index, part in enumerate(parts) if part)


class PlanFiles:
    """`folder` is the working folder. The rest of the `hidden` folders is never given out."""

    def __init__(
        self, plan: Plan, folder: Path, environment: Mapping[str, str], hidden: Sequence[Path] = ()
    ) -> None:
        self._plan = plan
        self.folder = folder.resolve()
        self._environment = {"CWD": str(self.folder), "TMP": tempfile.gettempdir(), **environment}
        self._hidden = [path.resolve() for path in hidden]
        self.datasets = [each for each in plan.datasets if each.store == FILE_STORE]
        self._written = {id for node in plan.nodes for id in node.writes}
        self._judged_folder = cache(self._judge_folder)

    def is_input(self, dataset: Dataset) -> bool:
        return dataset.id not in self._written

    def pattern(self, name: Text, date: datetime | None, *, is_glob: bool = False) -> str:
        """A glob for a path or URL. Without a date, it matches any. Empty if a value is missing."""
        parts = []
        for part in (name,) if isinstance(name, str) else name:
            if isinstance(part, str):
                parts.append(part if is_glob else glob.escape(part))
            elif (value := self._hole_pattern(part, date)) is None:
                return ""
            else:
                parts.append(value)
        return os.path.expanduser("".join(parts).removeprefix("file://"))  # noqa: PTH111

    def pattern_of(self, dataset: Dataset, date: datetime | None = None) -> str:
        # An export may be called `a[1].csv`, and a transfer may write `in/*.csv`.
        is_glob = self.is_input(dataset) or "*" in dataset.name
        return self.pattern(with_holes(dataset.name), date, is_glob=is_glob)

    def find(self, dataset: Dataset, date: datetime | None = None) -> Iterator[Path]:
        """The files that may be given out. A dataset that is a folder has all those below it."""
        pattern = self.pattern_of(dataset, date)
        base = self.base(pattern)
        for match in self._matches(pattern):
            if not match.is_dir():
                found = [match]
            elif self.folder.is_relative_to(match.resolve()):
                continue  # as when an archive is unpacked among the project's own files
            else:
                found = sorted(match.rglob("*"), key=str)
            yield from (path for path in found if path.is_file() and not self.objection(path, base))

    def base(self, pattern: str) -> Path:
        """The folder below which a pattern's files may not be reached through a link."""
        if not Path(pattern).is_absolute():
            return self.folder
        return Path(*takewhile(lambda part: not glob.has_magic(part), Path(pattern).parent.parts))

    def objection(self, path: Path, base: Path) -> str:
        """Why a file must not be read or written, or nothing."""
        folder, name = os.path.split(path)
        real, objection = self._judged_folder(folder, base)
        if objection or path.is_symlink():
            return objection or _LINKED
        if name.startswith(".") or name.lower().endswith(".env"):
            return _HIDDEN
        is_store = _BESIDE_A_STORE.sub("", f"{real}{os.sep}{name}".lower()) in self._store_names
        return "it is a database" if is_store else ""

    def _judge_folder(self, folder: str, base: Path) -> tuple[str, str]:
        """Its real path, and the objection to every file in it."""
        real = os.path.realpath(folder)
        if real != os.path.normpath(base.resolve() / os.path.relpath(folder, base)):
            return real, _LINKED
        if self.is_hidden(Path(real)):
            return real, "it is not this pipeline's"
        parts = Path(os.path.relpath(real, self.folder)).parts
        return real, _HIDDEN if any(part[0] == "." and part != ".." for part in parts) else ""

    def is_hidden(self, path: Path) -> bool:
        real = Path(os.path.realpath(path))
        around = [each for each in (*self._hidden, self.folder) if real.is_relative_to(each)]
        return max(around, key=lambda each: len(each.parts), default=None) in self._hidden

    def may_open_all_of(self, folder: Path) -> bool:
        holds_private = (
            each.is_relative_to(folder.resolve()) for each in (self.folder, *self._hidden)
        )
        return not (self.is_hidden(folder) or any(holds_private))

    @cached_property
    def stores(self) -> set[Path]:
        """The database files that exist, for any date."""
        patterns = (self.pattern(store.path, None) for store in self._plan.stores if store.path)
        return {path.resolve() for pattern in patterns for path in self._matches(pattern)}

    @cached_property
    def _store_names(self) -> set[str]:
        """In lower case, since some file systems ignore case. Some may not exist yet."""
        named = (self.pattern(store.path, None) for store in self._plan.stores if store.path)
        paths = (*self.stores, *((self.folder / name).resolve() for name in named if name))
        return {str(path).lower() for path in paths}

    def _matches(self, pattern: str) -> list[Path]:
        if not pattern or is_url(pattern):
            return []
        names = glob.glob(pattern, root_dir=self.folder, recursive=True)  # noqa: PTH207
        return [Path(os.path.normpath(self.folder / name)) for name in sorted(names)]

    def _hole_pattern(self, hole: Hole, date: datetime | None) -> str | None:
        match hole:
            case DateHole() if date:
                return format_date(date, hole.format)
            case DateHole():
                return re.sub(DATE_FIELD, lambda field: _DIGIT * len(field[0]), hole.format)
            case NowHole():
                return _DIGIT * 14
            case TmpHole():
                return glob.escape(self._environment.get("ETL_TMPDIR") or tempfile.gettempdir())
            case EnvHole() if hole.name in self._environment:
                return glob.escape(self._environment[hole.name])
            case EnvHole() | ScratchHole():
                return None
        return self.pattern(with_holes(display((hole,))), date)
