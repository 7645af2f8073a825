"""Whether two paths, with their globs and holes, may name the same file."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby, pairwise
from typing import NamedTuple

from etlx_plan.text import ScratchHole, TmpHole
from etlxc.sql import holes
from etlxc.sql.patterns import (
    ANY,
    OPTIONAL,
    STAR,
    Pattern,
    Shortlist,
    intersect,
    is_variable,
    literal_start,
    pattern_of,
)

# Folders on this machine whose place is known only at run time.
_WORKING, _HOME = "@.", "@~"
[_TMP], [_SCRATCH] = (pattern_of(holes.mark(hole)) for hole in (TmpHole(), ScratchHole()))
_GLOB = re.compile(rf"(\*\*/?|[*?]|\[[^\]{holes.OPEN}]+\])")
_GLOBS = {"*": (STAR,), "?": ("[!/]",), "**": (ANY,), "**/": (OPTIONAL, ANY, "/")}
_SCHEMES = {"s3a": "s3", "s3n": "s3", "gcs": "gs", "azure": "az", "https": "http"}


class Path(NamedTuple):
    # A variable, "/", or a URL's scheme.
    root: str
    # The names between the slashes.
    segments: tuple[Pattern, ...]
    # All of it, and what may lie in it if it may be a folder.
    pattern: Pattern
    may_be_folder: bool
    # For a folder that a COPY fills, the names of the files that it writes.
    output_names: Pattern


@lru_cache(maxsize=65536)
def parse_path(marked: str, *, written: bool = False, is_file: bool = False) -> Path:
    """Unless `is_file`, a path may be a folder if it ends in `/` or in a name with no dot.

    A `written` path such as `out/**/data_*` is a folder that a COPY fills with files so named.
    """
    names = ""
    if written and "/**/" in marked:
        marked, _, names = marked.rpartition("**/")
    # Some file systems ignore case.
    text = (
        marked.lower().replace("\\", "/").removeprefix("file://localhost").removeprefix("file://")
    )
    scheme, is_url, rest = text.partition("://")
    if is_url:
        text = f"{_SCHEMES.get(scheme, scheme)}://{rest.partition('?s3_')[0]}"
    root, segments = _normalise(_symbols(text), is_url=bool(is_url))
    last = segments[-1]
    is_file |= text.startswith("/dev/std")
    may_be_folder = not is_file and (text.endswith("/") or not {".", STAR} & {*last})
    pattern = tuple(symbol for segment in segments for symbol in ("/", *segment))[1:]
    inside = (OPTIONAL, "/", ANY) if may_be_folder else ()
    return Path(root, segments, pattern + inside, may_be_folder, tuple(_symbols(names)))


def _symbols(glob: str) -> list[str]:
    parts = enumerate(_GLOB.split(glob))
    return [s for i, p in parts for s in (_GLOBS.get(p, (p,)) if i % 2 else pattern_of(p))]


def _normalise(symbols: list[str], *, is_url: bool) -> tuple[str, tuple[Pattern, ...]]:
    """Give a relative path its root, and resolve `.` and `..`."""
    names = [tuple(run) for is_slash, run in groupby(symbols, "/".__eq__) if not is_slash]
    if symbols[:1] == ["/"]:
        names.insert(0, ())
    elif names[:1] == [("~",)]:
        names[0] = (_HOME,)
    elif not (is_url or (names and (is_variable(names[0][0]) or names[0][1:] == (":",)))):
        names.insert(0, (_WORKING,))
    segments = names[:1]
    for name in names[1:]:
        if name != (".", "."):
            segments += [name] if name != (".",) else []
        elif len(segments) > 1 and all(len(symbol) == 1 for symbol in segments[-1]):
            segments.pop()
        else:
            # The parent of an unknown folder is another unknown folder.
            segments = [(f"{_WORKING}{segments}",)]
    first = segments[0]
    root = first[0] if first and is_variable(first[0]) else "".join(first) if is_url else "/"
    return root, tuple(segments)


def _is_unknown_local_folder(root: str) -> bool:
    return root in (_HOME, _TMP) or root.startswith(_WORKING)


def may_overlap(one: Path, other: Path) -> bool:
    """
    >>> [may_overlap(parse_path("/data/*.csv"), parse_path(p)) for p in ("x.csv", "out/x.csv")]
    [True, False]
    """
    if one.root == other.root:
        return intersect(one.pattern, other.pattern)
    if _SCRATCH in (one.root, other.root):
        return False
    for path, second in ((one, other), (other, one)):
        is_url = second.root.endswith(":") and not is_variable(second.root)
        if is_url and _is_unknown_local_folder(path.root):
            return False
        if second.output_names and is_variable(path.root) and not _may_enter(path, second):
            return False
    return intersect(one.pattern, other.pattern)


def _may_enter(path: Path, folder: Path) -> bool:
    """Whether a path with an unknown root may reach the files that a COPY writes in a folder."""
    root, *names = (tuple(ANY if s == OPTIONAL else s for s in each) for each in path.segments)
    if path.may_be_folder or not names:
        return True
    spelt_out = names if len(root) == 1 else [root, *names]
    if any(intersect(name, folder.segments[-1]) for name in spelt_out):
        return True
    # A variable may name the folder itself, but a run does not stand in a folder that it fills.
    *partitions, file = names
    return (
        not _is_unknown_local_folder(path.root)
        and intersect(file, folder.output_names)
        and all(intersect(name, (STAR, "=", STAR)) for name in partitions)
    )


def _is_one_name(name: Pattern) -> bool:
    return not any(symbol in (ANY, OPTIONAL) or is_variable(symbol) for symbol in name)


def _is_named_export(path: Path) -> bool:
    return bool(path.output_names) and len(path.segments) > 1 and _is_one_name(path.segments[-1])


def _spells_its_folders(path: Path) -> bool:
    """Whether it can reach into an exported folder only by naming that folder."""
    root, *names = path.segments
    is_local = len(root) == 1 and _is_unknown_local_folder(path.root)
    return (
        (is_local or _is_one_name(root))
        and not path.may_be_folder
        and all(map(_is_one_name, names))
    )


def _name_keys(parent: Pattern, name: Pattern) -> list[str]:
    """A name with no wildcard ends in a NUL, so that `t1` is not taken for the start of `t10`."""
    parts = (name, name[::-1], parent if _is_one_name(parent) else (ANY,))
    return [literal_start((*part, "\0")) for part in parts]


class PathIndex:
    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        roots = Counter(path.root for path in paths)
        self._usual_root = max(roots, key=roots.__getitem__, default="")
        rows = [self._keys(path) for path in paths]
        self._shortlist = Shortlist(rows)
        # Under another root, those keys tell nothing of a folder. Its own name does.
        self._exports = [at for at, path in enumerate(paths) if _is_named_export(path)]
        self._others = [at for at, path in enumerate(paths) if not _is_named_export(path)]
        self._export_names = Shortlist(
            [_name_keys(*paths[at].segments[-2:]) for at in self._exports]
        )
        self._other_keys = Shortlist([rows[at] for at in self._others])

    def overlapping(self, path: Path) -> list[int]:
        """The positions of the paths that may overlap this one."""
        candidates = sorted(set(self._candidates(path)))
        return [position for position in candidates if may_overlap(path, self._paths[position])]

    def _candidates(self, path: Path) -> Iterator[int]:
        if path.root == self._usual_root or not _spells_its_folders(path):
            yield from self._shortlist.candidates(self._keys(path))
            return
        yield from (self._others[at] for at in self._other_keys.candidates(self._keys(path)))
        for parent, name in pairwise(path.segments):
            keys = _name_keys((ANY,) if is_variable(path.root) else parent, name)
            yield from (self._exports[at] for at in self._export_names.candidates(keys))

    def _keys(self, path: Path) -> list[str]:
        """The literal text at its start, at its end, and at the start of its last two names."""
        from_root = path.pattern[is_variable(path.root) :]
        keys = [literal_start(from_root) if path.root == self._usual_root else ""]
        if not path.may_be_folder:
            keys.append(literal_start(path.pattern[::-1]).partition("/")[0])
            for name in path.segments[:-3:-1]:
                if not _is_one_name(name):
                    break
                keys.append(literal_start(name))
        return [*keys, "", "", ""][:4]
