"""Trace a stored view again when a table that it reads gets other columns.

DuckDB binds a view whenever it is read, so `CREATE VIEW v AS FROM t` gains what `t` gains.
"""

from collections import defaultdict
from collections.abc import Callable

from etlxc.dataflow.catalog import Catalog
from etlxc.ir.effects import MAKES, Effects
from etlxc.sql.relations import Relation


class StoredViews:
    def __init__(self, catalog: Catalog, trace: Callable[[Effects], None]) -> None:
        self._catalog, self._trace = catalog, trace
        # By dataset id: each view's current definition, and the definitions that read a dataset.
        self._definitions: dict[str, Effects] = {}
        self._readers: dict[str, list[Effects]] = defaultdict(list)
        # The columns that each of those datasets had when its views were traced.
        self._columns: dict[str, list[str]] = {}

    def follow(self, effects: Effects) -> None:
        """Call this after each statement has been traced."""
        for write in (write for write in effects.writes if not write.relation.local):
            dataset = write.relation.id
            if write.change == "drop":
                self._definitions.pop(dataset, None)
                continue
            if write.kind == "view" and effects.statement.words[0] == "CREATE":
                if write.change != "ensure" or dataset not in self._definitions:
                    self._define(dataset, effects)
            elif write.change in ("create", "replace"):
                self._definitions.pop(dataset, None)
            if dataset in self._readers and (write.change in MAKES or effects.declares_columns):
                self._refresh(write.relation)

    def _define(self, view: str, effects: Effects) -> None:
        self._definitions[view] = effects
        for base in {read.relation.id: read.relation for read in effects.reads}.values():
            self._readers[base.id].append(effects)
            if base.id not in self._columns:
                self._columns[base.id] = self._columns_of(base)

    def _refresh(self, changed: Relation) -> None:
        pending, done = [changed], set[tuple[str, str]]()
        for base in pending:
            if base.id not in self._readers or self._columns[base.id] == self._columns_of(base):
                continue
            self._columns[base.id] = self._columns_of(base)
            for effects in self._readers[base.id]:
                view = effects.writes[-1].relation
                if self._definitions.get(view.id) is effects and (base.id, view.id) not in done:
                    done.add((base.id, view.id))
                    self._catalog.drop(view)  # or `IF NOT EXISTS` would leave it as it is
                    self._trace(effects)
                    pending.append(view)

    def _columns_of(self, relation: Relation) -> list[str]:
        return list(self._catalog.table(relation).frame.columns)
