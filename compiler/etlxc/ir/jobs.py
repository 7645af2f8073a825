"""What the declare pass gives: every kind of item, in one shape."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

from msgspec import Struct
from sqlglot import exp

from etlx_plan.operations import Operations
from etlx_plan.plan import Maintenance, When, Work
from etlx_plan.statement import Sql
from etlxc.diagnostics import Place, Span
from etlxc.ir.deferred import Deferred, DeferredList
from etlxc.ir.mentions import Mention
from etlxc.ir.querydoc import QueryDoc
from etlxc.ir.scope import Scope, Source
from etlxc.ir.targets import Connection, Reference

Declared = TypeVar("Declared")
# The kind of the job that checks a source.
SOURCE_CHECK = "source_check"


class Generator(NamedTuple):
    """`get_dyn_queries[name]`. With `around`, it runs ahead of its list, between those two."""

    name: str
    query: Source
    around: tuple[Source, Source] | None = None


@dataclass(frozen=True, eq=False, slots=True)
class Script:
    """The value of a key that takes SQL."""

    sources: tuple[Source | Generator, ...]
    scope: Scope
    place: Place
    # Text, with holes marked, to go before and after its last query.
    wrap: tuple[str, str] | None = None
    # It runs instead of the end of the previous script, as a fallback does.
    alternative: bool = False
    # It has nothing of the author's that could be wrong, so `etlxc check` leaves it out.
    is_fixed: bool = False


class FileUse(NamedTuple):
    """A file that an action reads or writes other than through SQL. Paths have holes marked."""

    path: str
    writes: bool
    place: Place
    # For a written file: the paths whose content it is a copy of.
    copy_of: tuple[str, ...] = ()


class Wrapped(NamedTuple):
    """A script that has a `wrap`, parted at the query that it wraps."""

    before: Work
    query: Sql
    after: Work
    tree: exp.Expr | None
    # The ids of the stores that it reads, `FILE_STORE` among them.
    stores_read: frozenset[str]


class Lowering(Protocol):
    """Gives an action the finished form of its scripts."""

    def work(self, script: Script) -> Work:
        """With what must stay outside a transaction moved to `opening` and `closing`."""

    def leading(self, script: Script) -> Work:
        """For SQL ahead of a transaction's own work. What cannot join it is in `opening`."""

    def trailing(self, script: Script) -> Work:
        """For SQL behind a transaction's own work. What cannot join it is in `closing`."""

    def hook(self, script: Script) -> Work:
        """For SQL outside the transaction."""

    def operations(self, script: Script) -> Operations: ...

    def wrapped(self, script: Script) -> Wrapped: ...

    def store_changes(self, script: Script) -> Sequence[exp.Expr | None]:
        """The trees of its statements that may change the step's own store."""

    def query(self, script: Script) -> Sql:
        """A script that must be one statement."""

    def reads(self, script: Script) -> Sequence[str]:
        """The id of a dataset for each time that the script names one, outermost first."""


class Action:
    """The main part of a step. Each kind of item has its own."""

    # Whether it is safe to run twice. If `None`, the analysis of its SQL decides.
    repeatable: bool | None = None
    # As in the plan's `Step`.
    copies_rows = False

    @property
    def replaces_rows(self) -> bool:
        """Whether the rows that it inserts take the place of those that it inserted before."""
        return False

    def scripts(self) -> Sequence[Script]:
        """In the order in which they run."""
        return ()

    def files(self) -> Sequence[FileUse]:
        return ()

    def relationships(self) -> Sequence[Script]:
        """Those of its scripts that check its table against another."""
        return ()

    def split(self, scripts: Collection[Script]) -> "tuple[Action, Action]":
        """The action without some of its `relationships`, and an action that runs only those."""
        raise NotImplementedError

    def lower(self, sql: Lowering) -> Work:
        raise NotImplementedError


class Recovery(NamedTuple):
    pattern: str
    script: Script


class Hook(NamedTuple):
    script: Script
    recovery: Recovery | None = None


class Check(NamedTuple):
    """A condition or a validation."""

    query: Script
    expect: Literal["true", "rows", "no_rows"]
    otherwise: Literal["fail", "skip"]
    message: str


@dataclass(frozen=True, eq=False, slots=True)
class StepSpec:
    name: str
    action: Action
    # `None` is an empty database in memory.
    connection: Connection | None = None
    before: Hook | None = None
    checks: tuple[Check, ...] = ()
    recovery: Recovery | None = None
    after: Hook | None = None
    skipped_with: str = ""
    # The logged `fname`.
    file: str = ""
    # Where the run's records are written before the step starts.
    log_file: str = ""

    def before_scripts(self) -> list[Script]:
        return _hook_scripts(self.before)

    def main_scripts(self) -> list[Script]:
        return [*self.action.scripts(), *([self.recovery.script] if self.recovery else [])]

    def after_scripts(self) -> list[Script]:
        return _hook_scripts(self.after)

    def scripts(self) -> list[Script]:
        checks = [check.query for check in self.checks]
        return [*self.before_scripts(), *checks, *self.main_scripts(), *self.after_scripts()]


def _hook_scripts(hook: Hook | None) -> list[Script]:
    if hook is None:
        return []
    return [hook.script, hook.recovery.script] if hook.recovery else [hook.script]


@dataclass(frozen=True, eq=False, slots=True, kw_only=True)
class Job:
    """An item that runs. It becomes one node."""

    id: str
    kind: str
    place: Span
    section: str = ""
    item: str = ""
    steps: tuple[StepSpec, ...]
    description: str = ""
    owner: str = ""
    tags: tuple[str, ...] = ()
    metadata: dict[str, Any] = field(default_factory=dict)
    date: str = ""
    retries: int = 0
    timeout: float | None = None
    depends_on: tuple[Mention, ...] = ()
    reads_previous: tuple[Mention, ...] = ()
    # Dataform's `dependencies`, which count as calls of `ref()`.
    dependencies: tuple[Reference, ...] = ()
    # It is an assertion on what it refers to; or it waits for such assertions.
    asserts: bool = False
    waits_for_assertions: bool = False
    # Its author states all the order that it needs, so an inferred edge gives way in a cycle.
    states_its_order: bool = False
    # It waits for all above it, and runs according to `when`.
    waits: bool = False
    when: When | None = None
    # These two go into the plan's `Node` as they are.
    notifies: bool = False
    logs_phases: bool = False
    # It checks the data that it reads, so other readers of that data wait for it.
    checks_data: bool = False
    # It holds `relationships` that had to wait. A `depends_on` of its section leaves it out.
    is_late_check: bool = False
    # Whether `source` and the like can refer to its writes. False for a quality fix and LOGS.
    loads: bool = True
    # `None` for a kind that `--clean`, `--drop` and `--rows` do not apply to.
    maintenance: Mapping[Maintenance, Script] | None = None
    # `_query_doc`, and descriptions by column name: both document the table that it writes.
    query_doc: QueryDoc | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    # A managed model's reads are declared dependencies.
    managed: bool = False
    protected: bool = False

    def scripts(self) -> Iterator[Script]:
        for step in self.steps:
            yield from step.scripts()
        yield from (self.maintenance or {}).values()


class Pipeline(Struct, frozen=True):
    jobs: DeferredList[Job]
    # What kinds that run nothing declare, such as outside tables and unit tests.
    others: tuple[object, ...]
    # The names of all sections and items, and of the actions that do not run.
    dormant: Deferred[frozenset[str]]
    front_matter: dict[str, Any]
    conf: dict[str, Any] | None
    # For SQL that belongs to no item, such as a query typed on the command line.
    scope: Scope

    def declared(self, kind: type[Declared]) -> list[Declared]:
        return [other for other in self.others if isinstance(other, kind)]
