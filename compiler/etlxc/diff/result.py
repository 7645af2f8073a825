"""What a comparison of two plans finds. As JSON, this is `etlxc diff --format json`."""

from collections.abc import Iterable
from typing import Literal, get_args

from msgspec import Struct, field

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

    def reaches(self, threshold: Class) -> bool:
        return self.class_ is not None and worst([self.class_, threshold]) == self.class_
