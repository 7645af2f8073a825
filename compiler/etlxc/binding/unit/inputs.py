"""Load a test's input rows, and the macros that its model needs, into the scratch database."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import duckdb
from sqlglot import exp

from etlxc.binding.check.shapes import Shape
from etlxc.binding.messages import ERRORS_AS_JSON
from etlxc.binding.samples import Samples
from etlxc.binding.scratch_database import Cursor, ScratchDatabase, describe
from etlxc.binding.splicing import Spliced
from etlxc.binding.unit.preparation import Definition, Upstream
from etlxc.binding.unit.subjects import Subject
from etlxc.binding.unit.tables import Query, bind_query, check_columns, load, no_rows
from etlxc.diagnostics import Report
from etlxc.diagnostics.suggestions import near_miss
from etlxc.ir.jobs import Script
from etlxc.ir.unit_tests import Rows, UnitTest
from etlxc.sql.relations import Relation

# The types that DuckDB infers for NULLs and whole numbers. A table's given rows may refine them.
_WEAK_TYPES = ("INTEGER", '"NULL"')


@dataclass(frozen=True)
class CaseContext:
    """What the parts of one test share."""

    test: UnitTest
    subject: Subject
    scratch: ScratchDatabase
    samples: Samples
    report: Report
    seconds: float

    @contextmanager
    def connection(self) -> Iterator[Cursor]:
        """A connection with the last step's aliases, so that a view finds its tables."""
        with self.scratch.step(self.subject.steps[-1], self.seconds) as cursor:
            cursor.execute(ERRORS_AS_JSON)
            yield cursor

    def bound(self, rows: Rows | Script, cursor: Cursor) -> Rows | Query:
        if isinstance(rows, Rows):
            return rows
        return bind_query(rows, cursor, self.scratch, self.samples, self.report)


class Inputs:
    def __init__(self, context: CaseContext, upstream: Upstream) -> None:
        self._context, self._upstream = context, upstream
        self.roles, shapes, self._definitions = upstream.prerequisites[context.subject]
        self._shapes = dict(shapes)
        self.given = self.roles.inputs(context.test, context.report)

    def load(self) -> None:
        own = [self.roles.all[dataset] for dataset in self.guessed() if dataset in self.roles.made]
        if own and not self._context.report.broken:
            self._learn_shapes(own)
        if not self._context.report.broken:
            self._load_all()

    def guessed(self) -> list[str]:
        """The given datasets whose types come from their rows."""
        return [dataset for dataset in self.given if self._shapes[dataset].caveat]

    def holds_text(self, relation: Relation) -> bool:
        """Whether to use text columns: the model only appends, and the types are unknown."""
        roles, dataset = self.roles, relation.id
        is_target = dataset in roles.written and dataset not in (*roles.read, *roles.made)
        return is_target and bool(self._shapes[dataset].caveat)

    def _learn_shapes(self, own: list[Relation]) -> None:
        """Give the model's own tables, where the test has rows for them, the model's types."""
        loaded = self._load_all(leave_out=own)
        if self._context.report.broken:
            return
        with self._context.connection() as cursor:
            inputs = {r: Shape(describe(cursor, self._context.scratch.name(r))) for r in loaded}
        is_guess = len(self.guessed()) > len(own)
        for dataset, shape in self._upstream.shapes_after(
            self._context.subject, inputs, own
        ).items():
            rows = self.given[dataset].rows
            named = {c.text.lower() for c in rows.columns} if isinstance(rows, Rows) else set()
            columns = {
                name: "" if is_guess and kind in _WEAK_TYPES and name.lower() in named else kind
                for name, kind in (shape.columns or {}).items()
            }
            if columns:
                self._shapes[dataset] = shape._replace(columns=columns)

    def _load_all(self, leave_out: Collection[Relation] = ()) -> list[Relation]:
        changed = self.roles.written.keys() - self.roles.made
        relations = [
            relation
            for dataset, relation in self.roles.all.items()
            if (dataset in self.given or dataset in changed) and relation not in leave_out
        ]
        self._context.scratch.clear()
        # A table may need a type, and a macro may need a table, so definitions get two tries.
        postponed = self._define(self._definitions)
        with self._context.connection() as cursor:
            for relation in relations:
                with self._context.report:
                    self._load_one(cursor, relation)
        self._define(postponed)
        return relations

    def _load_one(self, cursor: Cursor, relation: Relation) -> None:
        context, shape, given = (
            self._context,
            self._shapes[relation.id],
            self.given.get(relation.id),
        )
        if given is None and shape.columns is None:
            raise self.roles.missing(context.test, relation, "changes")
        rows = context.bound(given.rows, cursor) if given else no_rows(context.test.place)
        others = self._other_columns(relation, shape, rows)
        if self.holds_text(relation):
            named = {column.text.lower() for column in rows.columns}
            types = {name: "" if name.lower() in named else "VARCHAR" for name in others}
            shape = shape._replace(columns={**types, **(shape.columns or {})})
        is_only_read = relation.id in self.roles.read and relation.id not in self.roles.written
        if is_only_read:
            shape = shape._replace(definition="")
        kind = "VIEW" if shape.caveat and is_only_read else "TABLE"
        load(cursor, context.scratch.name(relation), rows, shape, others, kind)

    def _other_columns(self, relation: Relation, shape: Shape, rows: Rows | Query) -> list[str]:
        """Check the rows' columns, and give those that only lineage knows of."""
        owner, dataset = f"`{relation.name}`", self._upstream.datasets.get(relation.id)
        if shape.columns and not shape.caveat:
            check_columns(rows.columns, shape.columns, owner)
            return []
        listed = [column.name for column in dataset.columns] if dataset else []
        if dataset and not dataset.open:
            check_columns(rows.columns, listed, owner)
            return listed
        trees = (effects.statement.tree for effects in self._context.subject.statements())
        used = {n.name.lower() for tree in trees if tree for n in tree.find_all(exp.Identifier)}
        given = {column.text.lower() for column in rows.columns}
        absent = [name for name in listed if name.lower() in used - given]
        known = {name.lower() for name in listed} | used
        slips = [
            c for c in rows.columns if c.text.lower() not in known and near_miss(c.text, absent)
        ]
        check_columns(slips, absent, owner)
        return [*(column.text for column in rows.columns), *absent]

    def _define(self, definitions: list[Definition]) -> list[Definition]:
        """Create macros, types and sequences. Return those that DuckDB refused."""
        refused = []
        for definition in definitions:
            with self._context.scratch.step(definition.step, self._context.seconds) as cursor:
                try:
                    for effects in definition.statements:
                        spliced = Spliced(effects, self._context.scratch, self._context.samples)
                        cursor.execute(spliced.statement().text)
                except duckdb.Error:
                    refused.append(definition)
        return refused
