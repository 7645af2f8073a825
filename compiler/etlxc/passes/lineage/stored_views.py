"""Trace a stored view again when a table that it reads gets other columns.

DuckDB binds a view whenever it is read, so `CREATE VIEW v AS FROM t` gains what `t` gains.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from etlxc.dataflow.catalog import Catalog
from etlxc.ir.effects import MAKES, Effects
from etlxc.sql.relations import Relation


class View(NamedTuple):
    relation: Relation
    # By the id of each table that it reads, the keys of the columns that this had then.
    bases: dict[str, list[str]]


class StoredViews:
    def __init__(self, catalog: Catalog, trace: Callable[[Effects], None]) -> None:
        self._catalog, self._trace = catalog, trace
        # By dataset id: each view's current definition, and the definitions that read a dataset.
        self._definitions: dict[str, tuple[View, Callable[[], Effects]]] = {}
        self._readers: dict[str, list[View]] = defaultdict(list)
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
                    bases = {r.relation.id: self._columns_of(r.relation) for r in effects.reads}
                    self.define(View(write.relation, bases), lambda: effects)
            elif write.change in ("create", "replace"):
                self._definitions.pop(dataset, None)
            if dataset in self._readers and (write.change in MAKES or effects.declares_columns):
                self._refresh(write.relation)

    def define(self, view: View, statement: Callable[[], Effects]) -> None:
        self._definitions[view.relation.id] = view, statement
        for base, columns in view.bases.items():
            self._readers[base].append(view)
            self._columns.setdefault(base, columns)

    def among(self, datasets: Iterable[str]) -> list[View]:
        return [self._definitions[each][0] for each in datasets if each in self._definitions]

    def _refresh(self, changed: Relation) -> None:
        pending, done = [changed], set[tuple[str, str]]()
        for base in pending:
            if base.id not in self._readers or self._columns[base.id] == self._columns_of(base):
                continue
            self._columns[base.id] = self._columns_of(base)
            for view in self._readers[base.id]:
                relation, current = view.relation, self._definitions.get(view.relation.id)
                if current and current[0] is view and (base.id, relation.id) not in done:
                    done.add((base.id, relation.id))
                    self._catalog.drop(relation)  # or `IF NOT EXISTS` would leave it as it is
                    self._trace(current[1]())
                    pending.append(relation)

    def _columns_of(self, relation: Relation) -> list[str]:
        return list(self._catalog.table(relation).frame.columns)
