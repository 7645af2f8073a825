"""Keep what the page needs of each job and heading, so that an edit compiles no other again."""

from collections.abc import Callable
from typing import TypeVar

from msgspec import Raw, msgpack

from etlxc.cache.records import LATER, Records
from etlxc.ir.questions import digest

Value = TypeVar("Value")
PROSE = LATER + b"prose"


def recalled(
    records: Records | None,
    kind: type[Value],
    work: Callable[[], Value],
    stamp: bytes,
    *inputs: object,
) -> Value:
    """`stamp` and `inputs` hold all that the work depends on. With no stamp, there is no record."""
    if records is None or not (name := stamp and digest(stamp, inputs)):
        return work()
    if record := records.get(PROSE + name):
        return msgpack.decode(record, type=kind)
    value = work()
    records.put(PROSE + name, Raw(msgpack.encode(value)))
    return value
