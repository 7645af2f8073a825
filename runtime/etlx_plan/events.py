"""The events of `etlx-exec --json`. Times are ISO 8601 in UTC, and durations are seconds."""

from typing import Literal

import msgspec

Status = Literal["ok", "warned", "skipped", "failed", "blocked"]


class BaseEvent(msgspec.Struct, frozen=True, kw_only=True, tag_field="event"):
    run_id: str
    at: str


class RunStarted(BaseEvent, frozen=True, tag="run_start"):
    date: str
    nodes: tuple[str, ...]


class NodeStarted(BaseEvent, frozen=True, tag="node_start"):
    node: str


class Validation(msgspec.Struct, frozen=True):
    """The result of a condition, validation, assertion or quality rule."""

    step: str
    passed: bool
    sql: str
    message: str = ""
    count: float | None = None
    fixed: float | None = None


class StepEnded(BaseEvent, frozen=True, tag="step"):
    node: str
    step: str
    status: Status
    duration: float
    attempt: int = 1
    rows: int | None = None
    message: str = ""


class NodeEnded(BaseEvent, frozen=True, tag="node"):
    node: str
    status: Status
    duration: float
    rows: int | None
    # The statements that ran, with environment values unfilled.
    sql: tuple[str, ...]
    validations: tuple[Validation, ...]
    message: str = ""


class RunEnded(BaseEvent, frozen=True, tag="run"):
    date: str
    status: Literal["ok", "failed", "interrupted"]
    duration: float
    counts: dict[Status, int]


Event = RunStarted | NodeStarted | StepEnded | NodeEnded | RunEnded
