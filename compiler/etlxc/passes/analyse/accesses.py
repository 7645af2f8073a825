"""Record the tables and files that one statement reads and writes."""

from collections.abc import Container

from sqlglot import exp

from etlx_plan.datasets import FILE_STORE
from etlxc.diagnostics import Report, codes
from etlxc.ir.effects import MAKES, Change, Effects, Namesake, Read, Write
from etlxc.passes.analyse.session import TEMP, Resolved, Session
from etlxc.sql import holes
from etlxc.sql.names import fold
from etlxc.sql.references import NodePlace, name_of
from etlxc.sql.relations import Relation, file_relation, table_relation
from etlxc.sql.text import Edit

_REMOTE_SCHEMES = ("http://", "https://", "s3://", "s3a://", "gs://", "gcs://", "r2://", "hf://")


class Accesses:
    def __init__(
        self, effects: Effects, session: Session, definitions: Container[str], report: Report
    ) -> None:
        self.effects = effects
        self.session = session
        self.sql = effects.statement.sql
        # The names of the macros, sequences and types that the pipeline defines.
        self.definitions = definitions
        self._report = report
        # The `id()` of each table node that is written or defined, and so is not a read.
        self.claimed: set[int] = set()
        # The stored view that the statement defines. Its own schema is searched first.
        self.view: Relation | None = None

    def find(self, table: exp.Table, *, may_be_absent: bool = False) -> Resolved:
        found = self.session.find(name_of(table))
        if found.implied and found.attachment:
            start = table.parts[0].meta["start"]
            alias = holes.identifier(found.attachment.alias)
            self.effects.edits.append(Edit(start, start, f"{alias}."))
        elif found.homeless and not may_be_absent:
            label = "this step neither creates this table nor says which store holds it"
            advice = "give the item a `connection`, or ATTACH the store and write its alias"
            self._report.add(codes.NO_STORE, NodePlace(self.sql, table), label, advice)
        if not (table.db or found.relation.local):
            self._note_namesakes(table, found.relation)
        return found

    def _note_namesakes(self, table: exp.Table, assumed: Relation) -> None:
        others = dict.fromkeys(self.session.further_places(table.name), False)
        if view := self.view:
            others[table_relation(view.store, view.full_name._replace(name=table.name))] = True
        for other, comes_first in others.items():
            if other.id not in (assumed.id, view and view.id):
                read = Read(assumed, NodePlace(self.sql, table), fold(table.name))
                self.effects.namesakes.append(Namesake(id(table), read, other, comes_first))

    def read(self, table: exp.Table, relation: Relation) -> None:
        spelling = fold(".".join(filter(None, name_of(table))))
        self.effects.relations[id(table)] = (relation,)
        self.effects.reads.append(Read(relation, NodePlace(self.sql, table), spelling))

    def write(
        self, table: exp.Table, found: Resolved, change: Change, *, view: bool = False
    ) -> None:
        relation, attachment = found.relation, found.attachment
        parts = (attachment.alias if attachment else found.database, table.db, table.name)
        if table.db and not table.catalog and fold(table.db) == found.database:
            parts = (parts[0], "", parts[2])
        elif not table.db and relation.schema not in ("main", "public"):
            parts = (parts[0], relation.schema, parts[2])
        self.claimed.add(id(table))
        self.effects.relations[id(table)] = (relation,)
        self.effects.writes.append(
            Write(
                relation,
                NodePlace(self.sql, table),
                ".".join(map(holes.identifier, filter(None, parts))),
                change,
                "view" if view else "table",
                bool(attachment and attachment.may_be_sqlite),
                table.name,
            )
        )
        self.changes_database(found)
        if relation.local and change in MAKES:
            self.session.made.add(relation.id)
        elif change == "drop" and relation.id in self.session.made:
            self.session.made.remove(relation.id)
            self.session.dropped.add(relation.id)

    def changes_database(self, found: Resolved) -> None:
        if found.database != TEMP:
            self.effects.databases += (found.database,)
            self.effects.private |= found.relation.local

    def read_files(self, node: exp.Expr, paths: list[str] | None) -> None:
        if paths is None:
            self.give_up("a path that is known only at run time", [FILE_STORE], writes=False)
            return
        relations = tuple(map(file_relation, paths))
        self.effects.relations[id(node)] = relations
        for path, relation in zip(paths, relations, strict=True):
            self.effects.reads.append(Read(relation, NodePlace(self.sql, node), path))
            self.needs_extensions_for(path)

    def needs_extensions_for(self, path: str) -> None:
        shown = holes.display(path).lower()
        if shown.startswith(_REMOTE_SCHEMES):
            self.effects.extensions += ("httpfs",)
        if shown.endswith(".xlsx"):
            self.effects.extensions += ("excel",)

    def give_up(self, reason: str, stores: list[str], *, writes: bool) -> None:
        """Note that the statement does more than its tree shows, in these stores."""
        self.effects.unanalysed = self.effects.unanalysed or reason
        self.add_barriers(stores, writes=writes)

    def add_barriers(self, stores: list[str], *, writes: bool) -> None:
        for store in stores:
            self.effects.barriers[store] = self.effects.barriers.get(store, False) or writes
