"""Find what the author probably meant."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterable
from difflib import SequenceMatcher, get_close_matches
from functools import lru_cache


class Suggestion(str):
    """Advice that offers a replacement. `Report` turns it into an edit that tools can apply."""

    __slots__ = ("meant", "written")
    written: str
    meant: str

    def __new__(cls, advice: str, written: str, meant: str) -> "Suggestion":
        self = super().__new__(cls, advice)
        self.written, self.meant = written, meant
        return self

    @staticmethod
    def of(written: str, meant: str) -> "Suggestion":
        return Suggestion(f"did you mean `{meant}`?", written, meant)


def did_you_mean(word: str, known: Iterable[str], otherwise: str = "") -> str:
    spellings = {name.lower(): name for name in sorted(known)}
    candidates = _neighbours(word.lower(), spellings)
    closest = get_close_matches(word.lower(), candidates, n=1, cutoff=0.7)
    return Suggestion.of(word, spellings[closest[0]]) if closest else otherwise


def _neighbours(word: str, names: Collection[str]) -> set[str]:
    """The names that sort next to the word, read forwards or backwards. Comparing all is slow."""
    found: set[str] = set()
    for step in (1, -1):
        ordered = sorted(name[::step] for name in names)
        at = bisect_left(ordered, word[::step])
        found.update(name[::step] for name in ordered[max(at - 40, 0) : at + 40])
    return found


def near_miss(word: str, known: Iterable[str]) -> str | None:
    """The known word that this is probably a typo of.

    It is stricter than `did_you_mean`, because here an unknown word may be intended.
    """
    typos = {name: count_typos(word, name) for name in known}
    close = [name for name, count in typos.items() if count <= _allowed(word, name)]
    return min(close, key=lambda name: (typos[name], name), default=None)


def _allowed(word: str, name: str) -> int:
    written, meant = letters_of(word), letters_of(name)
    if written[:1] == meant[:1] and len(name) >= 5:
        return 2 if len(name) >= 7 else 1
    # A new letter in a short word, or at the start of one, more likely makes another word.
    return int(len(name) >= 7 or (len(name) >= 3 and set(written) <= set(meant)))


def count_typos(word: str, name: str) -> int:
    """The letters that are added, dropped, changed or moved."""
    word, name = letters_of(word), letters_of(name)
    longer = max(len(word), len(name))
    if abs(len(word) - len(name)) > 2 or len(set(word) ^ set(name)) > 4:
        return longer
    matching = SequenceMatcher(None, word, name).get_matching_blocks()
    return longer - sum(block.size for block in matching)


@lru_cache(maxsize=4096)
def letters_of(name: str) -> str:
    """What `unique_key`, `uniqueKey` and `Unique-Key` have in common."""
    return re.sub(r"[\W_]+", "", name.lower())
