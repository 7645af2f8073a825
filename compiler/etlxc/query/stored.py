"""Find a project's tables by name, with the ATTACH statement that reaches each."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from etlx_plan.datasets import Store
from etlxc.ir.effects import AnalysedStep, Effects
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
        self._stores = analysis.stores
        self.attachments = {}
        # By dataset id: the node that first writes it.
        self.builders: dict[str, str] = {}
        # By dataset id: the step that creates a view. Its stores are those that the view reads.
        self.view_steps: dict[str, AnalysedStep] = {}
        self._steps: dict[str, AnalysedStep] = {}
        relations: dict[str, Relation] = {}
        for job in analysis.jobs:
            for step in job.steps:
                self._add_step(step)
            for dataset, writes in job.writes.items():
                self.builders.setdefault(dataset, job.job.id)
                relations.setdefault(dataset, writes[0].relation)
        built = Counter(relation.store for relation in relations.values())
        for job in analysis.jobs:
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
        return self._stores.get(store.id, store)

    def secrets_for(self, attachment: Attachment) -> list[Effects]:
        """The CREATE SECRET statements of the step that first attaches a store."""
        step = self._steps.get(attachment.store.id) if attachment.store else None
        statements = step.statements() if step else ()
        return [e for e in statements if e.category == "setup" and "SECRET" in e.statement.words]

    def _add_step(self, step: AnalysedStep) -> None:
        for attachment in step.attachments():
            if attachment.store and attachment.store.id not in self.attachments:
                self.attachments[attachment.store.id] = attachment
                self._steps[attachment.store.id] = step
        for effects in step.statements():
            for write in effects.writes:
                if write.kind == "view":
                    self.view_steps[write.relation.id] = step
