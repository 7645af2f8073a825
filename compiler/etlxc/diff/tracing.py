"""Trace one version of a node with the shared analysis, taking its tables' columns from a plan."""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field

from sqlglot import exp

from etlx_plan.datasets import Dataset
from etlxc.dataflow.catalog import Catalog
from etlxc.dataflow.context import Macro, Risk
from etlxc.dataflow.frames import Frame, stacked, unknown_frame
from etlxc.dataflow.statements import StatementTracer, UntraceableError
from etlxc.dataflow.tables import Table
from etlxc.dataflow.values import Field
from etlxc.diff import targets
from etlxc.diff.marks import Marks
from etlxc.sql.names import Name, fold_case
from etlxc.sql.references import sources_in
from etlxc.sql.relations import Relation

# Gives the columns of the datasets that a name may mean. The flag says that rows are put into them.
ColumnsOf = Callable[[Sequence[Dataset], bool], Frame]

_LOCAL_DATABASES = ("temp", "memory")


@dataclass
class Traced:
    """What one statement does. Tables go by their ids: a dataset's, or a local table's name."""

    named: set[str] = field(default_factory=set)
    writes: dict[str, Frame] = field(default_factory=dict)
    # A bare query's result.
    result: Frame | None = None
    # The tables that it reads in a way that is not followed, and the variables that it sets.
    unfollowed: list[Frame] = field(default_factory=list)
    risks: list[Risk] = field(default_factory=list)


class NodeTrace(Catalog):
    """A catalog in which only local tables keep what is written to them."""

    def __init__(
        self,
        reads: Sequence[Dataset],
        writes: Sequence[Dataset],
        columns_of: ColumnsOf,
        macros: Mapping[str, Macro],
    ) -> None:
        super().__init__()
        self.macros.update(macros)
        self._writes, self._columns_of = writes, columns_of
        self._datasets = list({dataset.id: dataset for dataset in (*reads, *writes)}.values())
        self._meanings: dict[str, Sequence[Dataset]] = {}
        # For each local table, the tables behind it if it is a view.
        self._behind: dict[str, set[str]] = {}
        self._has_moved = False
        # The stored tables that the current statement names, and the one that it puts rows into.
        self._stored: dict[str, Table] = {}
        self._filled: Relation | None = None

    def table(self, relation: Relation) -> Table:
        if relation.local:
            return super().table(relation)
        if relation.id not in self._stored:
            columns = self._columns_of(self._meanings[relation.id], relation == self._filled)
            self._stored[relation.id] = Table("", relation.name, columns)
        return self._stored[relation.id]

    def create(self, relation: Relation, rows: Frame, *, certain: bool = True) -> Table:
        if relation.local:
            return super().create(relation, rows, certain=certain)
        table = self._stored[relation.id] = Table("", relation.name, rows)
        table.writes.append(rows)
        return table

    def run(
        self, tree: exp.Expr, edited: Set[int] = frozenset(), *, certain: bool = True
    ) -> Traced:
        written = targets.written_by(tree)
        nodes = {id(node): node for node in [*sources_in(tree), *targets.files_of(tree)]}
        relations = {
            key: (relation,)
            for key, node in nodes.items()
            if (relation := self._relation(node, tree if node is written else None))
        }
        target = relations[id(written)][0] if id(written) in relations else None
        self._stored, self._filled = {}, target if targets.puts_rows(tree) else None
        traced = Traced({name for (each,) in relations.values() for name in self._ids(each)})
        traced.named.update(*(self._behind.get(name, ()) for name in [*traced.named]))
        tracer = StatementTracer(self, relations, certain=certain, marker=Marks(tree, edited))
        try:
            traced.result = tracer.trace(tree)
        except UntraceableError as error:
            traced.unfollowed.append(unknown_frame(str(error)))
        context = tracer.context
        traced.risks = context.risks + [
            Risk("fails", "reads {}", missing.identifier.name) for missing in context.missing
        ]
        # After a USE, a local table's name may mean a stored table again.
        self._has_moved |= isinstance(tree, exp.Use) and bool(self._behind)
        for node in (
            nodes[key] for key in relations if self._has_moved and relations[key][0].local
        ):
            if found := targets.find(node, self._datasets):
                traced.named.update(dataset.id for dataset in found)
                traced.unfollowed.append(self._columns_of(found, False))
        unread = relations.keys() - {id(node) for node in (*context.reads, written)}
        traced.unfollowed += [self.table(relations[k][0]).frame for k in relations if k in unread]
        if isinstance(tree, exp.Set):
            traced.unfollowed.append(
                Frame({k: Field(k, v) for k, v in self.variables.items()}, set())
            )
        if target and target.local:
            traced.writes[target.id] = self.table(target).contents()
            self._behind[target.id] = traced.named if target.id in self.local_views else set()
        elif target and (frames := self.table(target).writes):
            traced.writes = dict.fromkeys(self._ids(target), stacked(frames))
        return traced

    def _ids(self, relation: Relation) -> list[str]:
        return [relation.id] if relation.local else [d.id for d in self._meanings[relation.id]]

    def _relation(self, node: exp.Expr, writer: exp.Expr | None) -> Relation | None:
        """What a table's name or a path means. `writer` is the statement, if it writes there."""
        found = targets.find(node, self._writes if writer else self._datasets)
        if isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier):
            database = fold_case(node.catalog or node.db)
            is_near = database in ("", "main", *_LOCAL_DATABASES)
            key = fold_case(node.name if is_near else f"{database}.{node.name}")
            local = Relation(key, node.name, "", "", Name("", "", node.name), local=True)
            is_temporary = writer and writer.find(exp.TemporaryProperty)
            if not found or is_temporary or database in _LOCAL_DATABASES or self.exists(local):
                return local
        if not found:
            return None
        key = " ".join(dataset.id for dataset in found)
        self._meanings[key] = found
        return Relation(key, found[0].name, "", found[0].store, Name("", "", found[0].name))
