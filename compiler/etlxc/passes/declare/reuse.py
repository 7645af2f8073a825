"""Put off declaring an item, if a record says what others need to know of it."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import NamedTuple

from msgspec import Struct

from etlxc.cache.records import recall
from etlxc.ir.deferred import Deferred
from etlxc.ir.jobs import Job
from etlxc.ir.targets import PlainTarget, Target


class Declared(NamedTuple):
    """What declaring one item gives."""

    # Jobs, and whatever else the item declares.
    found: Sequence[object]
    # The tables that `ref()` can name through it.
    targets: Sequence[Target] = ()
    # The keys of its section that it has used.
    section_keys: Collection[str] = ()


class DeferredJob(NamedTuple):
    id: str
    kind: str
    job: Deferred[Job]

    @staticmethod
    def of(job: Job) -> "DeferredJob":
        return DeferredJob(job.id, job.kind, Deferred.of(job))


class _Stored(Struct, array_like=True):
    id: str
    kind: str
    targets: list[PlainTarget]
    section_keys: list[str]


def declare_once(work: Callable[[], Declared], stamp: bytes, *inputs: object) -> Declared:
    """An item that gives one job, and nothing else, gives it as a `DeferredJob` with a stamp."""
    declared, stored = recall(_Stored, work, _summary, stamp, "declare", *inputs)
    if stored is None:
        return declared.get()
    job = DeferredJob(stored.id, stored.kind, Deferred(partial(_job, declared), declared.stamp))
    targets = [
        target.with_places(partial(_target, declared, index))
        for index, target in enumerate(stored.targets)
    ]
    return Declared([job], targets, stored.section_keys)


def _summary(declared: Declared) -> _Stored | None:
    match declared.found:
        case [Job(id=name, kind=kind)]:
            targets = [target.without_places() for target in declared.targets]
            return _Stored(name, kind, targets, sorted(declared.section_keys))
    return None


def _job(declared: Deferred[Declared]) -> Job:
    [job] = declared.get().found
    assert isinstance(job, Job)
    return job


def _target(declared: Deferred[Declared], index: int) -> Target:
    return declared.get().targets[index]
