"""The tables, columns, CTEs and aliases that a job's SQL names."""

from collections.abc import Iterator

from sqlglot import exp

from etlxc.dataflow.values import Source, Value
from etlxc.diagnostics import Span
from etlxc.ir.effects import MAKES, AnalysedJob, Effects
from etlxc.ir.jobs import Script
from etlxc.lsp.messages import Range
from etlxc.lsp.worker.snapshot import Snapshot
from etlxc.lsp.worker.symbols import Column, Occurrence, Symbol, Table, Written, defined_at
from etlxc.lsp.worker.tracing import Item, Sql, Trace, Traced, steps_of
from etlxc.lsp.worker.words import extent_of, is_generated, text_of, words_in, written_at
from etlxc.sql.names import fold_case


class SqlNames:
    def __init__(self, job: AnalysedJob, snapshot: Snapshot) -> None:
        self.job = job
        self.trace = Trace(steps_of(job), snapshot)
        # For each column that the job writes: the items that name it, or the stored columns that a
        # star passes on.
        self.definers: dict[Column, list[Item | Source]] = {}
        self._columns_of: dict[int, list[Column]] = {}
        for traced in self.trace.statements:
            for relation, fields in traced.outputs:
                for field in fields if relation and _names_columns(traced.sql) else ():
                    assert relation
                    self._add(Column(relation.id, fold_case(field.name)), field.value)

    def _add(self, column: Column, value: Value) -> None:
        found = self.trace.definers(value, column.key)
        self.definers.setdefault(column, []).extend(found)
        for item in (each for each in found if isinstance(each, Item)):
            self._columns_of.setdefault(id(item.node), []).append(column)

    def occurrences(self, word: str = "") -> Iterator[Occurrence]:
        """Uses come first. Given a word in lower case, other names may be left out."""
        for use in self.trace.uses:
            name = use.identifier.name
            if not word or name.lower() == word:
                symbols = [s for n in self.trace.namers(use.value, name) for s in self._meant(n)]
                for span in _places(use.sql, use.identifier) if symbols else ():
                    yield from (Occurrence(span, symbol) for symbol in symbols)
        for item in self.trace.items:
            if item.identifier and (not word or item.identifier.name.lower() == word):
                for span in _places(item.sql, item.identifier):
                    yield from (Occurrence(span, each, True) for each in self._defined_by(item))
        for traced in self.trace.statements:
            yield from self._listed_columns(traced)
            yield from _tables(traced.sql)
            yield from _calls_of_ref(traced.sql.effects, self.job)

    def _defined_by(self, item: Item) -> list[Symbol]:
        if columns := self._columns_of.get(id(item.node)):
            return [*columns]
        spans = _places(item.sql, item.node.args["alias"]) if type(item.node) is exp.Alias else []
        return [Written(Range.of(span)) for span in spans[:1]]

    def _meant(self, namer: Item | Source) -> Iterator[Symbol]:
        """An item with no alias means what it selects, and then any column that it defines."""
        if not isinstance(namer, Item):
            yield Column(*namer)
            return
        if type(namer.node) is not exp.Alias:
            for inner in self.trace.definers(namer.column.value, namer.column.name):
                if not isinstance(inner, Item):
                    yield Column(*inner)
                    continue
                selected = self.trace.namers(inner.column.value, inner.column.name)
                if type(inner.node) is not exp.Alias:
                    yield from (Column(*each) for each in selected if not isinstance(each, Item))
                yield from self._defined_by(inner)
        yield from self._defined_by(namer)

    def _listed_columns(self, traced: Traced) -> Iterator[Occurrence]:
        for relation, _ in traced.outputs[:1]:
            for name in listed_columns(traced.sql) if relation else ():
                assert relation
                column = Column(relation.id, fold_case(name.name))
                is_definition = name.parent is not None and name.parent.key in (
                    "columndef",
                    "schema",
                )
                for span in _places(traced.sql, name):
                    yield Occurrence(span, column, is_definition)


def listed_columns(sql: Sql) -> Iterator[exp.Expr]:
    """The names in `CREATE TABLE t (...)`, except those of a table that a foreign key refers to."""
    if type(sql.tree) is exp.Create and type(schema := sql.tree.this) is exp.Schema:
        for node in schema.walk(
            prune=lambda each: isinstance(each, exp.Reference | exp.Table | exp.DataType)
        ):
            if type(node) is exp.Identifier:
                yield node


def _names_columns(sql: Sql) -> bool:
    """Whether the written table's columns are called as the query calls them."""
    if sql.tree and sql.tree.args.get("by_name"):
        return True
    makes = any(write.change in MAKES for write in sql.effects.writes)
    return makes and not any(listed_columns(sql))


def _places(sql: Sql, name: exp.Expr) -> list[Span]:
    return written_at(sql.effects.statement.sql, name)


def _tables(sql: Sql) -> Iterator[Occurrence]:
    if sql.tree is None:
        return
    text = sql.effects.statement.sql
    ctes = {fold_case(cte.alias): cte.args["alias"].this for cte in sql.tree.find_all(exp.CTE)}
    made = {write.relation.id for write in sql.effects.writes if write.change in MAKES}
    for name in ctes.values():
        yield from map(defined_at, _places(sql, name))
    for node in sql.tree.find_all(exp.Table):
        if not isinstance(node.this, exp.Identifier):
            continue
        symbol: Symbol | None = None
        if (relations := sql.relations.get(id(node))) and not relations[0].local:
            symbol = Table(relations[0].id)
        elif not relations and (cte := ctes.get(fold_case(node.name))):
            symbol = next((Written(Range.of(span)) for span in _places(sql, cte)), None)
        if symbol is None:
            continue
        is_target = isinstance(symbol, Table) and symbol.dataset in made and not node.parent_select
        for span in () if is_generated(text, node.this) else _places(sql, node.this):
            yield Occurrence(span, symbol, is_target)
        for name in () if node.alias else qualifiers_of(node):
            yield from (Occurrence(span, symbol) for span in _places(sql, name))


def qualifiers_of(table: exp.Table) -> Iterator[exp.Expr]:
    """The `t` of each `t.x` in the query that reads `t`."""
    key = fold_case(table.name)
    query = table.parent_select or table.root()

    def hides(node: exp.Expr) -> bool:
        if node is query or not isinstance(node, exp.Select):
            return False
        sources = node.find_all(exp.Table, exp.Subquery)
        return any(s.parent_select is node and fold_case(s.alias_or_name) == key for s in sources)

    for node in query.walk(prune=hides):
        if isinstance(node, exp.Column) and fold_case(node.table) == key:
            yield node.args["table"]


def _calls_of_ref(effects: Effects, job: AnalysedJob) -> Iterator[Occurrence]:
    datasets = {read.spelling: read.relation.id for read in (*job.reads.values(), *effects.reads)}
    for reference in effects.statement.references:
        target, place = reference.target, reference.place.locate()
        if dataset := datasets.get(reference.spelling):
            own = target.action.written.name if target.action else target.name
            # A call in a `js` block has no place of its own.
            places = [place] if text_of(place).startswith("${") else _code_of(job)
            for name in {own, target.title}:
                spans = (span for each in places for span in words_in(each, name, is_string=True))
                yield from (Occurrence(span, Table(dataset)) for span in spans)


def _code_of(job: AnalysedJob) -> list[Span]:
    scripts: list[Script] = [*job.job.scripts()]
    return [extent_of(block) for script in scripts[:1] for block in script.scope.code.blocks]
