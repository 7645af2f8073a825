"""A plan: nodes made of steps, and the datasets that they read and write."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec.structs import replace

from etlx_plan.changes import Change
from etlx_plan.datasets import Dataset, Store
from etlx_plan.freshness import Freshness
from etlx_plan.operations import Guard, Operations, RunGenerated
from etlx_plan.record import Record
from etlx_plan.statement import Sql
from etlx_plan.text import Text

FORMAT = 2
# The kind of a node with no steps, which many nodes follow in place of the many that it follows.
GATE = "gate"

EdgeReason = Literal[
    "declared",  # `source`, `derived_from`, `depends_on` or `ref()`
    "reads",  # reads what the other writes
    "overwrites",  # writes what the other must read first
    "writes_after",  # both write the dataset
    "checked",  # reads what the other checks
    "unanalysed",  # one of them cannot be analysed, and they share a store
    "waits",  # only waits for the other to end, whatever the outcome
]
When = Literal["success", "failure", "always"]
Maintenance = Literal["clean", "drop", "rows"]


class Work(Record, frozen=True):
    """A hook or a main part. In an atomic step, the main part's `operations` are one transaction.

    `opening` runs before BEGIN and `closing` after COMMIT.
    """

    opening: Operations = ()
    operations: Operations = ()
    closing: Operations = ()
    on_error: "Fallback | None" = None

    def without_writes(self) -> "Work":
        """Only what sets up the connection, such as ATTACH, SET and TEMP tables."""

        def setup(operations: Operations) -> Operations:
            return tuple(
                operation
                for operation in operations
                if not isinstance(operation, RunGenerated)
                and (not isinstance(operation, Sql) or operation.transient)
            )

        return Work(setup(self.opening), setup(self.operations), setup(self.closing))


class Fallback(Record, frozen=True):
    """What to do when the pattern is found in an error from `operations`.

    The work stands in for the failed statement and all after it, `closing` included; the earlier
    statements hold. With `retry`, it runs and then the whole original is tried once more.
    """

    pattern: str
    work: Work
    retry: bool = False


class Lock(Record, frozen=True):
    """Two steps that hold the same lock may overlap only if their `shared_as` is equal and set."""

    name: str
    # Empty for an exclusive lock.
    shared_as: str = ""


class Step(Record, frozen=True):
    """Runs on a fresh connection: connect, before, guards, main, and then after, come what may."""

    name: str
    connect: Operations = ()
    before: Work | None = None
    guards: tuple[Guard, ...] = ()
    main: Work = Work()
    after: Work | None = None
    # Main commits whole or not at all. Otherwise it commits statement by statement.
    atomic: bool = True
    # Running it twice has the same result as running it once.
    repeatable: bool = False
    # It may change the DuckDB instance itself (`memory` tables, settings, secrets), so no other
    # step may see that instance.
    private: bool = False
    locks: tuple[Lock, ...] = ()
    # It is skipped when this earlier step of the node was.
    skipped_with: str = ""
    # The `fname` of its log records.
    file: Text = ""
    # How it changes each dataset that it writes.
    writes: dict[str, Change] = {}
    # The datasets that it builds whole under `--full-refresh`, though not otherwise.
    rebuilds: tuple[str, ...] = ()
    # How its hooks change datasets, which a rollback of the main part does not restore.
    hooks_write: dict[str, Change] = {}
    # The stores in which it may read more than is listed, and whether it may also write more.
    unanalysed: dict[str, bool] = {}
    # It is a `db_2_db`: it runs in little memory, and no value may change even in a DuckDB table.
    copies_rows: bool = False
    # For a clean or a drop: the datasets that the node adds to or changes, and this leaves alone.
    keeps: tuple[str, ...] = ()


class Edge(Record, frozen=True):
    node: str
    reason: EdgeReason
    dataset: str = ""


class Node(Record, frozen=True, kw_only=True):
    id: str
    kind: str
    file: str
    section: str = ""
    item: str = ""
    description: str = ""
    owner: str = ""
    tags: tuple[str, ...] = ()
    # The author's own keys, which have no effect on a run.
    metadata: dict[str, Any] = {}
    needs: tuple[str, ...]
    edges: tuple[Edge, ...] = ()
    reads: tuple[str, ...]
    writes: tuple[str, ...]
    # What each written dataset is built from. One that is not listed is built from all of `reads`.
    sources: dict[str, tuple[str, ...]] = {}
    # The names of the macros, sequences and types that it uses.
    calls: tuple[str, ...] = ()
    # The constructs of another dialect that have no translation. With any, it cannot run.
    untranslated: tuple[str, ...] = ()
    # Without it, a node is blocked when a need that is more than a wait fails or is blocked.
    when: When | None = None
    # Its own run date, in ISO form.
    date: str = ""
    retries: Annotated[int, msgspec.Meta(ge=0)] = 0
    # Seconds for each attempt at a step.
    timeout: Annotated[float, msgspec.Meta(gt=0)] | None = None
    # `--full-refresh`, `--clean` and `--drop` leave it alone.
    protected: bool = False
    # It stores the run's log records, so it is part of every run, even an interrupted one.
    saves_records: bool = False
    # It tells people how the run went, and does so again when the run is resumed.
    notifies: bool = False
    # Each hook and main part of its steps gets a log record of its own.
    logs_phases: bool = False
    steps: tuple[Step, ...]
    # For `--stale`. Without it, the node always runs.
    freshness: Freshness | None = None
    # The steps of `--clean`, `--drop` and `--rows`. None if those do not apply to such a node.
    maintenance: dict[Maintenance, Step] | None = None

    @property
    def is_gate(self) -> bool:
        return self.kind == GATE

    @property
    def reports(self) -> bool:
        """Whether it is about the run itself, and not about data."""
        return self.saves_records or self.notifies

    def maintenance_step(self, task: Maintenance) -> Step | None:
        """These share the last step's connection and hooks, which the plan holds only once."""
        if not (self.steps and self.maintenance and task in self.maintenance):
            return None
        last, step = self.steps[-1], self.maintenance[task]
        return replace(step, connect=last.connect, before=last.before, after=last.after)


class Plan(Record, frozen=True, kw_only=True):
    """Nodes stand in document order; `needs` decides the order of a run."""

    format: int
    # The documents' front matter.
    metadata: dict[str, Any] = {}
    # The environment variables that the nodes need.
    variables: tuple[str, ...] = ()
    stores: tuple[Store, ...] = ()
    nodes: tuple[Node, ...]
    datasets: tuple[Dataset, ...]
    # The documents, for templates that use them.
    conf: dict[str, Any] | None = None
