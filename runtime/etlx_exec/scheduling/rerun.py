"""The one rule for what must run again, so that the data ends as after a full run.

Each dataset has a chain of writers, and a task expects the dataset as the writer before it left it.

1. A task runs if it has not run as it is now, or if it then came after other writers than now.
2. What reads or writes a dataset after a task that runs, runs too.
3. If a task that runs needs content that has been changed since, the chain starts again at the
   last writer that builds the dataset whole. If there is none, that is an obstacle.

Here `double` has been edited, so the table is first built again:

>>> tasks = [Task("build", writes={"t": "builds"}, last_run=0)]
>>> tasks += [Task("double", writes={"t": "updates"})]
>>> what_must_run(tasks, [Done("build", {"t": "builds"}), Done("double", {"t": "updates"})])
Verdict(run={0, 1}, obstacles=[])
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from etlx_plan.changes import WHOLE, Change


@dataclass(frozen=True)
class Task:
    """A node, or some of its steps."""

    node: str
    reads: Collection[str] = ()
    writes: Mapping[str, Change] = field(default_factory=dict)
    # Other nodes whose results it uses.
    after: Collection[str] = ()
    # Where the history has the run that did what this task does now.
    last_run: int | None = None
    # It will not run, whatever the rule says.
    left_out: bool = False

    def inputs(self) -> list[str]:
        """The datasets whose content before the task matters to its result."""
        return [each for each in {*self.reads, *self.writes} if self.writes.get(each) != "builds"]


class Done(NamedTuple):
    """Something that ran, and how it changed each dataset."""

    node: str
    writes: Mapping[str, Change]
    # If an earlier verdict replaced it: the position in the history at which that was decided.
    # What ran from there on was started with its effect undone, or accepted by a person.
    replaced_at: int | None = None


class Obstacle(NamedTuple):
    """A task must run, and the dataset cannot be brought back to what the task expects."""

    task: int
    dataset: str
    # `other` changed the dataset and no writer builds it whole; or `other` is left out of the run.
    cause: Literal["changed", "left_out"]
    other: str


class Verdict(NamedTuple):
    # Positions among the tasks.
    run: set[int]
    obstacles: list[Obstacle]


def what_must_run(
    tasks: Sequence[Task], history: Sequence[Done], stale: Iterable[int] = ()
) -> Verdict:
    """`tasks` are in the order of a serial run, and `history` is in the order in which it happened.

    `stale` are tasks that must run for a reason of the caller's, such as a changed input file.
    """
    chains = _Chains(tasks, history)
    pending = [at for at in (*stale, *chains.out_of_date()) if not tasks[at].left_out]
    reached = set(pending)
    while pending:
        at = pending.pop()
        builders = () if tasks[at].left_out else chains.builders_needed(at, reached)
        found = {*chains.followers[at], *builders} - reached
        reached |= found
        pending += found
    run = {at for at in reached if not tasks[at].left_out}
    return Verdict(run, [each for at in sorted(run) for each in chains.obstacles(at, run)])


class _Chains:
    """Each dataset's writers: among the tasks, and in the history."""

    def __init__(self, tasks: Sequence[Task], history: Sequence[Done]) -> None:
        self._tasks, self._history = tasks, history
        self._writers = _positions(task.writes for task in tasks)
        self._written = _positions(done.writes for done in history)
        self._left_out = _positions(task.writes if task.left_out else () for task in tasks)
        self._whole = {
            change: _positions(
                (d for d in task.writes if task.writes[d] == change) for task in tasks
            )
            for change in WHOLE
        }
        self._changes: dict[str, list[tuple[int, Done]]] = {}
        self.followers: list[list[int]] = [[] for _ in tasks]
        self._needs: list[list[int]] = []
        latest: dict[str, int] = {}
        for at, task in enumerate(tasks):
            self._needs.append(
                [latest[node] for node in (*task.after, task.node) if node in latest]
            )
            latest[task.node] = at
            previous = (self._writer_before(at, each) for each in (*task.reads, *task.writes))
            for other in {*self._needs[at], *previous}:
                if other is not None:
                    self.followers[other].append(at)

    def out_of_date(self) -> Iterator[int]:
        for at, task in enumerate(self._tasks):
            ran = task.last_run
            if (
                ran is None
                or any((self._tasks[need].last_run or 0) > ran for need in self._needs[at])
                or not all(self._is_as_expected(at, dataset, ran) for dataset in task.inputs())
            ):
                yield at
        for dataset, writers in self._writers.items():
            if not self._is_as_expected(len(self._tasks), dataset, len(self._history)):
                yield writers[-1]

    def builders_needed(self, at: int, running: Collection[int]) -> Iterator[int]:
        for dataset in self._spoilt_inputs(at, running):
            builder = self._builder(at, dataset)
            if builder is not None and not self._left_out_since(builder, dataset):
                yield builder

    def obstacles(self, at: int, run: Collection[int]) -> Iterator[Obstacle]:
        spoilt = self._spoilt_inputs(at, run)
        for dataset in sorted(self._tasks[at].inputs()):
            builder = self._builder(at, dataset)
            if builder is None and (other := self._changed_for_good(at, dataset)):
                yield Obstacle(at, dataset, "changed", other)
            elif builder is not None and builder not in run and dataset in spoilt:
                yield Obstacle(at, dataset, "left_out", self._left_out_since(builder, dataset))

    def _writer_before(self, at: int, dataset: str) -> int | None:
        return _last_before(self._writers.get(dataset, []), at)

    def _is_as_expected(self, at: int, dataset: str, moment: int) -> bool:
        """Whether, at that moment in the history, the task's previous writer had the last word."""
        if dataset not in self._writers:
            return True
        writer = self._writer_before(at, dataset)
        expected = None if writer is None else self._tasks[writer].last_run
        written = self._written.get(dataset, [])
        last = _last_before(written, moment)
        while last is not None and self._is_replaced_before(last, moment):
            last = _last_before(written, last)
        return expected == last

    def _is_replaced_before(self, done: int, moment: int) -> bool:
        replaced_at = self._history[done].replaced_at
        return replaced_at is not None and replaced_at <= moment < len(self._history)

    def _spoilt_inputs(self, at: int, running: Collection[int]) -> list[str]:
        return [
            dataset
            for dataset in self._tasks[at].inputs()
            if self._writer_before(at, dataset) not in running
            and not self._is_as_expected(at, dataset, len(self._history))
        ]

    def _builder(self, at: int, dataset: str) -> int | None:
        """The last writer up to this task that builds the dataset, or else that refills it."""
        found = (_last_before(self._whole[change].get(dataset, []), at + 1) for change in WHOLE)
        return next((builder for builder in found if builder is not None), None)

    def _left_out_since(self, builder: int, dataset: str) -> str:
        """A writer whose work would be lost if the chain started again at the builder."""
        last = self._left_out.get(dataset, [-1])[-1]
        return self._tasks[last].node if last >= builder else ""

    def _changed_for_good(self, at: int, dataset: str) -> str:
        """For a dataset that nothing builds: a node whose change to it the task must not see."""
        task, change = self._tasks[at], self._tasks[at].writes.get(dataset)
        if self._writers.get(dataset, [-1])[-1] < at:
            return ""
        for position, done in self._changes_from_last_to_first(dataset):
            if position < at:  # The earlier writers have obstacles of their own.
                break
            if change is None:
                matters = done.node != task.node
            else:
                # A merge leaves the later writers to their own obstacles too.
                is_later = change == "merges" and at < position < len(self._tasks)
                matters = done.writes[dataset] != "merges" and not is_later
            if matters:
                return done.node
        return ""

    def _changes_from_last_to_first(self, dataset: str) -> list[tuple[int, Done]]:
        """Each with its node's position among the tasks, or past the end if that is no writer."""
        if dataset not in self._changes:
            first = {self._tasks[at].node: at for at in reversed(self._writers[dataset])}
            history = map(self._history.__getitem__, self._written.get(dataset, []))
            placed = ((first.get(done.node, len(self._tasks)), done) for done in history)
            self._changes[dataset] = sorted(placed, key=lambda pair: -pair[0])
        return self._changes[dataset]


def _positions(writes: Iterable[Iterable[str]]) -> dict[str, list[int]]:
    positions = defaultdict(list)
    for position, datasets in enumerate(writes):
        for dataset in datasets:
            positions[dataset].append(position)
    return dict(positions)


def _last_before(positions: list[int], limit: int) -> int | None:
    count = bisect_left(positions, limit)
    return positions[count - 1] if count else None
