"""What happened to each node itself: the causes of its change, and the deltas that start there."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence

from etlx_plan.plan import Node
from etlxc.diff import attributes, columns, order
from etlxc.diff.finding import Finding
from etlxc.diff.flow import follow_edits
from etlxc.diff.operations import Rewrite, compare_programs
from etlxc.diff.program import Program
from etlxc.diff.result import DATA_OR_WORSE, Class
from etlxc.diff.side import Side
from etlxc.diff.sql.edits import ColumnEdit, Edit
from etlxc.diff.tables import StoredColumns
from etlxc.diff.words import code, listed, now_and_before

_UNTRACKED = "the plan does not list who uses a macro, a type or a sequence"


class NodeComparison:
    def __init__(self, columns: StoredColumns, was: Mapping[str, str]) -> None:
        self._columns, self._old, self._new, self._was = columns, columns.old, columns.new, was
        self._edges = order.Edges(columns.old, columns.new, was)

    def findings(self) -> dict[str, Finding]:
        """One for every node of either plan. An unchanged node's has no causes."""
        old, new, was = self._old, self._new, self._was
        found = {name: self._kept(name) for name in new.nodes if name in was}
        for name, cause in order.reordered(old, new, was):
            found[name].causes.append(cause)
            found[name].spoil(new.nodes[name].writes)
        unedited = {name for name, finding in found.items() if not finding.edits}
        found |= {n.id: self._added(n, unedited) for n in new.plan.nodes if n.id not in was}
        kept = {*was.values()}
        return found | {n.id: self._removed(n) for n in old.plan.nodes if n.id not in kept}

    def _added(self, node: Node, unedited: set[str]) -> Finding:
        finding, new = Finding(None, node), self._new
        program = new.program(node.id)
        finding.edits = {entry: Edit() for entry in program.statements}
        finding.say("additive", f"new: {_purpose(node, new)}")
        for dataset in node.writes:
            # Old SQL finds a new file through a glob.
            if dataset in self._old.datasets or not unedited.isdisjoint(new.readers[dataset]):
                shown = code(new.datasets[dataset].name)
                finding.say("data", f"it writes {shown}, which the pipeline already uses")
                finding.spoil([dataset])
                may_reshape = any(entry.sets_columns for entry in program.statements)
                self._check_dataset(dataset, finding, may_reshape=may_reshape)
        self._describe_drops(new.drops(node.id), finding)
        self._describe_columns(finding, ())
        if program.hides_writes:
            self._note_unanalysed(finding, program, new)
        names = (re.escape(entry.definition) for entry in program.statements if entry.definition)
        if any(self._old.mentioning(rf"\b{name}\b") for name in names):
            finding.say("unknown", _UNTRACKED)
            finding.unlisted_writes |= program.stores
        self._say_what_it_stops(node, finding)
        return finding

    def _say_what_it_stops(self, check: Node, finding: Finding) -> None:
        if gated := [name for name in self._new.stopped_by(check.id) if name in self._was]:
            finding.say("additive", f"when it fails, it stops {listed(gated)}")

    def _removed(self, node: Node) -> Finding:
        finding, program = Finding(node, None), self._old.program(node.id)
        finding.say("data", f"removed: {_purpose(node, self._old)}")
        self._give_up(node.writes, finding)
        self._describe_columns(finding, ())
        if program.hides_writes:
            self._note_unanalysed(finding, program, self._old)
        if any(entry.definition for entry in program.statements):
            finding.say("unknown", _UNTRACKED)
            finding.unlisted_writes |= program.stores
        return finding

    def _kept(self, name: str) -> Finding:
        old, new = self._old.nodes[self._was[name]], self._new.nodes[name]
        finding = Finding(old, new, [*attributes.of_node(old, new)])
        if old.id != new.id:
            finding.say("docs", f"renamed from {code(old.id)}")
        # A whole file under a new name is no change to its nodes.
        if old.file != new.file and (old.file in self._new.files or new.file in self._old.files):
            finding.say("docs", now_and_before("its file", old.file, new.file))
        edges = list(self._edges.changes(name))
        finding.causes += edges
        if (old.when, old.date) != (new.when, new.date) or any(e.class_ == "data" for e in edges):
            finding.spoil(new.writes)
            self._note_unanalysed(finding, self._new.program(name), self._new)
        if old.steps != new.steps:
            programs = self._old.program(old.id), self._new.program(name)
            rewrite = compare_programs(*programs)
            finding.causes += rewrite.causes
            if rewrite.edits or rewrite.rows:
                self._rewritten(finding, rewrite, *programs)
        return finding

    def _rewritten(self, finding: Finding, rewrite: Rewrite, old: Program, new: Program) -> None:
        finding.edits = rewrite.edits
        outcome = follow_edits(self._columns, old.node, new.node.id, rewrite.edits)
        for dataset, delta in outcome.writes.items():
            finding.add(dataset, delta)
        for hazard in outcome.hazards:
            finding.harms("it", hazard)
        for clause in outcome.clauses:
            finding.say("data", f"rows may differ too, because of {clause}")
        if rewrite.rows or new.unanalysed:
            finding.spoil(new.node.writes)
        self._note_unanalysed(finding, old, self._old)
        self._note_unanalysed(finding, new, self._new)
        if rewrite.redefines:
            finding.say("unknown", _UNTRACKED)
            finding.unlisted_writes |= old.stores | new.stores
        self._give_up([name for name in old.node.writes if name not in new.node.writes], finding)
        for name in new.node.writes:
            if name not in old.node.writes:
                finding.say("data", f"it now writes {code(self._new.datasets[name].name)}")
            self._check_dataset(name, finding, may_reshape=rewrite.may_reshape)
        self._describe_drops(self._new.drops(new.node.id) - self._old.drops(old.node.id), finding)
        self._describe_columns(finding, rewrite.columns)
        if rewrite.rows and not new.node.writes:
            self._say_what_it_stops(new.node, finding)
        is_told = any(cause.class_ in DATA_OR_WORSE for cause in finding.causes)
        if not is_told and (rewrite.rows or any(d.contents for d in finding.deltas.values())):
            finding.say("data", "the edit may change existing rows or values too")
        if old.model and new.model and new.model.incremental and any(finding.deltas.values()):
            self._say_how_to_rebuild(finding, new.node)

    def _say_how_to_rebuild(self, finding: Finding, node: Node) -> None:
        command = f"etlx-exec plan.json --only {shlex.quote(node.id + '+')} --full-refresh"
        remedy = f"to rebuild them, run {code(command, longest=None)}"
        if node.protected:
            remedy = "it is protected, so `--full-refresh` leaves them alone"
        class_: Class = "data" if any(d.contents for d in finding.deltas.values()) else "additive"
        finding.say(class_, f"stored rows keep the old logic; {remedy}")

    def _note_unanalysed(self, finding: Finding, program: Program, side: Side) -> None:
        if program.unanalysed:
            finding.say("unknown", f"this cannot be analysed: {code(program.unanalysed)}")
        if program.hides_writes:
            finding.unlisted_writes |= side.stores_of(program.node.id)

    def _give_up(self, datasets: Iterable[str], finding: Finding) -> None:
        for dataset in datasets:
            finding.spoil([dataset])
            if not self._new.writers[dataset]:
                gone = self._old.datasets[dataset]
                is_moved = finding.new and any(
                    self._new.datasets[each].name == gone.name for each in finding.new.writes
                )
                text = f"nothing writes {code(dataset if is_moved else gone.name)} any more"
                if readers := self._new.readers[dataset]:
                    text += f", though {listed(readers)} still read{'s' * (len(readers) == 1)} it"
                finding.say("breaking", text)

    def _describe_drops(self, datasets: set[str], finding: Finding) -> None:
        for dataset in sorted(datasets & self._old.datasets.keys()):
            finding.say("breaking", f"it drops or renames {code(self._old.datasets[dataset].name)}")

    def _check_dataset(self, name: str, finding: Finding, *, may_reshape: bool) -> None:
        before, after = self._old.datasets.get(name), self._new.datasets[name]
        if before and may_reshape and not all(map(columns.is_listed, (before, after))):
            finding.say("unknown", f"the plan cannot tell which columns {code(after.name)} has")

    def _describe_columns(self, finding: Finding, edits: Sequence[ColumnEdit]) -> None:
        written = (name for name in finding.deltas if self._new.writers[name])
        versions = [(self._old.datasets.get(name), self._new.datasets[name]) for name in written]
        for before, after in versions:
            if finding.deltas[after.id].rows:
                finding.add(after.id, columns.new_shape(before, after))
            finding.causes += columns.respelt(before, after, finding.deltas[after.id])
        columns.describe(finding, edits, versions)


def _purpose(node: Node, side: Side) -> str:
    verb, datasets = ("writes", node.writes) if node.writes else ("reads", node.reads)
    names = listed(side.datasets[dataset].name for dataset in datasets)
    return f"a node of kind {code(node.kind)}" + (f" that {verb} {names}" if names else "")
