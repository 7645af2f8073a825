"""What the server asks of a worker, and the replies.

Files are named from the project's folder. Offsets count characters in `plain_text`. A request is
pickled. A reply is JSON, because a pickle could carry code out of the sandbox.
"""

from datetime import datetime
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, NamedTuple, TypeVar

from msgspec import Struct

from etlxc.diagnostics import Diagnostic, Span
from etlxc.load.disk import Question

Reply = TypeVar("Reply")
Kind = Literal["section", "item", "querydoc", "field", "block", "table", "column", "key", "value"]


class Options(NamedTuple):
    """As for `compile_pipeline`."""

    variables: dict[str, str]
    now: datetime | None
    strict: bool


class Start(NamedTuple):
    """The first message to a worker."""

    root: Path
    # `None` for the pipeline that `etlxc compile` finds by itself.
    path: Path | None
    options: Options


class Answers(NamedTuple):
    """What is on disk, for the questions that are new or whose answers have changed."""

    answers: dict[Question, object]


class Range(Struct, frozen=True, order=True, array_like=True):
    file: str
    start: int
    end: int

    @staticmethod
    def of(span: Span) -> "Range":
        return Range(span.file.path, span.start, span.end)


class Compiled(Struct, frozen=True):
    diagnostics: tuple[Diagnostic, ...] = ()
    # Only a check finds these. By dataset, and then by column.
    types: dict[str, dict[str, str]] = {}


class HoverText(Struct, frozen=True):
    range: Range
    markdown: str


class Candidate(Struct, frozen=True):
    label: str
    kind: Kind
    detail: str = ""
    # What is typed, if that is not the label.
    text: str = ""


class Candidates(Struct, frozen=True):
    # The text that a candidate replaces.
    range: Range
    found: list[Candidate]
    is_complete: bool


class Entry(Struct, frozen=True):
    """A heading or a block in an outline."""

    name: str
    kind: Kind
    title: Range
    extent: Range
    children: "list[Entry]"


class Renaming(Struct, frozen=True):
    edits: list[tuple[Range, str]]
    # Files that get a new name, after the edits.
    moves: dict[str, str]
    # What the author still has to do.
    notes: list[str]


class Request(Struct, Generic[Reply], frozen=True):
    reply: ClassVar[Any]
    # It is answered at once from the last compile, even while the next one runs.
    is_quick: ClassVar[bool] = False


class Compile(Request[Compiled], frozen=True):
    reply = Compiled
    # The files that are open in the editor.
    texts: dict[str, str]


class Check(Request[Compiled], frozen=True):
    reply = Compiled
    texts: dict[str, str]


class Types(Request[Compiled], frozen=True):
    """What a check has found, for hovers. It has no reply."""

    reply = Compiled
    is_quick = True
    types: dict[str, dict[str, str]]


class Hover(Request[HoverText], frozen=True):
    reply = HoverText
    is_quick = True
    file: str
    text: str
    offset: int


class Complete(Request[Candidates], frozen=True):
    reply = Candidates
    is_quick = True
    file: str
    text: str
    offset: int


class Outline(Request[list[Entry]], frozen=True):
    reply = list[Entry]
    is_quick = True
    file: str
    text: str


class Search(Request[list[Entry]], frozen=True):
    reply = list[Entry]
    query: str


class Definition(Request[list[Range]], frozen=True):
    reply = list[Range]
    file: str
    offset: int


class References(Request[list[Range]], frozen=True):
    reply = list[Range]
    file: str
    offset: int
    with_definition: bool


class PrepareRename(Request[Range], frozen=True):
    reply = Range
    file: str
    offset: int


class Rename(Request[Renaming], frozen=True):
    reply = Renaming
    file: str
    offset: int
    name: str
    # The editor can rename a file.
    can_move: bool


class RefusalError(Exception):
    """A request that cannot be met. The message tells the author why."""
