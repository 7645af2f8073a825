"""Put a plan and a journal's marks into the terms of the rule in `rerun`."""

from bisect import bisect_left
from collections.abc import Collection, Sequence

from etlx_exec.scheduling.rerun import Done, Task
from etlx_exec.state.marks import ANYTHING, Mark, Marks, writes_of
from etlx_plan.changes import ANY_STORE, DEFINITION, Change, in_a_row
from etlx_plan.plan import Edge, Node, Plan, Step

Writes = dict[str, Change]
# Edges that only keep an order: the later node uses nothing that the earlier one makes.
_ORDER_ONLY = ("waits", "overwrites", "checked")


class Tasks:
    """Add the nodes in the order of a serial run."""

    def __init__(self, plan: Plan, marks: Marks, *, full_refresh: bool) -> None:
        self.tasks: list[Task] = []
        self.history: list[Done] = []
        self._full_refresh = full_refresh
        self._stores = {dataset.id: dataset.store for dataset in plan.datasets}
        self._logs = {node.id for node in plan.nodes if node.saves_records}
        self._written: set[str] = set()
        # For each node, where the history has its committed steps, as one entry.
        self._last_run: dict[str, int] = {}
        self._read_history(plan, marks)

    def add(self, node: Node, committed: int, *, left_out: bool = False) -> None:
        """A node whose first steps have committed is two tasks: those steps, and the rest."""
        own = in_a_row(map(writes_of, node.steps))
        used = (*node.reads, *(DEFINITION + name for name in node.calls))
        reads = [dataset for dataset in used if own.get(dataset) != "builds"]
        reads += self._within({s for step in node.steps for s in step.unanalysed}, self._written)
        after = [edge.node for edge in node.edges if self._uses_result(edge)]
        if node.saves_records:
            reads = []
        if not node.steps:  # It only joins other nodes, and passes on that they run.
            self._append(Task(node.id, after=after, left_out=True))
        if (committed or left_out) and (ran := self._last_run.get(node.id)) is not None:
            writes = (
                self.history[ran].writes if left_out else self._writes(node, node.steps[:committed])
            )
            self._append(Task(node.id, reads, writes, after, ran, left_out))
        if rest := node.steps[committed:]:
            self._append(Task(node.id, reads, self._writes(node, rest), after))

    def _uses_result(self, edge: Edge) -> bool:
        # LOGS runs on every resume, which must not repeat the nodes that merely share its store.
        if edge.node in self._logs:
            return edge.reason in ("reads", "declared")
        return edge.reason not in _ORDER_ONLY

    def _append(self, task: Task) -> None:
        self.tasks.append(task)
        self._written.update(task.writes)

    def _writes(self, node: Node, steps: Sequence[Step]) -> Writes:
        # LOGS saves each record once, however often it runs.
        if node.saves_records:
            return {}
        writes = in_a_row(map(writes_of, steps))
        if self._full_refresh:
            writes |= {dataset: "builds" for step in steps for dataset in step.rebuilds}
        return self._widened(writes, self._written)

    def _read_history(self, plan: Plan, marks: Marks) -> None:
        steps = {(node.id, step.name): step for node in plan.nodes for step in node.steps}
        groups: dict[str | int, list[Mark]] = {}
        numbers: dict[str | int, int] = {}
        for number, mark in marks.history().items():
            counts = mark.has_committed and marks.current.get((mark.node, mark.step)) is mark
            key = mark.node if counts else number
            groups[key], numbers[key] = [*groups.pop(key, ()), mark], number
        ends = sorted(numbers.values())
        written: set[str] = set()
        for key, group in groups.items():
            node = group[0].node
            writes = in_a_row(_effect(mark, steps.get((node, mark.step))) for mark in group)
            if key == node:
                self._last_run[node] = len(self.history)
            writes = {} if node in self._logs else self._widened(writes, written)
            restart = marks.restarted_at.get(numbers[key])
            replaced_at = None if restart is None else bisect_left(ends, restart)
            self.history.append(Done(node, writes, replaced_at))
            written.update(self.history[-1].writes)

    def _widened(self, writes: Writes, written: Collection[str]) -> Writes:
        """SQL that cannot be analysed may change whatever was written in its store before it."""
        stores = {name.removesuffix(ANYTHING) for name in writes if name.endswith(ANYTHING)}
        others: Writes = dict.fromkeys(self._within(stores, written), "updates")
        return others | writes

    def _within(self, stores: Collection[str], datasets: Collection[str]) -> list[str]:
        known = (dataset for dataset in datasets if dataset in self._stores) if stores else ()
        return [each for each in known if ANY_STORE in stores or self._stores[each] in stores]


def _effect(mark: Mark, step: Step | None) -> Writes:
    writes = mark.writes
    if writes is None:  # a journal of format 1
        assumed: Writes = writes_of(step) if step else {ANY_STORE + ANYTHING: "updates"}
        writes = {} if mark.progress == "untouched" else assumed
    return dict.fromkeys(writes, "merges") if mark.progress == "skipped" else writes
