"""Work that an earlier compile did without a fault, and that this one has put off."""

from contextvars import ContextVar

from etlxc.ir.deferred import Deferred, Value

# True while such work is done again. Other items rely on its record, so it must not fail now.
is_repeating: ContextVar[bool] = ContextVar("is_repeating", default=False)


class RecordedWork(Deferred[Value]):
    __slots__ = ()

    def get(self) -> Value:
        token = is_repeating.set(True)
        try:
            return super().get()
        finally:
            is_repeating.reset(token)
