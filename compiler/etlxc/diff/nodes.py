"""What happened to each node itself: the causes of its change, and the deltas that start there."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from etlx_plan.datasets import Dataset
from etlx_plan.plan import Node
from etlxc.diff import attributes, order
from etlxc.diff.delta import NAMELESS, NOTHING, ROWS, Delta
from etlxc.diff.flow import NodeFlow
from etlxc.diff.operations import Rewrite, compare_programs
from etlxc.diff.program import Entry, Program
from etlxc.diff.result import Cause, Class, ColumnChange, ColumnFate
from etlxc.diff.side import Side
from etlxc.diff.sql.edits import Edit
from etlxc.diff.targets import defines_more_than_tables
from etlxc.diff.words import code, listed
from etlxc.lineage.values import fold
from etlxc.sql import holes


@dataclass
class Finding:
    """A change in the making. Following it downstream may add causes."""

    old: Node | None
    new: Node | None
    causes: list[Cause] = field(default_factory=list)
    columns: list[ColumnChange] = field(default_factory=list)
    # By dataset.
    deltas: dict[str, Delta] = field(default_factory=dict)
    edits: dict[Entry, Edit] = field(default_factory=dict)
    # The stores in which it may change things that the plan does not list.
    upsets: set[str] = field(default_factory=set)

    def say(self, class_: Class, text: str) -> None:
        self.causes.append(Cause(class_, text))

    def spoil(self, datasets: Iterable[str]) -> None:
        for dataset in datasets:
            self.deltas[dataset] = self.deltas.get(dataset, NOTHING) | ROWS


class NodeComparison:
    def __init__(self, old: Side, new: Side, was: Mapping[str, str]) -> None:
        self._old, self._new, self._was = old, new, was

    def findings(self) -> dict[str, Finding]:
        """One for every node of either plan. An unchanged node's has no causes."""
        old, new, was = self._old, self._new, self._was
        found = {name: self._kept(name) for name in new.nodes if name in was}
        for name, cause in sorted(order.reordered(old, new, was), key=lambda each: each[1].text):
            found[name].causes.append(cause)
            found[name].spoil(new.nodes[name].writes)
        unaware = {name for name, finding in found.items() if not _is_rewritten(finding)}
        found |= {
            node.id: self._added(node, unaware) for node in new.plan.nodes if node.id not in was
        }
        kept = {*was.values()}
        return found | {n.id: self._removed(n) for n in old.plan.nodes if n.id not in kept}

    def _added(self, node: Node, unaware: set[str]) -> Finding:
        finding, new = Finding(None, node), self._new
        program = new.program(node.id)
        finding.edits = {entry: Edit(fresh=[range(2**31)]) for entry in program.statements}
        finding.say("additive", f"new: {self._purpose(node, new)}")
        self._take_on(node.writes, unaware, finding)
        if program.unanalysed and node.kind != "logs":
            finding.say("unknown", f"its SQL cannot be analysed: {code(program.unanalysed)}")
            finding.upsets = new.stores_of(node.id)
        elif self._may_redefine(program):
            finding.say("unknown", "it defines a macro, a type or a sequence that others may use")
            finding.upsets = program.stores
        if (
            gated := [n.id for n in new.plan.nodes if self._is_gated(n, node)]
            if not node.writes
            else []
        ):
            finding.say("additive", f"when it fails, it stops {listed(gated)}")
        return finding

    def _may_redefine(self, program: Program) -> bool:
        return bool(self._was) and defines_more_than_tables(program)

    def _is_gated(self, node: Node, check: Node) -> bool:
        is_kept = node.id in self._was and check.id in node.needs
        return is_kept and any(e.node == check.id and e.reason == "checked" for e in node.edges)

    def _take_on(self, datasets: Iterable[str], unaware: set[str], finding: Finding) -> None:
        """A new write is harmless only if the dataset is new too, and no old SQL finds it."""
        for dataset in datasets:
            readers = unaware.intersection(self._new.readers[dataset])
            if dataset in self._old.datasets or readers:
                shown = code(self._new.datasets[dataset].name)
                finding.say("data", f"it writes {shown}, which the pipeline already uses")
                finding.spoil([dataset])
                self._compare_columns(dataset, finding)

    def _removed(self, node: Node) -> Finding:
        finding, old = Finding(node, None), self._old
        finding.say("data", f"removed: {self._purpose(node, old)}")
        self._give_up(node.writes, finding)
        if node.kind != "logs" and _hides_writes(old.program(node.id)):
            finding.say("unknown", "the plan does not list all that it wrote")
            finding.upsets = old.stores_of(node.id)
        return finding

    def _give_up(self, datasets: Iterable[str], finding: Finding) -> None:
        for dataset in datasets:
            finding.spoil([dataset])
            if self._new.writers[dataset]:
                self._compare_columns(dataset, finding)
                continue
            readers = self._new.readers[dataset]
            still = (
                f", though {listed(readers)} still {'reads' if len(readers) == 1 else 'read'} it"
            )
            shown = code(self._old.datasets[dataset].name)
            finding.say("breaking", f"nothing writes {shown} any more{still if readers else ''}")

    def _purpose(self, node: Node, side: Side) -> str:
        verb, datasets = ("writes", node.writes) if node.writes else ("reads", node.reads)
        names = listed(side.datasets[dataset].name for dataset in datasets)
        return f"a node of kind {code(node.kind)}" + (f" that {verb} {names}" if names else "")

    def _kept(self, name: str) -> Finding:
        old, new = self._old.nodes[self._was[name]], self._new.nodes[name]
        finding = Finding(old, new, [*attributes.of_node(old, new)])
        if old.id != new.id:
            finding.say("docs", f"renamed from {code(old.id)}")
        edges = list(order.of_edges(name, self._old, self._new, self._was))
        finding.causes += edges
        if (old.when, old.date) != (new.when, new.date) or any(e.class_ == "data" for e in edges):
            finding.spoil(new.writes)
            if self._new.program(name).unanalysed and new.kind != "logs":
                finding.upsets = self._new.stores_of(name)
        if old.steps != new.steps:
            self._rewritten(old, new, finding)
        return finding

    def _rewritten(self, old: Node, new: Node, finding: Finding) -> None:
        programs = self._old.program(old.id), self._new.program(new.id)
        rewrite = compare_programs(*programs)
        finding.causes += rewrite.causes
        finding.edits = rewrite.edits
        if not (rewrite.edits or rewrite.rows):
            return
        flow = NodeFlow(programs[1], self._new.datasets, self._new.creator_of, rewrite.edits)
        outcome = flow.of_edits()
        for dataset, delta in outcome.writes.items():
            finding.deltas[dataset] = finding.deltas.get(dataset, NOTHING) | delta
        for hazard in outcome.hazards.found:
            lead = (
                "it would break: it" if hazard.class_ == "breaking" else "its data may differ: it"
            )
            finding.say(hazard.class_, f"{lead} {hazard.text}")
        if rewrite.rows:
            finding.spoil(new.writes)
        if new.kind != "logs" and any(map(_hides_writes, programs)):
            finding.say("unknown", "the plan does not list all that it writes, or all who use that")
            finding.upsets = self._old.stores_of(old.id) | self._new.stores_of(new.id)
        self._give_up(sorted({*old.writes} - {*new.writes}), finding)
        for dataset in new.writes:
            self._describe_dataset(dataset, rewrite, finding)
        self._describe_columns(rewrite, finding)
        is_told = any(cause.class_ in ("data", "unknown", "breaking") for cause in finding.causes)
        if not is_told and (rewrite.rows or any(d.contents for d in finding.deltas.values())):
            finding.say("data", "its SQL changed in a way that may change the data")

    def _describe_dataset(self, dataset: str, rewrite: Rewrite, finding: Finding) -> None:
        assert finding.old
        before, after = self._old.datasets.get(dataset), self._new.datasets[dataset]
        if dataset not in finding.old.writes:
            finding.say("data", f"it now writes {code(after.name)}")
        if before and finding.deltas.get(dataset, NOTHING).rows:
            self._compare_columns(dataset, finding)
            if rewrite.may_reshape and (before.open or after.open):
                finding.say("unknown", f"the plan cannot tell which columns {code(after.name)} has")
        elif before and (cause := shadowing(before, finding.deltas.get(dataset, NOTHING))):
            finding.say(cause.class_, f"its data may differ: it {cause.text}")
            finding.spoil([dataset])

    def _compare_columns(self, dataset: str, finding: Finding) -> None:
        """Where lineage lists all of a dataset's columns in both plans."""
        before, after = self._old.datasets.get(dataset), self._new.datasets[dataset]
        if before is None or before.open or after.open:
            return
        old, new = (
            dict.fromkeys(fold(c.name) for c in d.columns if c.name) for d in (before, after)
        )
        moved = [key for key in old if key in new] != [key for key in new if key in old]
        shape = Delta(added=frozenset(new.keys() - old), removed=frozenset(old.keys() - new))
        finding.deltas[dataset] |= shape | Delta(moved=moved)
        if finding.old is None or finding.new is None:
            self._describe_columns(Rewrite(), finding)

    def _describe_columns(self, rewrite: Rewrite, finding: Finding) -> None:
        """An edit of a select list breaks readers only if it reaches a dataset."""
        edits = {(edit.change, edit.key): edit for edit in rewrite.columns}
        raised = set()
        for name, delta in finding.deltas.items():
            dataset = self._new.datasets.get(name) or self._old.datasets[name]
            names = column_names(self._old.datasets.get(name), dataset)
            changes: dict[str, ColumnFate] = dict.fromkeys(
                sorted(delta.values - {NAMELESS}), "recomputed"
            )
            changes |= {key: "retyped" for key in delta.values if ("retyped", key) in edits}
            changes |= dict.fromkeys(sorted(delta.added), "added")
            changes |= dict.fromkeys(sorted(delta.removed), "removed")
            for key, change in changes.items():
                edit = edits.get(("renamed", key)) or edits.get((change, key))
                shown = edit.name if edit else names.get(key) or show_key(key)
                finding.columns.append(ColumnChange(name, shown, edit.change if edit else change))
                if change == "removed" and edit and edit.change == "renamed":
                    raised.add(edit.cause.text)
                    finding.say("breaking", edit.cause.text)
                elif change == "removed":
                    raised.add(edit.cause.text if edit else "")
                    finding.say("breaking", f"column {code(shown)} of {code(dataset.name)} is gone")
                elif change == "added" and not edit:
                    finding.say("additive", f"new column {code(shown)}")
        finding.causes += [edit.cause for edit in rewrite.columns if edit.cause.text not in raised]


def shadowing(before: Dataset, delta: Delta) -> Cause | None:
    """A new column of a name that the dataset has may push the old one aside."""
    listed_before = {fold(column.name) for column in before.columns} if not before.open else set()
    if taken := sorted(delta.added & listed_before):
        return Cause("data", f"now selects {listed(map(show_key, taken))} twice")
    if delta.shadows and before.open:
        return Cause("unknown", "has a `*` that may bring a column of the same name")
    return None


def column_names(*datasets: Dataset | None) -> dict[str, str]:
    return {fold(c.name): c.name for dataset in datasets if dataset for c in dataset.columns}


def show_key(key: str) -> str:
    return holes.display(key.removeprefix(NAMELESS))


def _is_rewritten(finding: Finding) -> bool:
    return bool(finding.edits)


def _hides_writes(program: Program) -> bool:
    return bool(program.unanalysed) or defines_more_than_tables(program)
