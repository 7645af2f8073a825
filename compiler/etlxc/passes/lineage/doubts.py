"""Mark as unknown the tables that a statement changes in a way that tracing cannot follow."""

import re
from collections import defaultdict
from collections.abc import Iterable

from etlx_plan.changes import ANY_STORE
from etlxc.dataflow.catalog import Catalog
from etlxc.dataflow.frames import unknown_frame
from etlxc.ir.effects import MAKES, Effects, Write
from etlxc.sql.names import fold
from etlxc.sql.relations import Relation

# The SQL may stand in a string or be only a fragment, so it can be neither parsed nor tokenized.
# A needless match costs only certainty.
_TARGET = re.compile(
    r"""\b(?:INTO|UPDATE|DELETE\s+FROM|COPY)\s+(?:(?:"[^"]+"|\w+)\.)*(?:"([^"]+)"|(\w+))""", re.I
)


class Doubts:
    def __init__(self, catalog: Catalog, changed: set[str]) -> None:
        """`changed` gains the ids of the datasets that are marked."""
        self._catalog, self._changed = catalog, changed
        # The tables made so far, by folded name and id.
        self._tables: dict[str, dict[str, Relation]] = defaultdict(dict)
        # The tables whose columns were set since the last BEGIN or COMMIT.
        self._uncommitted: list[Relation] = []

    def follow(self, effects: Effects) -> None:
        """Call this after each statement has been traced."""
        self.note_made(effects.writes)
        for write in (write for write in effects.writes if write.kind != "file"):
            if write.change in MAKES or write.change == "drop" or effects.declares_columns:
                self._uncommitted.append(write.relation)
        if effects.unanalysed:
            self._doubt_targets(effects)
        verb = effects.statement.words[:1]
        if verb in (("ROLLBACK",), ("ABORT",)):
            for relation in self._uncommitted:
                self._catalog.create(relation, unknown_frame("a change to it is rolled back"))
        if effects.category == "control" and effects.statement.role != "generated":
            self._uncommitted.clear()

    def note_made(self, writes: Iterable[Write]) -> None:
        for write in writes:
            if write.kind != "file" and write.change in MAKES:
                self._tables[fold(write.name)][write.relation.id] = write.relation

    def end_step(self) -> None:
        self._uncommitted.clear()

    def _doubt_targets(self, effects: Effects) -> None:
        """`PREPARE p AS INSERT INTO t ...` and `postgres_execute('db', 'UPDATE t ...')` write t."""
        stores = {store for store, may_write in effects.barriers.items() if may_write}
        for quoted, bare in _TARGET.findall(effects.statement.sql.text) if stores else ():
            for table in self._tables.get(fold(quoted or bare), {}).values():
                if table.store in stores or ANY_STORE in stores or self._is_live_local(table):
                    rows = unknown_frame(f"it may be written by {effects.unanalysed}")
                    self._catalog.table(table).write(rows)
                    self._changed.add(table.id)

    def _is_live_local(self, table: Relation) -> bool:
        return table.local and self._catalog.exists(table)
