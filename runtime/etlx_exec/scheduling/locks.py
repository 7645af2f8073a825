"""Keep steps apart when the plan says that they must not overlap."""

from collections import Counter
from collections.abc import Sequence

from etlx_plan.plan import Lock


class Locks:
    def __init__(self) -> None:
        self._held: Counter[Lock] = Counter()

    def acquire(self, wanted: Sequence[Lock]) -> bool:
        """Take all of the locks, or none."""
        if any(_clash(lock, held) for lock in wanted for held in self._held):
            return False
        self._held += Counter(wanted)
        return True

    def release(self, locks: Sequence[Lock]) -> None:
        self._held -= Counter(locks)


def _clash(one: Lock, other: Lock) -> bool:
    return one.name == other.name and (not one.shared_as or one.shared_as != other.shared_as)
