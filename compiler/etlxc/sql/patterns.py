"""Whether two texts with holes or wildcards can be equal.

A pattern is a sequence of symbols. Each is a character, a class of characters such as `[0-9]`, a
variable such as `@DIR`, or one of the wildcards below.
"""

import re
import string
import sys
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import takewhile

from etlx_plan.filling import DATE_FIELD
from etlx_plan.text import DateHole, EnvHole, FileHole, Hole, NowHole, OutputHole, display_hole
from etlxc.sql import holes

Pattern = tuple[str, ...]

# Any text without a slash; any text; and "the next two symbols may be left out".
STAR, ANY, OPTIONAL = "<*>", "<**>", "<?>"
_DIGIT = "[0-9]"


def pattern_of(marked: str) -> Pattern:
    """The values that a text with holes can take."""
    text = holes.to_text(marked)
    parts = [text] if isinstance(text, str) else text
    return tuple(s for part in parts for s in (part if isinstance(part, str) else _symbols(part)))


def _symbols(hole: Hole) -> Sequence[str]:
    match hole:
        case DateHole():
            digits = re.sub(DATE_FIELD, lambda field: "0" * len(field[0]), hole.format)
            return [_DIGIT if character == "0" else character for character in digits]
        case NowHole():
            return [_DIGIT] * 14
        case EnvHole():
            return [f"@{hole.name}"]
        case FileHole(default=text) | OutputHole(path=text):
            return pattern_of(holes.from_text(text))
    return [f"@{display_hole(hole)}"]


def is_variable(symbol: str) -> bool:
    return len(symbol) > 1 and symbol[0] == "@"


def _is_wildcard(symbol: str) -> bool:
    return symbol in (STAR, ANY, OPTIONAL)


def literal_start(pattern: Sequence[str]) -> str:
    return "".join(takewhile(lambda symbol: len(symbol) == 1, pattern))


def intersect(one: Pattern, other: Pattern) -> bool:
    """Whether some text matches both.

    >>> intersect(("a", STAR), (STAR, "b")), intersect(("@X", "a"), ("@X", "b", "a"))
    (True, False)
    """
    # A variable has the same value in both, so a common start decides nothing.
    pairs = zip(one, other, strict=False)
    start = sum(1 for _ in takewhile(lambda p: p[0] == p[1] and not _is_wildcard(p[0]), pairs))
    if start < min(len(one), len(other)) and len(one[start]) == len(other[start]) == 1:
        return False
    # Search the pairs of positions that one text can reach in the two patterns.
    pending = [(start, start)]
    seen = set(pending)
    while pending:
        i, j = pending.pop()
        if (i, j) == (len(one), len(other)):
            return True
        following = [(k, j) for k in _skips(one, i)] + [(i, k) for k in _skips(other, j)]
        if i < len(one) and j < len(other) and _share_a_character(one[i], other[j]):
            following.append((i + (not _repeats(one[i])), j + (not _repeats(other[j]))))
        pending += [state for state in following if state not in seen]
        seen.update(following)
    return False


def _repeats(symbol: str) -> bool:
    return symbol in (STAR, ANY) or is_variable(symbol)


def _skips(pattern: Pattern, at: int) -> tuple[int, ...]:
    """The positions that come after this one without taking a character."""
    symbol = pattern[at] if at < len(pattern) else ""
    return (at + 1, at + 3) if symbol == OPTIONAL else (at + 1,) if _repeats(symbol) else ()


def _share_a_character(one: str, other: str) -> bool:
    literals = [symbol for symbol in (one, other) if len(symbol) == 1]
    candidates = literals[:1] or string.printable + one + other
    return any(_takes(one, character) and _takes(other, character) for character in candidates)


def _takes(symbol: str, character: str) -> bool:
    if len(symbol) == 1 or symbol == OPTIONAL:
        return symbol == character
    if symbol == ANY or is_variable(symbol):
        return True
    return character != "/" and (symbol == STAR or fnmatchcase(character, symbol))


class Shortlist:
    """Narrows many patterns to the few that may intersect another, without trying them all.

    Each pattern comes as a row of keys, such as its literal start and its literal end reversed. Two
    patterns can intersect only if, in every column, one's key starts with the other's.
    """

    def __init__(self, rows: Sequence[Sequence[str]]) -> None:
        self._columns: list[tuple[list[str], dict[str, list[int]]]] = []
        for column in zip(*rows, strict=True):
            positions: dict[str, list[int]] = {}
            for position, key in enumerate(column):
                positions.setdefault(key, []).append(position)
            self._columns.append((sorted(column), positions))

    def candidates(self, row: Sequence[str]) -> Iterator[int]:
        """The positions of the rows that agree with this one in its most telling column."""
        options = []
        for (keys, positions), key in zip(self._columns, row, strict=False):
            shorter = [key[:length] for length in range(len(key)) if key[:length] in positions]
            longer = range(bisect_left(keys, key), bisect_left(keys, key + chr(sys.maxunicode)))
            count = len(longer) + sum(len(positions[each]) for each in shorter)
            options.append((count, shorter, longer, keys, positions))
        if options:
            _, shorter, longer, keys, positions = min(options, key=lambda option: option[0])
            for key in dict.fromkeys(shorter + keys[longer.start : longer.stop]):
                yield from positions[key]
