"""What differs between two texts, as the lines of a unified diff."""

from collections.abc import Iterable
from difflib import SequenceMatcher

_CONTEXT = 3


def changed_lines(old: str, new: str) -> list[str]:
    before, after = old.split("\n"), new.split("\n")
    # difflib is slow on long texts, so cut off their common start and end first.
    start = _common_prefix_length(before, after)
    end = _common_prefix_length(reversed(before[start:]), reversed(after[start:]))
    start, end = max(start - _CONTEXT, 0), max(end - _CONTEXT, 0)
    before, after = before[start : len(before) - end], after[start : len(after) - end]

    lines = []
    for hunk in SequenceMatcher(None, before, after).get_grouped_opcodes(_CONTEXT):
        lines.append(f"@@ line {start + hunk[0][3] + 1}")
        for kind, old_from, old_to, new_from, new_to in hunk:
            if kind != "equal":
                lines += (f"-{line}" for line in before[old_from:old_to])
            lines += (f"{' ' if kind == 'equal' else '+'}{line}" for line in after[new_from:new_to])
    return lines


def _common_prefix_length(some: Iterable[str], others: Iterable[str]) -> int:
    """How many lines are the same before the first that differs."""
    count = 0
    for one, other in zip(some, others, strict=False):
        if one != other:
            break
        count += 1
    return count
