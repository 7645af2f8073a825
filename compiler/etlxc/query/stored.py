"""Find a project's tables by name, with the ATTACH statement that reaches each."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from etlx_plan.datasets import Store
from etlxc.ir.effects import AnalysedStep, Effects, Write
from etlxc.ir.footprints import Analysis
from etlxc.sql.attachments import Attachment, read_attach
from etlxc.sql.names import Keys, keys_of, matcher
from etlxc.sql.relations import Relation


class StoredTable(NamedTuple):
    relation: Relation
    attachment: Attachment

    def keys(self) -> Keys:
        name = self.relation.full_name._replace(database=self.attachment.alias)
        return keys_of(name, self.relation.id)


class TableIndex:
    """`attachments` are by store id. `built` counts the tables that each store gets."""

    def __init__(
        self, relations: Iterable[Relation], attachments: dict[str, Attachment], built: Counter[str]
    ) -> None:
        self.attachments = attachments
        # The store in which the project builds most tables.
        self.main = attachments.get(max(attachments, key=built.__getitem__, default=""))
        self.tables = [
            StoredTable(relation, attachments[relation.store])
            for relation in relations
            if relation.store in attachments
        ]
        self._matching = matcher(self.tables, StoredTable.keys)

    def find(self, name: str) -> list[StoredTable]:
        """Of several tables that have the name, one in the main store comes first."""
        found = self._matching(name)
        return [table for table in found if table.attachment == self.main] or found


class StoredTables(TableIndex):
    """Each store has the alias that the project first gives it."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self.attachments = {}
        # By dataset id: the node that first writes it.
        self.builders: dict[str, str] = {}
        relations: dict[str, Relation] = {}
        for job in analysis.footprints:
            for each in job.attachments:
                if each.store:
                    self.attachments.setdefault(each.store.id, each)
            for dataset, writes in job.writes.items():
                self.builders.setdefault(dataset, job.job.id)
                relations.setdefault(dataset, writes[0].relation)
        built = Counter(relation.store for relation in relations.values())
        for job in analysis.footprints:
            for dataset, read in job.reads.items():
                relations.setdefault(dataset, read.relation)
        for source, relation in analysis.source_tables.items():
            assert source.connection
            relations.setdefault(relation.id, relation)
            if attachment := read_attach(source.connection.attach, analysis.sqlite_files):
                self.attachments.setdefault(relation.store, attachment)
        super().__init__(relations.values(), self.attachments, built)

    def store(self, store: Store) -> Store:
        """With what the whole project says of it."""
        return self._analysis.stores.get(store.id, store)

    def secrets_for(self, attachment: Attachment) -> list[Effects]:
        """The CREATE SECRET statements of the step that first attaches a store."""

        if not attachment.store:
            return []
        store = attachment.store.id

        def attaches(attachments: Iterable[Attachment]) -> bool:
            return any(each.store and each.store.id == store for each in attachments)

        jobs = self._analysis.jobs_where(lambda job: attaches(job.attachments))
        step = next((s for job in jobs for s in job.steps if attaches(s.attachments())), None)
        statements = step.statements() if step else ()
        return [e for e in statements if e.category == "setup" and "SECRET" in e.statement.words]

    def view_step(self, dataset: str) -> AnalysedStep | None:
        """The last step that creates a view. Its stores are those that the view reads."""

        def creates(writes: Iterable[Write]) -> bool:
            return any(each.kind == "view" and each.relation.id == dataset for each in writes)

        jobs = self._analysis.jobs_where(lambda job: creates(job.writes.get(dataset, ())))
        steps = [s for job in jobs for s in job.steps for e in s.statements() if creates(e.writes)]
        return steps[-1] if steps else None
