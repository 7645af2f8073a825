"""What passes between the scheduler and whatever performs steps. All of it can be pickled."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, Literal, Protocol

from msgspec import Struct

from etlx_exec.stopping import Stop
from etlx_plan.datasets import Store
from etlx_plan.events import Status, Validation
from etlx_plan.plan import Step

# How far a step has come. After `committed`, only the hooks are left to run.
Progress = Literal["untouched", "in_doubt", "committed", "done", "skipped"]
# Puts a step's progress on disk before it returns; raises a StepError if it cannot.
Checkpoint = Callable[[Progress], None]


class LogRecord(Struct, frozen=True, kw_only=True):
    """A row for a LOGS section. No field is ever null, or DuckDB would infer the wrong type."""

    run_id: str
    process: str
    key: str
    item_key: str
    name: str
    description: str
    ref: str
    start_at: str
    end_at: str
    duration: float
    success: bool
    msg: str
    rows: int
    nrows: int
    nrows_fixed: int
    fname: str
    sql: str


class RunFacts(Struct, frozen=True, kw_only=True):
    """The values of a run that steps need. A node may have its own `date` and `full_refresh`."""

    run_id: str
    date: datetime
    started: datetime
    file: str | None = None
    full_refresh: bool = False
    # The folder for files that pass between steps, if not in the working folder.
    scratch: str = ""
    # Names only: an executor reads the values from its own environment.
    variables: tuple[str, ...] = ()
    stores: dict[str, Store] = {}
    conf: dict[str, Any] | None = None


class StepRequest(Struct, frozen=True, kw_only=True):
    run: RunFacts
    node: str
    step: Step
    timeout: float | None = None
    # The main part committed before the run was resumed, so only the hooks run.
    hooks_only: bool = False
    # For LOGS: the records that it has not saved yet.
    records: tuple[LogRecord, ...] = ()
    # For mail: the nodes that have failed so far.
    failed: tuple[str, ...] = ()


class Phase(Struct, frozen=True, kw_only=True):
    name: Literal["Before", "Valid", "Main", "After"]
    began: datetime
    ended: datetime
    error: str = ""
    sql: tuple[str, ...] = ()


class FailingRows(Struct, frozen=True):
    """The first rows that broke one check. Each value is text, as DuckDB prints it."""

    check: str
    # Of all the rows that broke it.
    count: int
    columns: list[str]
    types: list[str]
    rows: list[tuple[str | None, ...]]


class StepResult(Struct, frozen=True, kw_only=True):
    """How one attempt at a step ended. Secrets are masked in all of its text."""

    status: Status
    progress: Progress
    retryable: bool = False
    rows: int | None = None
    message: str = ""
    # The statement that failed, and its origin.
    where: str = ""
    file: str = ""
    phases: tuple[Phase, ...] = ()
    validations: tuple[Validation, ...] = ()
    failures: tuple[FailingRows, ...] = ()


class Executor(Protocol):
    def run(self, request: StepRequest, stop: Stop, checkpoint: Checkpoint) -> StepResult:
        """Make one attempt at a step. Called from up to `jobs` threads; a failure is a result.

        Before anything that is unsafe to repeat may take effect, call `checkpoint("in_doubt")`.
        """

    def close(self) -> None:
        """Close every store."""
