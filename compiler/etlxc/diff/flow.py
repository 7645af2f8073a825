"""Trace a node before and after a difference, and compare what its statements do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from sqlglot import exp

from etlx_plan.datasets import Dataset
from etlx_plan.delivery import Delivery
from etlx_plan.operations import Guard, Write
from etlx_plan.plan import Fallback, Node, Step
from etlxc.dataflow.context import Risk
from etlxc.dataflow.frames import Frame
from etlxc.diff import targets
from etlxc.diff.columns import names_of
from etlxc.diff.delta import NOTHING, ROWS, Delta
from etlxc.diff.marks import compare_frames, deciding_clauses
from etlxc.diff.program import Entry, Program
from etlxc.diff.result import Cause, Class
from etlxc.diff.sql.edits import Edit
from etlxc.diff.tables import StoredColumns
from etlxc.diff.tracing import ColumnsOf, NodeTrace, Traced
from etlxc.diff.words import code, listed
from etlxc.sql import holes
from etlxc.sql.names import fold_case

_CLASSES: dict[str, Class] = {
    "fails": "breaking",
    "may fail": "breaking",
    "differs": "data",
    "unsure": "unknown",
}
# These read no values.
_INERT = (exp.Drop, exp.TruncateTable, exp.Comment, exp.Use, exp.Transaction, exp.Commit)
_UNEDITED = Edit()


@dataclass
class Outcome:
    # By dataset.
    writes: dict[str, Delta] = field(default_factory=dict)
    # A check, a mail or the like sees the difference, though it may store nothing.
    is_seen: bool = False
    # What a change of columns does to the node. Each text completes a sentence that starts "it".
    hazards: dict[Cause, None] = field(default_factory=dict)
    # The clauses, such as DISTINCT, through which an edit of a select list reaches the rows.
    clauses: list[str] = field(default_factory=list)


def follow_edits(
    columns: StoredColumns, was: Node, name: str, edits: Mapping[Entry, Edit]
) -> Outcome:
    """What a node's own edits do, with the new plan's columns on both sides."""
    flow = _Flow(columns, columns.new.program(name))
    datasets = columns.old.datasets | columns.new.datasets
    reads, writes = ([datasets[each] for each in names] for names in (was.reads, was.writes))
    old = NodeTrace(reads, writes, columns.frame, columns.new.macros)
    return flow.run(old, flow.trace(columns.frame), edits, set())


def follow_input(columns: StoredColumns, name: str, dataset: Dataset, delta: Delta) -> Outcome:
    """What a difference in a dataset does to a node that reads or writes it."""
    program = columns.new.program(name)
    flow = _Flow(columns, program)

    def frame(datasets: Sequence[Dataset], is_filled: bool, before: bool) -> Frame:
        own = delta if any(each is dataset for each in datasets) else NOTHING
        return columns.frame(datasets, is_filled, own, before=before)

    old, new = (flow.trace(partial(frame, before=before)) for before in (True, False))
    outcome = flow.run(old, new, {}, {dataset.id})
    if dataset.id in program.node.reads:
        if dataset.kind == "file" and any(isinstance(e.record, Delivery) for e in program.entries):
            flow.deliver(delta)
        elif dataset.id not in flow.named and not any(d.kind == "view" for d in flow.reads):
            flow.deliver(ROWS)  # the plan knows of a read that no statement shows
    return outcome


class _Flow:
    """Collects the outcome of one comparison of two traces."""

    def __init__(self, columns: StoredColumns, program: Program) -> None:
        self._program, self._was = program, columns.old.datasets
        self.reads = [columns.new.datasets[name] for name in program.node.reads]
        self.writes = [columns.new.datasets[name] for name in program.node.writes]
        self._macros = columns.new.macros
        self.named: set[str] = set()
        self._outcome = Outcome()

    def trace(self, columns_of: ColumnsOf) -> NodeTrace:
        return NodeTrace(self.reads, self.writes, columns_of, self._macros)

    def run(
        self, old: NodeTrace, new: NodeTrace, edits: Mapping[Entry, Edit], differing: set[str]
    ) -> Outcome:
        """Trace both versions in step. `differing` has the ids of the tables that differ."""
        for entry in self._program.entries:
            if isinstance(entry.record, Step):
                old.end_step()
                new.end_step()
            tree, edit = entry.query_tree, edits.get(entry, _UNEDITED)
            if tree is None:
                continue
            before = old.run(edit.old_tree or tree, edit.items, certain=entry.always_runs)
            after = new.run(tree, edit.items, certain=entry.always_runs)
            if isinstance(tree, _INERT):
                continue
            self.named |= after.named
            if edit.old_tree or after.named & differing:
                self._compare_risks(before.risks, after.risks)
                self._compare_reads(entry, before, after)
                differing |= self._compare_writes(entry, tree, edit, before, after)
        if self._outcome.hazards:
            self.deliver(ROWS)
        return self._outcome

    def deliver(self, delta: Delta) -> None:
        """The difference reaches all that the node writes."""
        self._outcome.is_seen = True
        for dataset in self.writes:
            self._add(dataset.id, delta)

    def _add(self, dataset: str, delta: Delta) -> None:
        self._outcome.writes[dataset] = self._outcome.writes.get(dataset, NOTHING) | delta

    def _compare_risks(self, old: Sequence[Risk], new: Sequence[Risk]) -> None:
        known, texts = set(old), {risk.text for risk in old}
        for risk in new:
            # A count that cannot be checked matters only when it changes.
            is_count = isinstance(risk.subject, int) and risk.outcome != "fails"
            if risk not in known and (risk.text in texts or not is_count):
                self._note(_CLASSES[risk.outcome], risk.text.format(code(str(risk.subject))))

    def _compare_reads(self, entry: Entry, old: Traced, new: Traced) -> None:
        for delta in filter(None, map(compare_frames, old.unfollowed, new.unfollowed)):
            self.deliver(ROWS)
            if delta.reshapes:
                self._note("unknown", "reads the columns in a way that is not followed")
        if not (old.result and new.result and (delta := compare_frames(old.result, new.result))):
            return
        owner = entry.owner
        if isinstance(owner, Delivery):
            self.deliver(delta.shape | (ROWS if delta.contents else NOTHING))
        elif not isinstance(owner, Guard):
            self.deliver(ROWS)
        elif delta.rows or owner.expect == "true":
            # A failed check stops the node. The output differs only if the node goes on.
            has_fallback = any(isinstance(e.record, Fallback) for e in self._program.entries)
            self._outcome.is_seen = True
            if owner.otherwise == "skip" or has_fallback:
                self.deliver(ROWS)

    def _compare_writes(
        self, entry: Entry, tree: exp.Expr, edit: Edit, old: Traced, new: Traced
    ) -> set[str]:
        """Note what differs in stored tables, and return the ids of the local ones that differ."""
        local = set()
        for name, after in new.writes.items():
            before = old.writes.get(name)
            delta = compare_frames(before, after) if before else ROWS
            delta |= ROWS if edit.has_star or (delta and targets.loses_names(tree)) else NOTHING
            if before and delta.rows and edit.old_tree and not edit.rows:
                self._outcome.clauses += deciding_clauses(before, after)
            model = self._program.model
            if model and model.incremental and entry.record is model.incremental.query:
                self._merge(model, delta)
            elif delta and name not in self._program.node.writes:
                local.add(name)
            elif delta:
                self._add(name, self._as_filled(name, delta) if targets.puts_rows(tree) else delta)
        return local

    def _merge(self, model: Write, delta: Delta) -> None:
        """What a difference in an incremental model's new rows does to its table."""
        keys = [name for key in (*model.unique_key, *model.partition_by) for name in key.columns]
        keys += model.window.columns if model.window else ()
        if history := model.history:  # a changed value makes a new version
            keys += [*filter(None, (*history.track, history.updated_at))] or delta.values
            delta |= ROWS if delta.added and not (history.track or history.updated_at) else NOTHING
        if any(delta.alters(key) or key in delta.removed for key in map(fold_case, keys)):
            delta |= ROWS
        policy = f"`on_schema_change` is `{model.on_schema_change}`"
        if delta.added and model.on_schema_change == "fail":
            self._note("breaking", f"gains {listed(sorted(delta.added))}, and {policy}")
        if delta.removed and model.on_schema_change not in ("ignore", "synchronize"):
            self._note("breaking", f"loses {listed(sorted(delta.removed))}, and {policy}")
        table = exp.table_(holes.from_text(model.name), holes.from_text(model.schema), quoted=True)
        for dataset in targets.find(table, self.writes) if delta else ():
            self._add(dataset.id, self._as_filled(dataset.id, delta))

    def _note(self, class_: Class, text: str) -> None:
        self._outcome.hazards[Cause(class_, text)] = None

    def _as_filled(self, name: str, delta: Delta) -> Delta:
        """An INSERT that names more or fewer of a table's columns changes only their values."""
        new = delta.added - {*(names_of(self._was[name]) if name in self._was else ())}
        values = delta.values | delta.removed | (delta.added - new)
        return replace(delta.contents, values=values, added=new)
