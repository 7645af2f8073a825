"""The second stage of the layout: order the slots of each column, and then set their heights."""

from bisect import bisect_right, insort
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from statistics import median

_ORDERING_ROUNDS = 4
_PLACING_ROUNDS = 4
# A lane resists being moved this many times more than a box, to keep lines straight.
_LANE_WEIGHT = 4


@dataclass(eq=False, slots=True)
class Slot:
    """Room in a column: for a box, or a lane for arrows that pass through."""

    height: float
    is_lane: bool = False
    left: list["Slot"] = field(default_factory=list)
    right: list["Slot"] = field(default_factory=list)
    # Its place in the column while ordering, and then the height of its middle.
    y: float = 0


Columns = Sequence[list[Slot]]


def order(columns: Columns) -> None:
    """Reduce crossings by the barycentre method: sort each column by its neighbours' positions."""
    _number(columns)
    best, fewest = [list(column) for column in columns], _crossings(columns)
    for rightwards in (True, False) * _ORDERING_ROUNDS:
        if not fewest:
            break
        for column in columns if rightwards else reversed(columns):
            _sort(column, rightwards)
        if (count := _crossings(columns)) < fewest:
            best, fewest = [list(column) for column in columns], count
    for column, kept in zip(columns, best, strict=True):
        column[:] = kept


def _number(columns: Iterable[list[Slot]]) -> None:
    for column in columns:
        for index, slot in enumerate(column):
            slot.y = index


def _sort(column: list[Slot], by_left: bool) -> None:
    """Slots with no neighbour on that side keep their places."""
    sides = [slot.left if by_left else slot.right for slot in column]
    means = {
        slot: sum([other.y for other in side]) / len(side)
        for slot, side in zip(column, sides, strict=True)
        if side
    }
    moved = iter(sorted(means, key=means.__getitem__))
    column[:] = [next(moved) if slot in means else slot for slot in column]
    _number([column])


def _crossings(columns: Columns) -> int:
    count = 0
    for column in columns:
        ends: list[float] = []
        for slot in column:
            for end in sorted([other.y for other in slot.right]):
                count += len(ends) - bisect_right(ends, end)
                insort(ends, end)
    return count


def place(columns: Columns) -> None:
    """Keep the order, and bring each slot as near to its neighbours' height as there is room."""
    for column in columns:
        _settle(column, [0] * len(column))
    for _ in range(_PLACING_ROUNDS):
        for column in reversed(columns):
            _settle(column, [_level_with(slot.right or slot.left, slot) for slot in column])
        for column in columns:
            _settle(column, [_level_with(slot.left or slot.right, slot) for slot in column])


def _level_with(neighbours: list[Slot], slot: Slot) -> float:
    if len(neighbours) == 1:
        return neighbours[0].y
    return median([other.y for other in neighbours]) if neighbours else slot.y


def _settle(column: list[Slot], wishes: Sequence[float]) -> None:
    """The nearest heights that do not overlap, by pooling adjacent violators."""
    gaps = ((upper.height + lower.height) / 2 for upper, lower in pairwise(column))
    offsets = list(accumulate(gaps, initial=0.0))
    pools: list[tuple[float, int, int]] = []  # weighted sum of wishes, weight, slots
    for slot, wish, offset in zip(column, wishes, offsets, strict=False):
        weight = _LANE_WEIGHT if slot.is_lane else 1
        total, size = (wish - offset) * weight, 1
        while pools and pools[-1][0] / pools[-1][1] > total / weight:
            above = pools.pop()
            total, weight, size = total + above[0], weight + above[1], size + above[2]
        pools.append((total, weight, size))
    tops = (total / weight for total, weight, size in pools for _ in range(size))
    for slot, top, offset in zip(column, tops, offsets, strict=False):
        slot.y = top + offset
