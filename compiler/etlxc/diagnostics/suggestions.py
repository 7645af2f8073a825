"""Find what the author probably meant."""

from collections.abc import Iterable
from difflib import SequenceMatcher, get_close_matches


def did_you_mean(word: str, known: Iterable[str], otherwise: str = "") -> str:
    spellings = {name.lower(): name for name in sorted(known)}
    closest = get_close_matches(word.lower(), spellings, n=1, cutoff=0.7)
    return f"did you mean `{spellings[closest[0]]}`?" if closest else otherwise


def near_miss(word: str, known: Iterable[str]) -> str | None:
    """The known word that this is a slip for. Stricter than a suggestion: any word is allowed."""
    slips = {name: _slips(word.lower(), name.lower()) for name in known}
    best = min(slips, key=lambda name: (slips[name], name), default=None)
    if best is None:
        return None
    allowed = 2 if len(best) >= 7 else 1 if len(best) >= 5 else 0
    return best if slips[best] <= allowed else None


def _slips(word: str, name: str) -> int:
    longer = max(len(word), len(name))
    if word[:1] != name[:1] or abs(len(word) - len(name)) > 2:
        return longer
    matching = SequenceMatcher(None, word, name).get_matching_blocks()
    return longer - sum(block.size for block in matching)
