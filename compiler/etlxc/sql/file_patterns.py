"""Whether two paths, with their globs and holes, may name the same file."""

import re
import sys
from bisect import bisect_left
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from etlx_plan.filling import DATE_FIELD
from etlx_plan.text import DateHole, EnvHole, FileHole, Hole, NowHole, display_hole
from etlxc.sql import holes
from etlxc.sql.relations import normal_path

# Stand-ins for a digit and for any text, which no path holds.
_DIGIT, _ANY = holes.OPEN, holes.CLOSE
_WILDCARD = re.compile(rf"(\*\*/?|[*?{_DIGIT}{_ANY}]|\[[^\]]+\])")
_MEANINGS = {"*": "[^/]*", "?": ".", _DIGIT: r"\d", _ANY: ".*", "**": ".*", "**/": ".*"}


class _Pattern(NamedTuple):
    regex: re.Pattern[str]
    # One path that it matches.
    example: str
    is_folder: bool
    # The text before its first wildcard.
    start: str


def may_overlap(one: str, other: str) -> bool:
    """Holes are marked. A path that ends in `/` is a folder of files."""
    first, second = _pattern(one), _pattern(other)
    return bool(first.regex.fullmatch(second.example) or second.regex.fullmatch(first.example)) or (
        _reaches_into(first, second) or _reaches_into(second, first)
    )


class PathIndex:
    """Finds the paths that may overlap another without trying them all."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._by_start: dict[str, list[str]] = {}
        for path in paths:
            self._by_start.setdefault(_pattern(path).start, []).append(path)
        self._starts = sorted(self._by_start)

    def overlapping(self, path: str) -> list[str]:
        start = _pattern(path).start
        shorter = [start[:length] for length in range(len(start))]
        longer = self._starts[
            bisect_left(self._starts, start) : bisect_left(
                self._starts, start + chr(sys.maxunicode)
            )
        ]
        candidates = (other for key in shorter + longer for other in self._by_start.get(key, ()))
        return [other for other in candidates if may_overlap(path, other)]


def _reaches_into(glob: _Pattern, folder: _Pattern) -> bool:
    """As `**/*.parquet` does into `out/`."""
    suffix = glob.example.rpartition("/")[2]
    return folder.is_folder and bool(glob.regex.fullmatch(f"{folder.example}/0/{suffix}"))


@lru_cache(maxsize=65536)
def _pattern(marked: str) -> _Pattern:
    parts = _WILDCARD.split(normal_path(holes.substitute(marked, _stand_in)))
    regex = "".join(_MEANINGS.get(p, ".") if i % 2 else re.escape(p) for i, p in enumerate(parts))
    example = "".join(("" if p == "**/" else "0") if i % 2 else p for i, p in enumerate(parts))
    is_folder = marked.endswith("/")
    return _Pattern(re.compile(regex + "(?:/.*)?" * is_folder), example, is_folder, parts[0])


def _stand_in(hole: Hole) -> str:
    match hole:
        case DateHole():
            return re.sub(DATE_FIELD, lambda field: _DIGIT * len(field[0]), hole.format)
        case NowHole():
            return _DIGIT * 14
        case EnvHole():
            return _ANY
        case FileHole():
            return holes.substitute(holes.from_text(hole.default), _stand_in)
    return display_hole(hole)
