"""Follow a delta through all of a node's statements, to the datasets that the node writes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from sqlglot import exp

from etlx_plan.datasets import Dataset
from etlx_plan.delivery import Lasting
from etlx_plan.operations import Generate, Guard
from etlxc.dataflow.values import fold
from etlxc.diff import targets
from etlxc.diff.delta import ANY_VALUE, NOTHING, ROWS, Delta, values
from etlxc.diff.program import Entry, Program, is_ours
from etlxc.diff.sql.edits import Edit
from etlxc.diff.sql.mentions import Hazards, Scope
from etlxc.diff.sql.queries import QueryFlow
from etlxc.diff.sql.selects import column_keys
from etlxc.diff.words import listed

_QUERIES = (exp.Query, exp.Values)
_INERT = (exp.Drop, exp.TruncateTable, exp.Comment, exp.Use, exp.Transaction, exp.Commit)
_UNEDITED = Edit()


@dataclass
class Outcome:
    writes: dict[str, Delta] = field(default_factory=dict)
    # A check, a mail or the like sees the difference, though it may store nothing.
    is_seen: bool = False
    hazards: Hazards = field(default_factory=Hazards)


class NodeFlow:
    def __init__(
        self,
        program: Program,
        datasets: Mapping[str, Dataset],
        creator_of: Callable[[str], Program],
        edits: Mapping[Entry, Edit],
    ) -> None:
        self._program, self._creator_of, self._edits = program, creator_of, edits
        self._reads = [datasets[name] for name in program.node.reads]
        self._writes = [datasets[name] for name in program.node.writes]

    def of_edits(self) -> Outcome:
        """What the node's own edits do."""
        return self._follow(None, NOTHING)

    def of_input(self, dataset: Dataset, delta: Delta) -> Outcome:
        """What a difference in a dataset that it reads or writes does."""
        outcome = self._follow(dataset, delta)
        if dataset.id not in self._program.node.reads:
            return outcome
        if dataset.kind == "file" and any(
            isinstance(e.record, Lasting) for e in self._program.entries
        ):
            self._deliver(delta)
        elif not (self._has_met_input or any(each.kind == "view" for each in self._reads)):
            self._spoil_everything()  # the plan knows of a read that we did not find
        return outcome

    def _follow(self, dataset: Dataset | None, delta: Delta) -> Outcome:
        self._input, self._delta = dataset, delta
        self._outcome, self._has_met_input = Outcome(), False
        self._local: dict[str, Delta] = {}
        # A TEMP view sees what is put into its tables later.
        while True:
            earlier = dict(self._local)
            for entry in self._program.statements:
                self._entry(entry)
            if self._local == earlier:
                break
        if self._outcome.hazards.found:
            self._spoil_everything()
        return self._outcome

    def _entry(self, entry: Entry) -> None:
        tree, owner = entry.tree, entry.owner
        if tree is None or isinstance(tree, _INERT):
            return
        if isinstance(owner, Generate) and is_ours(owner):
            return
        edit = self._edits.get(entry, _UNEDITED)
        seeds = {} if self._input else edit.seeds
        self._queries = QueryFlow(self._read, seeds, edit.is_fresh, self._outcome.hazards)
        if not isinstance(tree, _QUERIES):
            self._statement(tree, self._queries.with_ctes(tree, Scope()))
        elif delta := self._queries.query(tree, Scope()):
            if isinstance(owner, Lasting):
                self._deliver(delta.shape | (ROWS if delta.contents else NOTHING))
            elif delta.rows or not isinstance(owner, Guard) or owner.expect == "true":
                self._spoil_everything()

    def _statement(self, tree: exp.Expr, scope: Scope) -> None:
        queries = self._queries
        if isinstance(tree, exp.Create) and tree.kind in ("TABLE", "VIEW") and tree.expression:
            self._create(tree, queries.query(tree.expression, scope))
        elif isinstance(tree, exp.Insert) and (query := tree.expression or tree.args.get("source")):
            self._insert(tree, query, queries.query(query, scope))
        elif isinstance(tree, exp.Copy):
            self._copy(tree, scope)
        elif isinstance(tree, exp.Update | exp.Delete):
            self._modify(tree, scope)
        elif not targets.is_bare_definition(tree) and queries.opaque(tree, scope):
            self._spoil_everything()

    def _create(self, tree: exp.Create, delta: Delta) -> None:
        if names := targets.listed_columns(tree):
            if delta.reshapes:
                self._outcome.hazards.breaks("names the columns by position")
            delta = self._queries.by_position(delta, tree.expression, names)
        self._write(tree, delta)

    def _insert(self, tree: exp.Insert, query: exp.Expr, delta: Delta) -> None:
        table = targets.table_of(tree)
        target = self._read(table, self._writes)
        if not (delta or target):
            return
        stored = targets.find(table, self._writes)
        creator = self._creator_of(stored[0].id) if stored else self._program
        made = targets.columns_made(creator, table)
        names, keys = targets.listed_columns(tree), column_keys(query)
        hazards = self._outcome.hazards
        if gone := target.removed & {*(names or keys or target.removed)}:
            hazards.breaks(f"inserts into {listed(sorted(gone))}")
        if tree.args.get("by_name"):
            if new := targets.lacking(self._program, delta.added - {*(made or ())}):
                hazards.breaks(f"inserts {listed(new)} into a stored table that has no such column")
        else:
            places = names or made
            if delta.reshapes or (target.reshapes and not names):
                if keys is None or places is None or len(keys) != len(places):
                    hazards.breaks("inserts the columns by position")
                delta = ROWS
            delta = self._queries.by_position(delta, query, places)
        is_upsert = tree.args.get("conflict") or tree.args.get("alternative")
        if is_upsert and (target.contents or delta):
            delta |= ROWS  # which rows conflict depends on the values
        self._write(tree, delta)

    def _copy(self, tree: exp.Copy, scope: Scope) -> None:
        if tree.args.get("kind"):
            source = self._delta if self._input in targets.files(self._reads) else NOTHING
            if source.reshapes or self._read(targets.table_of(tree), self._writes).reshapes:
                self._outcome.hazards.breaks("loads a file's columns by position")
            self._write(tree, ROWS if source.rows else ANY_VALUE if source else NOTHING)
            return
        names = targets.listed_columns(tree)
        delta = self._queries.query(tree.this.this if names else tree.this, scope)
        if names and delta.removed & {*names}:
            self._outcome.hazards.breaks(f"exports {listed(sorted(delta.removed & {*names}))}")
        if delta and (names or targets.loses_names(tree)):
            delta |= ROWS
        for file in targets.files_written(tree, self._writes):
            self._add(file, delta)

    def _modify(self, tree: exp.Update | exp.Delete, outer: Scope) -> None:
        if tree.args.get("where") or isinstance(tree, exp.Update):
            scope, delta = self._queries.bind_sources(tree, outer)
            if (where := tree.args.get("where")) and self._queries.touches(where, scope):
                delta |= ROWS
            for assignment in tree.expressions:
                if self._queries.touches(assignment, scope):
                    delta |= values(*(fold(c.name) for c in assignment.this.find_all(exp.Column)))
            self._write(tree, delta)

    def _read(self, table: exp.Table, among: list[Dataset] | None = None) -> Delta:
        found = targets.find(table, self._reads if among is None else among)
        is_input = any(dataset is self._input for dataset in found)
        self._has_met_input |= is_input
        is_stored = found and fold(table.db) not in ("", "main", *targets.LOCAL_DATABASES)
        local = NOTHING if is_stored else self._local.get(fold(table.name), NOTHING)
        return local | self._delta if is_input else local

    def _write(self, tree: exp.Expr, delta: Delta) -> None:
        table = targets.table_of(tree)
        stored, key = targets.find(table, self._writes), fold(table.name)
        for dataset in stored:
            self._add(dataset, delta)
        if delta and (not stored or targets.may_be_local(self._program, key)):
            self._local[key] = self._local.get(key, NOTHING) | delta

    def _add(self, dataset: Dataset, delta: Delta) -> None:
        if delta:
            self._outcome.writes[dataset.id] = self._outcome.writes.get(dataset.id, NOTHING) | delta

    def _deliver(self, delta: Delta) -> None:
        self._outcome.is_seen = True
        for dataset in self._writes:
            self._add(dataset, delta)

    def _spoil_everything(self) -> None:
        self._deliver(ROWS)
