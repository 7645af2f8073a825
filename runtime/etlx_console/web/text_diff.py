"""What differs between two texts, as the lines of a unified diff."""

from difflib import SequenceMatcher
from itertools import takewhile
from operator import eq

_CONTEXT = 3


def changed_lines(old: str, new: str) -> list[str]:
    before, after = old.split("\n"), new.split("\n")
    # difflib is slow on long texts, so cut off their common start and end first.
    start = _common_length(before, after)
    end = _common_length(before[start:][::-1], after[start:][::-1])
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


def _common_length(some: list[str], others: list[str]) -> int:
    return sum(takewhile(bool, map(eq, some, others)))
