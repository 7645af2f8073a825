"""Records of the work on single items, so that an edit repeats only the work that it reaches.

A record is filed under the inputs of its work. It holds a plain summary of the result, and the
questions that the work asked of the rest of the project. It stands while their answers do.

>>> from etlxc.diagnostics import Report
>>> records, source = Records(), digest("6 * 7")
>>> with records.in_use(Questions(), Report()):
...     first, _ = recall(str, lambda: 6 * 7, str, source, "multiply")
...     again, summary = recall(str, lambda: print("working") or 6 * 7, str, source, "multiply")
>>> first.get(), summary
(42, '42')
>>> again.get()
working
42
"""

import operator
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, reduce
from typing import Any, NamedTuple, TypeVar

from msgspec import DecodeError, Raw, msgpack

from etlxc.diagnostics import Report
from etlxc.ir.deferred import Deferred
from etlxc.ir.questions import Question, Questions, digest
from etlxc.ir.recorded import RecordedWork

Value = TypeVar("Value")
Summary = TypeVar("Summary")
Shelf = dict[bytes, Raw]
# Starts the key of a record that is made after the compile, as by a check.
LATER = b"after the compile:"

_encode = msgpack.Encoder().encode


class Records:
    """Pass the same one to each `compile_pipeline` of a project, one call at a time."""

    def __init__(self, *stored: bytes | None) -> None:
        """`stored` is what `to_bytes` gave, and then what `changes` gave."""
        shelves = [_decode(each or b"") for each in stored]
        # What `to_bytes` gave last.
        self._saved = shelves[0] if shelves else {}
        # The records of the last compile that ended well.
        self._good = reduce(operator.or_, shelves, Shelf())
        # Those, and the records of the last compile if it failed.
        self._earlier = self._good
        self._used: Shelf = {}
        # An editor compiles many times. From its second compile on, it decodes a record only once.
        self._decoded: dict[bytes, tuple[Raw, Any]] = {}
        self._is_reused = False
        # What this compile has recorded itself, oldest first.
        self.made: list[tuple[bytes, Raw]] = []
        # How often work has left no record. Work within other work does not count.
        self.unrecorded = 0

    def __contains__(self, key: bytes) -> bool:
        return key in self._earlier

    def get(self, key: bytes) -> Raw | None:
        if (record := self._used.get(key)) is None and (record := self._earlier.get(key)):
            self._used[key] = record
        return record

    def read(self, key: bytes, kind: Any) -> Any:
        """The record, decoded."""
        if (record := self.get(key)) is None:
            return None
        if not self._is_reused:
            return _decoder(kind)(record)
        if (known := self._decoded.get(key)) is None or known[0] is not record:
            self._decoded[key] = known = record, _decoder(kind)(record)
        return known[1]

    def put(self, key: bytes, record: Raw) -> None:
        self._used[key] = record
        self.made.append((key, record))

    def take_in(self, records: Mapping[bytes, Raw]) -> None:
        """Add what a worker has recorded."""
        self._used.update(records)

    def to_bytes(self) -> bytes:
        return _encode(self._good)

    def changes(self) -> bytes | None:
        """What to store beside the saved records; `None` if it is time to save them all anew."""
        saved = self._saved
        changed = {key: each for key, each in self._good.items() if saved.get(key) is not each}
        return _encode(changed) if 10 * len(changed) < len(saved) <= 2 * len(self._good) else None

    @contextmanager
    def in_use(self, questions: Questions, report: Report) -> Iterator[None]:
        """A compile that ends well drops the records that it did not use."""
        token = _current.set(_Compile(self, questions, report))
        try:
            yield
            unused = self._good.keys() - self._used.keys()
            self._used |= {key: self._good[key] for key in unused if key.startswith(LATER)}
            self._good = self._earlier = self._used
        except Exception:
            self._earlier = self._good | self._used
            raise
        finally:
            _current.reset(token)
            for key in self._decoded.keys() - self._earlier.keys():
                del self._decoded[key]
            self._is_reused = True
            self._used, self.made = {}, []

    @contextmanager
    def in_later_use(self, prefix: bytes) -> Iterator[None]:
        """As `in_use`, for the keys with this prefix, which itself starts with `LATER`."""
        try:
            yield
            self._good, self._earlier = (
                {key: old for key, old in shelf.items() if not key.startswith(prefix)} | self._used
                for shelf in (self._good, self._earlier)
            )
        finally:
            self._used, self.made = {}, []


class _Compile(NamedTuple):
    records: Records
    questions: Questions
    report: Report


_current: ContextVar[_Compile | None] = ContextVar("compile", default=None)


def is_recording() -> bool:
    return _current.get() is not None


def recall(
    kind: type[Summary],
    work: Callable[[], Value],
    summarise: Callable[[Value], Summary | None],
    stamp: bytes,
    *inputs: object,
) -> tuple[Deferred[Value], Summary | None]:
    """Do the work now, or put it off if a record has its summary.

    `stamp` and `inputs` name the work, and hold all that it depends on besides its questions. There
    is no summary, and the result has no stamp, if `stamp` is empty, if the work reports a
    diagnostic, or if `summarise` declines. A summary may be given again, so do not change it.
    """
    if (compile_ := _current.get()) is None:
        return Deferred.of(work()), None
    records, questions, report = compile_
    key = stamp and digest(stamp, inputs)
    if record := records.read(key, kind):
        stamp, answers, summary = record
        if not answers or questions.have_same(answers):
            return RecordedWork(work, stamp), summary
    reported, first = report.count, len(questions.asked)
    unrecorded, value = records.unrecorded, work()
    new = dict.fromkeys(questions.asked[first:] if key else ())
    answers = [(asked, questions.answer(asked)) for asked in new]
    is_repeatable = key and report.count == reported and all(answer for _, answer in answers)
    if is_repeatable and (summary := summarise(value)) is not None:
        with suppress(UnicodeEncodeError):  # an argument or a file's name that is not UTF-8
            stamp = digest(key, answers) if answers else key
            records.put(key, Raw(_encode((stamp, answers, summary))))
            records.unrecorded = unrecorded
            return Deferred.of(value, stamp), summary
    records.unrecorded = unrecorded + 1
    return Deferred.of(value), None


@cache
def _decoder(kind: Any) -> Callable[[Raw], Any]:
    return msgpack.Decoder(tuple[bytes, list[tuple[Question, bytes]], kind]).decode


def _decode(stored: bytes) -> Shelf:
    try:
        return msgpack.decode(stored, type=Shelf)
    except DecodeError:
        return {}
