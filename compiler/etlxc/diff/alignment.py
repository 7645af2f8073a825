"""Line up two sequences."""

import operator
from collections.abc import Callable, Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import takewhile
from typing import TypeVar

Part = TypeVar("Part")


def shared_ends(old: Sequence[object], new: Sequence[object]) -> tuple[int, int]:
    """How many members they start with alike, and how many others they end with alike."""
    head = sum(takewhile(bool, map(operator.eq, old, new)))
    return head, sum(takewhile(bool, map(operator.eq, old[head:][::-1], new[head:][::-1])))


def align(
    old: Sequence[Part], new: Sequence[Part], key: Callable[[Part], Hashable]
) -> Iterator[tuple[Sequence[Part], Sequence[Part], bool]]:
    """Runs of each, side by side, and whether their keys are the same."""
    was, now = [*map(key, old)], [*map(key, new)]
    # difflib takes quadratic time over repeated members, so it gets only the middle.
    head, tail = shared_ends(was, now)
    ends = len(old) - tail, len(new) - tail
    middle = SequenceMatcher(None, was[head : ends[0]], now[head : ends[1]], autojunk=False)
    yield old[:head], new[:head], True
    for tag, i, j, k, m in middle.get_opcodes():
        yield old[head + i : head + j], new[head + k : head + m], tag == "equal"
    yield old[ends[0] :], new[ends[1] :], True
