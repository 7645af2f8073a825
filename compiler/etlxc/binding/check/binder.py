"""Bind one statement, and leave stand-ins for what it makes. No query is ever run."""

from typing import NamedTuple

from sqlglot import exp

from etlx_plan.datasets import FILE_STORE
from etlxc.binding.check.shapes import SNIFFED, Shape, Shapes
from etlxc.binding.messages import execute
from etlxc.binding.scratch_database import Columns, Cursor, ScratchDatabase, describe
from etlxc.binding.splicing import Spliced
from etlxc.binding.types import store_of
from etlxc.ir.effects import MAKES, Effects, Write
from etlxc.sql.relations import Relation
from etlxc.sql.text import SqlText


class Binder(NamedTuple):
    cursor: Cursor
    scratch: ScratchDatabase
    shapes: Shapes

    def bind(
        self, effects: Effects, spliced: Spliced, caveat: str, may_not_run: bool
    ) -> Columns | None:
        """Bind a statement. If it fills a new table or file from a query, return the columns.

        A statement that `may_not_run`, such as a fallback, does not replace an existing stand-in.
        """
        tree = effects.statement.tree
        made = next((write for write in effects.writes if write.change in MAKES), None)
        if isinstance(tree, exp.Alter) and made:
            old = self.shapes.get(self.cursor, effects.writes[0].relation)
            self.shapes.create(self.cursor, made.relation, old)
        elif isinstance(tree, exp.Create | exp.Copy) and made:
            keeps = may_not_run or made.change == "ensure"
            return self._create(made, effects, spliced, caveat, keeps=keeps)
        elif isinstance(tree, exp.Alter):
            execute(self.cursor, spliced.statement())
            relation = effects.writes[0].relation
            caveat = caveat or (f"a fallback may alter `{relation.name}`" if may_not_run else "")
            self._note_stand_in(relation, caveat)
        elif isinstance(tree, exp.Create):
            execute(self.cursor, spliced.statement())
        elif isinstance(tree, exp.Describe | exp.Show):
            execute(self.cursor, spliced.statement().wrap("DESCRIBE FROM (", "\n)"))
        else:
            execute(self.cursor, spliced.statement().wrap("EXPLAIN ", ""))
        return None

    def columns_of(self, query: SqlText) -> Columns:
        return {row[0]: row[1] for row in execute(self.cursor, query.wrap("DESCRIBE ", ""))}

    def _create(
        self, write: Write, effects: Effects, spliced: Spliced, caveat: str, *, keeps: bool
    ) -> Columns | None:
        relation, tree = write.relation, effects.statement.tree
        assert tree
        keeps = keeps and not relation.local and not self.shapes.is_new(relation)
        if query := spliced.query():
            columns = self.columns_of(query)
            if isinstance(tree, exp.Create) and isinstance(tree.this, exp.Schema):
                names = [column.name for column in tree.this.expressions]
                names += list(columns)[len(names) :]
                columns = dict(zip(names, columns.values(), strict=False))
            if not keeps:
                self._store(write, Shape(columns, caveat or _caveat_of_file(write)))
            return columns
        if not keeps:
            self.cursor.execute(f"DROP TABLE IF EXISTS {self.scratch.name(relation)}")
            execute(self.cursor, spliced.statement())
            is_listed = isinstance(tree.this, exp.Schema)
            self._note_stand_in(relation, caveat, spliced.definition() if is_listed else "")
        return None

    def _store(self, write: Write, shape: Shape) -> None:
        if store_of(write.relation).has_few_types and write.kind == "table":
            shape = _as_stored(shape, write.relation)
        self.shapes.create(self.cursor, write.relation, shape)

    def _note_stand_in(self, relation: Relation, caveat: str, definition: str = "") -> None:
        shape = Shape(describe(self.cursor, self.scratch.name(relation)), caveat, definition)
        if store_of(relation).has_few_types:
            self.shapes.create(self.cursor, relation, _as_stored(shape, relation))
        else:
            self.shapes.note(relation, shape)


def _as_stored(shape: Shape, relation: Relation) -> Shape:
    storable = store_of(relation).values.storable
    columns = {name: storable(kind) for name, kind in (shape.columns or {}).items()}
    return Shape(columns, shape.caveat)


def _caveat_of_file(write: Write) -> str:
    is_typed = write.relation.store != FILE_STORE or write.spelling.lower().endswith(".parquet")
    return "" if is_typed else SNIFFED.format(write.relation.name)
