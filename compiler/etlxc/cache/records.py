"""Records of the work on single statements, so that an edit repeats only the work that it reaches.

A record is filed under everything that its work looked at. It never goes stale: after a change it
is simply not asked for.

>>> records = Records()
>>> with records.in_use():
...     recall(int, lambda: 6 * 7, "product", 6, 7), recall(int, lambda: 0, "product", 6, 7)
(42, 42)
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from hashlib import sha256
from typing import Generic, TypeVar

from msgspec import DecodeError, msgpack

Answer = TypeVar("Answer")
_in_use: ContextVar["Records | None"] = ContextVar("records", default=None)


class Records:
    """Pass the same one to each `compile_pipeline` of a project, one call at a time."""

    def __init__(self, stored: bytes | None = None) -> None:
        self._earlier: dict[bytes, bytes] = {}
        self._used: dict[bytes, bytes] = {}
        self.add(stored or b"")

    @property
    def has_earlier(self) -> bool:
        return bool(self._earlier)

    def add(self, stored: bytes) -> None:
        """Take in what `to_bytes` gave. A worker that was killed may have sent only a part."""
        with suppress(DecodeError):
            self._earlier |= msgpack.decode(stored, type=dict[bytes, bytes])

    def get(self, key: bytes) -> bytes | None:
        if answer := self._earlier.get(key):
            self._used[key] = answer
        return answer or self._used.get(key)

    def put(self, key: bytes, answer: bytes) -> None:
        self._used[key] = answer

    def to_bytes(self) -> bytes:
        return msgpack.encode(self._earlier)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """A compile that ends well drops the records that it did not use."""
        token = _in_use.set(self)
        try:
            yield
            self._earlier = {}
        finally:
            _in_use.reset(token)
            self._earlier |= self._used
            self._used = {}


def is_recording() -> bool:
    return _in_use.get() is not None


class Record(Generic[Answer]):
    """The answer to one question. The question names the work, and holds all of its inputs."""

    def __init__(self, kind: type[Answer], *question: object) -> None:
        self._kind, self._key = kind, b""
        self._records = _in_use.get()
        if self._records:
            with suppress(UnicodeEncodeError):  # an argument or a file's name that is not UTF-8
                self._key = sha256(msgpack.encode(question)).digest()[:20]

    def get(self) -> Answer | None:
        answer = self._records and self._records.get(self._key)
        return msgpack.decode(answer, type=self._kind) if answer else None

    def put(self, answer: Answer) -> None:
        """Only for work that reported nothing: a diagnostic is not part of a record."""
        if self._records and self._key:
            self._records.put(self._key, msgpack.encode(answer))


def recall(kind: type[Answer], work: Callable[[], Answer], *question: object) -> Answer:
    """The recorded answer of a pure function, or else its result."""
    record = Record(kind, *question)
    if (answer := record.get()) is None:
        record.put(answer := work())
    return answer
