"""What each name in a job's SQL means, by the analysis that lineage uses.

Lineage follows a value down to stored columns. An editor wants the nearest thing that a name
refers to. So each select item's value is replaced by a mark for that item.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Final, NamedTuple

from sqlglot import exp

from etlxc.dataflow.catalog import Catalog
from etlxc.dataflow.context import Context
from etlxc.dataflow.frames import Frame
from etlxc.dataflow.scope import QueryScope
from etlxc.dataflow.statements import StatementTracer, UntraceableError
from etlxc.dataflow.values import CONSTANT, IDENTITY, UNKNOWN, Field, Source, Value
from etlxc.ir.effects import AnalysedJob, Effects
from etlxc.lsp.worker.snapshot import Snapshot
from etlxc.sql.names import fold_case
from etlxc.sql.relations import Relation

# In place of a dataset: the source is the select item with this number.
ITEM: Final = "\1"
NOT_KNOWN: Final = (UNKNOWN, "")


class Sql(NamedTuple):
    """A statement. Its tree may be a copy, which a rename changes."""

    effects: Effects
    tree: exp.Expr | None
    relations: Mapping[int, Sequence[Relation]]


class Item(NamedTuple):
    node: exp.Expr
    sql: Sql
    column: Field

    @property
    def identifier(self) -> exp.Expr | None:
        """The one that gives it its name."""
        node = self.node
        return node.this if type(node) is exp.Column else node.args.get("alias")


class Use(NamedTuple):
    path: Sequence[exp.Expr]
    sql: Sql
    value: Value
    # The index in `path` of the column's name. Before it are tables, and after it members.
    column: int
    # The alias of the table that has it, if any; and how many scopes further out that is.
    table: str
    depth: int
    # Another table in that scope has columns that are not known.
    is_beside_open: bool

    @property
    def identifier(self) -> exp.Expr:
        return self.path[self.column]


@dataclass
class Traced:
    sql: Sql
    context: Context | None = None
    # The columns that it writes; or, with no relation, that a bare query gives.
    outputs: list[tuple[Relation | None, list[Field]]] = field(default_factory=list)
    # The values of which it takes a whole row, names included.
    whole_rows: list[Value] = field(default_factory=list)
    # The ids of the tables that it fills by name, from rows whose columns are not known.
    filled_by_name: list[str] = field(default_factory=list)


def steps_of(job: AnalysedJob) -> list[list[Sql]]:
    steps = [[*step.statements()] for step in job.steps] + list(job.maintenance.values())
    return [[Sql(e, e.statement.tree, e.relations) for e in step] for step in steps]


def origins(value: Value) -> frozenset[Source]:
    return frozenset(NOT_KNOWN if source[0] == UNKNOWN else source for source in value.inputs)


def _declare(
    catalog: Catalog, relation: Relation, snapshot: Snapshot, names: Mapping[Source, str]
) -> None:
    """Give the catalog a table's columns. `names` has new names for some."""
    if dataset := snapshot.dataset(relation.id):
        spelt = (names.get((dataset.id, fold_case(c.name)), c.name) for c in dataset.columns)
        catalog.declare(relation, [Field(name, CONSTANT) for name in spelt], is_open=dataset.open)


class Trace:
    def __init__(
        self, steps: list[list[Sql]], snapshot: Snapshot, names: Mapping[Source, str] | None = None
    ) -> None:
        self.items: list[Item] = []
        self.uses: list[Use] = []
        self.statements: list[Traced] = []
        self._numbers: dict[int, int] = {}
        catalog = Catalog()
        named = (r for step in steps for sql in step for rs in sql.relations.values() for r in rs)
        for relation in {each.id: each for each in named if not each.local}.values():
            _declare(catalog, relation, snapshot, names or {})
        for step in steps:
            for sql in step:
                self._trace(sql, catalog)
            catalog.end_step()

    def _trace(self, sql: Sql, catalog: Catalog) -> None:
        self.statements.append(traced := Traced(sql))
        tracer = StatementTracer(catalog, sql.relations, marker=self, observer=self._observe)
        try:
            rows = tracer.trace(sql.tree) if sql.tree else None
        except UntraceableError:
            return
        traced.context = tracer.context if sql.tree else None
        written: list[tuple[Relation | None, Frame]] = [(None, rows)] if rows else []
        for write in sql.effects.writes:
            if write.change not in ("drop", "clear") and not write.relation.local:
                table = catalog.table(write.relation)
                is_made = tracer.created or not table.writes
                written += [
                    (write.relation, f) for f in ([table.latest] if is_made else table.writes)
                ]
                if not is_made and any(frame.rest for frame in table.writes):
                    traced.filled_by_name.append(write.relation.id)
        traced.outputs = [(relation, [*frame.columns.values()]) for relation, frame in written]

    def item(self, node: exp.Expr, field: Field) -> Field:
        # A recursive CTE is traced more than once.
        number = self._numbers.setdefault(id(node), len(self.items))
        self.items[number : number + 1] = [Item(node, self.statements[-1].sql, field)]
        return Field(field.name, _marked(field.value, (ITEM, str(number))))

    def positions(self, query: exp.Expr | None, clause: str, values: Sequence[Value]) -> Value:
        if clause == "a whole row":
            self.statements[-1].whole_rows += values
        return CONSTANT

    def _observe(self, path: Sequence[exp.Expr], value: Value, scope: QueryScope) -> None:
        names = {self.name_of(source) for source in value.inputs}
        matching = [at for at, part in enumerate(path) if fold_case(part.name) in names]
        column = next((at for at in matching if at), matching[0] if matching else len(path) - 1)
        place = _table_with(fold_case(path[column].name), value, scope)
        self.uses.append(Use(path, self.statements[-1].sql, value, column, *place))

    def name_of(self, source: Source) -> str:
        return fold_case(self.items[int(source[1])].column.name) if source[0] == ITEM else source[1]

    def namers(self, value: Value, name: str) -> Iterator[Item | Source]:
        """The items and stored columns from which a value has this name."""
        for source in value.inputs:
            if source[0] != UNKNOWN and self.name_of(source) == fold_case(name):
                yield self.items[int(source[1])] if source[0] == ITEM else source

    def definers(self, value: Value, name: str) -> list[Item | Source]:
        """As `namers`, but through the items that only pass on an inner query's column."""
        found: list[Item | Source] = []
        pending, seen = [*self.namers(value, name)], set()
        while pending:
            each = pending.pop(0)
            if not isinstance(each, Item):
                found.append(each)
            elif id(each.node) not in seen:
                seen.add(id(each.node))
                inner = (
                    [] if type(each.node) is exp.Alias else [*self.namers(each.column.value, name)]
                )
                if any(isinstance(other, Item) for other in inner):
                    pending += inner
                else:
                    found.append(each)
        return found


def _table_with(key: str, value: Value, scope: QueryScope | None) -> tuple[str, int, bool]:
    depth = 0
    while scope:
        for binding in scope.bindings:
            if (found := binding.frame.columns.get(key)) and found.value is value:
                others = (each for each in scope.bindings if each is not binding)
                return binding.alias, depth, any(each.frame.rest for each in others)
        scope, depth = scope.outer, depth + 1
    return "", -1, False


def _marked(value: Value, mark: Source) -> Value:
    members = value.members and {
        key: Field(member.name, _marked(member.value, mark))
        for key, member in value.members.items()
    }
    return Value({mark: IDENTITY}, members, value.is_list)
