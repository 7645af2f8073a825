"""A parsed document: headings, their metadata and their blocks."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from etlxc.diagnostics import Problem, SourceFile, Span
from etlxc.ir.deferred import Deferred


class Block(NamedTuple):
    """A fence's content, or a whole file."""

    file: SourceFile
    start: int
    text: str
    language: str = ""
    name: str = ""
    # The id of the heading that it stands under.
    owner: str = ""

    @property
    def origin(self) -> str:
        return " > ".join(filter(None, (self.file.path, self.owner, self.name)))

    def span(self, start: int, end: int) -> Span:
        start = min(start, len(self.text))
        if self.file.text.startswith(self.text, self.start):
            return Span(self.file, self.start + start, self.start + end)
        # An indented fence loses its indentation, so count from the end of the line.
        line = self.file.line_at(self.start) + self.text.count("\n", 0, start)
        line_end = self.file.line_bounds(line)[1]
        offset = line_end - len(self.text[start:].partition("\n")[0])
        return Span(self.file, offset, offset + end - start)

    def offset_of(self, line: int, column: int) -> int:
        """From a position in the block's own text, with both counted from 0."""
        return sum(len(text) + 1 for text in self.text.split("\n")[:line]) + column

    def span_of_yaml(self, node: Any) -> Span:
        """Where one of ruamel's nodes or events stands."""
        marks = node.start_mark, node.end_mark
        return self.span(*(self.offset_of(mark.line, mark.column) for mark in marks))

    def locate(self) -> Span:
        return self.span(len(self.text) - len(self.text.lstrip()), len(self.text))


class Aside(NamedTuple):
    """Commentary that may have been meant as metadata or SQL, such as a fence with no language."""

    block: Block
    # Its first line.
    opening: Span
    is_fenced: bool
    # The `###` heading under which it repeats one of the item's own blocks.
    subheading: Span | None = None


@dataclass(slots=True, eq=False)
class Heading:
    """A section or an item."""

    title: str
    # `Section` or `Section.Item`.
    id: str
    span: Span
    metadata: dict[str, Any] = field(default_factory=dict)
    metadata_block: Block | None = None
    blocks: dict[str, Block] = field(default_factory=dict)
    code: tuple[Block, ...] = ()
    asides: tuple[Aside, ...] = ()
    items: list["Heading"] = field(default_factory=list)
    # Held back until it is known whether the heading is active.
    problems: tuple[Problem, ...] = ()
    # A digest of its text, without its items. Only an active heading with sound metadata has one.
    stamp: bytes = b""
    # Set for a QueryDoc in place of that: a digest of its text with its fields.
    whole_stamp: bytes = b""

    @property
    def runs_as(self) -> str:
        return "" if self.whole_stamp else str(self.metadata.get("runs_as") or "")


class UnparsedHeading(Heading):
    """A heading whose text is parsed on the first look at more than its title and its stamps."""

    __slots__ = ("_parsed",)

    def __init__(
        self, parsed: Deferred[Heading], title: str, id: str, span: Span, *, is_whole: bool
    ) -> None:
        self._parsed, self.title, self.id, self.span = parsed, title, id, span
        self.stamp, self.whole_stamp = (b"", parsed.stamp) if is_whole else (parsed.stamp, b"")

    def __getattr__(self, name: str) -> object:
        return getattr(self._parsed.get(), name)


@dataclass(frozen=True, eq=False)
class Document:
    file: SourceFile
    front_matter: dict[str, Any]
    sections: list[Heading]
    front_matter_block: Block | None
    # Whatever stands above the first section.
    preamble: Heading


@dataclass
class SqlxFile:
    file: SourceFile
    # With its braces, so that it is an object.
    config: Block | None = None
    code: list[Block] = field(default_factory=list)
    # Each statement of the body is the stretches of text that lie between the blocks.
    body: list[list[Block]] = field(default_factory=lambda: [[]])
    pre_operations: list[Block] = field(default_factory=list)
    post_operations: list[Block] = field(default_factory=list)
    incremental_where: list[Block] = field(default_factory=list)
    # Dataform runs only the last block of each kind. These are the statements of the others.
    overridden: list[Block] = field(default_factory=list)
    # By the name of the table that each stands in for.
    inputs: dict[str, Block] = field(default_factory=dict)


class ActionsFile(NamedTuple):
    """A `.js` file or an `actions.yaml`, either of which may define many actions."""

    file: SourceFile


class DeferredSqlx(NamedTuple):
    file: SourceFile
    parsed: Deferred[SqlxFile]


ParsedFile = Document | DeferredSqlx | ActionsFile
