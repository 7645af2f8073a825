"""Whether two paths, with their globs and holes, may name the same file."""

import re
from functools import lru_cache
from typing import NamedTuple

from etlx_plan.filling import DATE_FIELD
from etlx_plan.text import DateHole, EnvHole, FileHole, Hole, NowHole, display_hole
from etlxc.analyse.relations import normal_path
from etlxc.sql import holes

# Stand-ins for a digit and for any text, which no path holds.
_DIGIT, _ANY = holes.OPEN, holes.CLOSE
_WILDCARD = re.compile(rf"(\*\*/?|[*?{_DIGIT}{_ANY}]|\[[^\]]+\])")
_MEANINGS = {"*": "[^/]*", "?": ".", _DIGIT: r"\d", _ANY: ".*", "**": ".*", "**/": ".*"}


class _Pattern(NamedTuple):
    regex: re.Pattern[str]
    # One path that it matches.
    example: str
    is_folder: bool


def is_pattern(marked: str) -> bool:
    """A path that ends in `/` is a folder of files."""
    return marked.endswith("/") or bool(_WILDCARD.search(marked))


def may_overlap(one: str, other: str) -> bool:
    first, second = _pattern(one), _pattern(other)
    return bool(first.regex.fullmatch(second.example) or second.regex.fullmatch(first.example)) or (
        _reaches_into(first, second) or _reaches_into(second, first)
    )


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
    return _Pattern(re.compile(regex + "(?:/.*)?" * is_folder), example, is_folder)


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
