"""Values that a compile works out only if something needs them."""

from collections.abc import Callable, Iterable, Sequence
from typing import Generic, TypeVar, overload

from msgspec import Struct

from etlxc.diagnostics import Place, Span

Value = TypeVar("Value")


class Deferred(Generic[Value]):
    """The result of some work on one item. A record may have made the work needless so far."""

    __slots__ = ("_value", "_work", "stamp")

    def __init__(self, work: Callable[[], Value] | None, stamp: bytes = b"") -> None:
        # A digest of all that the value depends on. It is empty if that is not known.
        self.stamp = stamp
        self._work = work

    @staticmethod
    def of(value: Value, stamp: bytes = b"") -> "Deferred[Value]":
        done: Deferred[Value] = Deferred(None, stamp)
        done._value = value
        return done

    @property
    def is_done(self) -> bool:
        return self._work is None

    def get(self) -> Value:
        if work := self._work:
            self._value: Value = work()
            self._work = None
        return self._value


class DeferredList(Sequence[Value]):
    """A sequence that works out each member on first use."""

    def __init__(self, members: Iterable[Deferred[Value]]) -> None:
        self.members = list(members)

    def __len__(self) -> int:
        return len(self.members)

    @overload
    def __getitem__(self, index: int) -> Value: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Value]: ...
    def __getitem__(self, index: int | slice) -> Value | Sequence[Value]:
        if isinstance(index, slice):
            return DeferredList(self.members[index])
        return self.members[index].get()


class DeferredPlace(Struct, frozen=True):
    """Records hold no places, since any edit above an item moves them. So the work is done."""

    find: Callable[[], Place]

    def locate(self) -> Span:
        return self.find().locate()
