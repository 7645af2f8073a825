"""What analysis finds out about a statement, a step and a job."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from etlx_plan.operations import Detach, LoadExtension
from etlxc.diagnostics import Place
from etlxc.ir.jobs import Job, Script, StepSpec
from etlxc.ir.statements import Statement
from etlxc.ir.targets import Reference
from etlxc.sql.attachments import Attachment
from etlxc.sql.names import Keys
from etlxc.sql.relations import Relation
from etlxc.sql.text import Edit

Category = Literal[
    "work",
    "setup",  # may stand before BEGIN
    "use",  # may stand before BEGIN or after COMMIT
    "detach",  # may stand after COMMIT
    "control",  # cannot stand in a transaction
]
Change = Literal[
    "create",
    "replace",
    "ensure",  # CREATE IF NOT EXISTS
    "append",
    "modify",
    "clear",
    "drop",
]
MAKES = frozenset({"create", "replace", "ensure"})


class Read(NamedTuple):
    relation: Relation
    place: Place
    # The name as written, folded; for a file, its path with holes marked.
    spelling: str

    def keys(self) -> Keys:
        return self.relation.keys(self.spelling)


class Write(NamedTuple):
    relation: Relation
    place: Place
    # The name in SQL that holds in this step; for a file, its path; for a folder that a COPY
    # fills, a glob of its files. Holes are marked.
    spelling: str
    change: Change
    kind: Literal["table", "view", "file"] = "table"
    may_be_sqlite: bool = False
    # A table's bare name, with holes marked.
    name: str = ""


class Namesake(NamedTuple):
    """A table of the same name in another schema on the search path."""

    # The `id()` of the name's node in the tree.
    node: int
    assumed: Read
    relation: Relation
    # DuckDB looks there before it looks for `assumed`.
    comes_first: bool


@dataclass(slots=True, eq=False)
class Effects:
    statement: Statement
    category: Category = "work"
    # By the `id()` of each node in the tree that names tables or files.
    relations: dict[int, tuple[Relation, ...]] = field(default_factory=dict)
    reads: list[Read] = field(default_factory=list)
    writes: list[Write] = field(default_factory=list)
    # What it reads through a macro, or by naming a table in a string.
    indirect_reads: list[Read] = field(default_factory=list)
    # For each unqualified name, the other tables that DuckDB may take it for.
    namesakes: list[Namesake] = field(default_factory=list)
    # The keys of the databases that it writes, except TEMP.
    databases: tuple[str, ...] = ()
    # Why its tree does not show all that it does.
    unanalysed: str = ""
    # The stores of which it may read any table, and whether it may write them too.
    barriers: dict[str, bool] = field(default_factory=dict)
    # The name of the stored macro, sequence or type that it creates or drops.
    defines: str = ""
    # The names of the macros, sequences and types that it uses. True if it advances a sequence.
    calls: dict[str, bool] = field(default_factory=dict)
    # It declares columns, so later writes to the table use its defaults and foreign keys.
    declares_columns: bool = False
    # The stores that it opens with `sqlite_scan` or `postgres_scan`.
    scans: tuple[Attachment, ...] = ()
    # The stored schema that it creates, as a relation with no name.
    new_schema: Relation | None = None
    # The id of the stored schema that it drops with all that is in it.
    dropped_schema: str = ""
    # The key of the database of a USE that names no schema.
    uses: str = ""
    # It changes the DuckDB instance.
    private: bool = False
    extensions: tuple[str, ...] = ()
    edits: list[Edit] = field(default_factory=list)
    # For the statements that the runtime knows as more than SQL.
    operation: Attachment | Detach | LoadExtension | None = None

    @property
    def schema(self) -> str:
        return self.new_schema.schema_id if self.new_schema else ""

    def all_reads(self) -> list[Read]:
        return self.reads + self.indirect_reads

    def new_views(self) -> list[str]:
        """The ids of the stored views that it defines."""
        views = (each for each in self.writes if each.kind == "view" and each.change in MAKES)
        return [view.relation.id for view in views if not view.relation.local]

    def written_stores(self) -> set[str]:
        """The stores that it may change, `FILE_STORE` and `ANY_STORE` among them."""
        stores = {write.relation.store for write in self.writes if not write.relation.local}
        if self.new_schema:
            stores.add(self.new_schema.store)
        return stores.union(store for store, may_write in self.barriers.items() if may_write)


@dataclass(frozen=True, eq=False)
class AnalysedStep:
    spec: StepSpec
    connection: Attachment | None
    # The other stores that it attaches because its `ref()`s name tables in them.
    borrowed: list[Attachment]
    # In the order in which they run. Local relations are shared within a step, and end with it.
    scripts: dict[Script, list[Effects]]
    # For the action's own `files()`.
    file_reads: list[Read]
    file_writes: list[Write]

    def statements(self) -> Iterator[Effects]:
        for statements in self.scripts.values():
            yield from statements

    def attachments(self) -> list[Attachment]:
        named = (effects.operation for effects in self.statements())
        return [
            each
            for each in (self.connection, *self.borrowed, *named)
            if isinstance(each, Attachment)
        ]

    def scans(self) -> list[Attachment]:
        return [attachment for effects in self.statements() for attachment in effects.scans]


@dataclass(frozen=True, eq=False)
class AnalysedJob:
    job: Job
    steps: list[AnalysedStep]
    maintenance: dict[Script, list[Effects]]
    # By dataset id. Local relations are left out.
    reads: dict[str, Read]
    writes: dict[str, list[Write]]
    barriers: dict[str, bool]
    references: list[Reference]
    # The datasets that it reads only through `resolve()`, and so does not depend on.
    ignored: set[str]

    def statements(self) -> Iterator[Effects]:
        for step in self.steps:
            yield from step.statements()
