"""Find what the author probably meant."""

from bisect import bisect_left
from collections.abc import Collection, Iterable
from difflib import SequenceMatcher, get_close_matches


def did_you_mean(word: str, known: Iterable[str], otherwise: str = "") -> str:
    spellings = {name.lower(): name for name in sorted(known)}
    candidates = _neighbours(word.lower(), spellings)
    closest = get_close_matches(word.lower(), candidates, n=1, cutoff=0.7)
    return f"did you mean `{spellings[closest[0]]}`?" if closest else otherwise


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
    typos = {name: _typos(word.lower(), name.lower()) for name in known}
    best = min(typos, key=lambda name: (typos[name], name), default=None)
    if best is None:
        return None
    allowed = 2 if len(best) >= 7 else 1 if len(best) >= 5 else 0
    return best if typos[best] <= allowed else None


def _typos(word: str, name: str) -> int:
    longer = max(len(word), len(name))
    if word[:1] != name[:1] or abs(len(word) - len(name)) > 2:
        return longer
    matching = SequenceMatcher(None, word, name).get_matching_blocks()
    return longer - sum(block.size for block in matching)
