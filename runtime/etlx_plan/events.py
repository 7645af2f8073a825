"""The events of `etlx-exec --json`. Times are ISO 8601 in UTC, and durations are seconds."""

from typing import Literal

import msgspec

from etlx_plan.assertions import Subject

Status = Literal["ok", "warned", "fresh", "skipped", "failed", "blocked"]
Cause = Literal[
    "call",  # the options, or the state of the working folder
    "plan",  # a plan cannot be read
    "environment",  # a variable, a setting or an extra is missing
    "decision",  # a person must answer the `questions`
]
ReasonKind = Literal[
    "always",  # it is not deterministic, or not safe to repeat
    "forced",  # by an option
    "new",  # it has no record
    "logic",  # its operations changed
    "values",  # the value of a hole changed
    "input",
    "output",
    "upstream",  # in a dry run: a node before it would run, and may change the dataset
    "unproved",  # something that it uses cannot be compared
]


class BaseEvent(msgspec.Struct, frozen=True, kw_only=True, tag_field="event"):
    run_id: str
    at: str


class RunStarted(BaseEvent, frozen=True, tag="run_start"):
    date: str
    nodes: tuple[str, ...]


class NodeStarted(BaseEvent, frozen=True, tag="node_start"):
    node: str
    # The ids of the datasets that it writes.
    writes: tuple[str, ...] = ()


class Validation(msgspec.Struct, frozen=True):
    """The result of a condition, validation, assertion or quality rule."""

    step: str
    passed: bool
    sql: str
    message: str = ""
    count: float | None = None
    fixed: float | None = None
    # For an assertion: what breaks it, as in "id is NULL".
    name: str = ""
    severity: Literal["error", "warn"] = "error"
    subject: Subject | None = None
    # How many of its bad rows `etlxc query --failures` can show.
    kept: int = 0


class StepEnded(BaseEvent, frozen=True, tag="step"):
    node: str
    step: str
    status: Status
    duration: float
    attempt: int = 1
    rows: int | None = None
    message: str = ""


class Reason(msgspec.Struct, frozen=True):
    """Why `--stale` runs a node."""

    kind: ReasonKind
    text: str
    # The id of the dataset that it is about, if any.
    dataset: str = ""


class NodeEnded(BaseEvent, frozen=True, tag="node"):
    node: str
    status: Status
    duration: float
    rows: int | None
    # The statements that ran, with environment values unfilled.
    sql: tuple[str, ...]
    validations: tuple[Validation, ...]
    message: str = ""
    # It failed, or was blocked, because the run was told to stop.
    interrupted: bool = False
    reasons: tuple[Reason, ...] = ()
    # The steps whose main part took effect, or may have, even if the node failed.
    committed: tuple[str, ...] = ()


class RunEnded(BaseEvent, frozen=True, tag="run"):
    date: str
    status: Literal["ok", "failed", "interrupted"]
    duration: float
    counts: dict[Status, int]


class Question(msgspec.Struct, frozen=True):
    """A node that waits for `--assume-done` or `--repeat`."""

    node: str
    reason: str
    # The step that the reason is about, if it is not the whole node.
    step: str = ""


class Refusal(BaseEvent, frozen=True, tag="refusal"):
    """Nothing ran, so this is the only event, and `run_id` is empty."""

    cause: Cause
    message: str
    # The environment variables that are not set.
    variables: tuple[str, ...] = ()
    questions: tuple[Question, ...] = ()


Event = RunStarted | NodeStarted | StepEnded | NodeEnded | RunEnded | Refusal
