"""What a comparison of two plans finds. As JSON, this is `etlxc diff --format json`."""

from collections.abc import Iterable
from typing import Literal, get_args

from msgspec import UNSET, Struct, UnsetType, field

# From harmless to harmful.
Class = Literal["cosmetic", "docs", "additive", "data", "unknown", "breaking"]
CLASSES: tuple[Class, ...] = get_args(Class)
DATA_OR_WORSE = CLASSES[CLASSES.index("data") :]
ColumnFate = Literal["added", "removed", "renamed", "retyped", "recomputed"]
Status = Literal["added", "removed", "renamed", "changed"]


def worst(classes: Iterable[Class]) -> Class | None:
    return max(classes, key=CLASSES.index, default=None)


class Cause(Struct, frozen=True):
    """One sentence. It is one line of Markdown, in which all the author's text is in code spans."""

    class_: Class = field(name="class")
    text: str


class ColumnChange(Struct, frozen=True):
    dataset: str
    column: str
    change: ColumnFate


class Change(Struct, frozen=True, kw_only=True):
    node: str
    class_: Class = field(name="class")
    status: Status
    # The id that a renamed node had.
    was: str | None
    file: str
    owner: str
    causes: tuple[Cause, ...]
    columns: tuple[ColumnChange, ...]
    # The lines of a unified diff.
    sql: tuple[str, ...]


class Output(Struct, frozen=True):
    """How a dataset may differ. With `rows`, any of its values may."""

    dataset: str
    name: str
    rows: bool
    columns: tuple[str, ...]
    added: tuple[str, ...]
    removed: tuple[str, ...]


class Impact(Struct, frozen=True):
    """What reaches a node from upstream."""

    node: str
    owners: tuple[str, ...]
    # The changed or affected nodes that it comes through.
    via: tuple[str, ...]
    breaks: bool
    outputs: tuple[Output, ...]


class Variables(Struct, frozen=True):
    added: tuple[str, ...]
    removed: tuple[str, ...]


class Total(Struct, frozen=True):
    """A column's sum, as DuckDB prints it."""

    before: str | None
    after: str | None


class Sample(Struct, frozen=True):
    """A row's values as text, by column. An added row has no `before`, a removed one no `after`."""

    before: dict[str, str | None] | None
    after: dict[str, str | None] | None


class TableDiff(Struct, frozen=True, kw_only=True):
    """How a table or a view differs when both sides are built."""

    name: str
    # Empty for one that the plan does not list, such as that of generated SQL.
    dataset: str
    # The sides that have it.
    status: Literal["both", "added", "removed"]
    rows_before: int
    rows_after: int
    added: int
    removed: int
    changed: int
    # The number of changed rows, for each column that has any.
    columns: dict[str, int]
    # What rows are matched by. With none, a changed row counts as removed and added.
    key: tuple[str, ...]
    columns_added: tuple[str, ...]
    columns_removed: tuple[str, ...]
    columns_retyped: tuple[str, ...]
    not_deterministic: tuple[str, ...]
    # These hold values from the data, so they are given only on request.
    totals: dict[str, Total] | UnsetType = UNSET
    samples: tuple[Sample, ...] | UnsetType = UNSET


class FailedCheck(Struct, frozen=True):
    node: str
    # What breaks an assertion, as in "id is NULL". Empty for a quality rule.
    check: str
    rows: int | None


class FailedBuild(Struct, frozen=True):
    node: str
    # `old` or `new`.
    side: str
    message: str | UnsetType = UNSET


class Diff(Struct, frozen=True, kw_only=True):
    format: int = 1
    # The worst of all changes and notes.
    class_: Class | None = field(name="class")
    # The worst come first.
    changes: tuple[Change, ...]
    # The unchanged nodes whose output can change.
    affected: tuple[str, ...]
    # For those, and for the changed nodes that another change reaches. In the order of a run.
    impacts: tuple[Impact, ...]
    # The datasets that nothing writes any more.
    abandoned: tuple[str, ...]
    variables: Variables
    # About the plan as a whole.
    notes: tuple[Cause, ...]
    # Only with `--data`.
    data: tuple[TableDiff, ...] | UnsetType = UNSET
    failed_checks: tuple[FailedCheck, ...] | UnsetType = UNSET
    failed_builds: tuple[FailedBuild, ...] | UnsetType = UNSET

    def reaches(self, threshold: Class) -> bool:
        return self.class_ is not None and worst([self.class_, threshold]) == self.class_
