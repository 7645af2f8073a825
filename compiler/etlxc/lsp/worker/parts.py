"""A file as the parse pass reads it, divided into the parts that a cursor can be in."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import PurePosixPath

from etlxc.diagnostics import Problem, Report, SourceFile, Span
from etlxc.ir.document import Block, DeferredSqlx, Document, Heading, SqlxFile
from etlxc.ir.querydoc import QueryDoc
from etlxc.load.project import OLD_SETTINGS_FILE, SETTINGS_FILE
from etlxc.lsp.worker.metadata import Scalar, meaning_of, referent, scalars_in
from etlxc.lsp.worker.words import extent_of
from etlxc.passes.declare.key_table import asks_for_work
from etlxc.passes.declare.keys import is_active
from etlxc.passes.declare.kinds import kind_of
from etlxc.passes.declare.querydoc import declare_querydoc, is_querydoc
from etlxc.passes.declare.sites import NOWHERE, Site
from etlxc.passes.parse.files import parse_all


@dataclass(eq=False)
class Part:
    """A section, an item, the front matter, or the whole of a file that is not Markdown."""

    heading: Heading
    site: Site
    extent: Span
    section: "Part | None" = None
    # Its SQL. In a `.sqlx` file these have no names.
    blocks: list[Block] = field(default_factory=list)
    # The `input` blocks of a `.sqlx` test.
    inputs: dict[str, Block] = field(default_factory=dict)

    @property
    def file(self) -> SourceFile:
        return self.extent.file

    @property
    def is_whole_file(self) -> bool:
        return not self.heading.id

    @property
    def is_querydoc(self) -> bool:
        return self.site is Site.QUERYDOC

    @property
    def is_field(self) -> bool:
        return self.site is Site.FIELD

    @property
    def shared_names(self) -> list[str]:
        """What other parts call its SQL."""
        if self.is_querydoc:
            return [self.heading.title]
        if self.is_whole_file:
            return [self.heading.title] if self.blocks and not self.site else []
        return [] if self.section else [block.name for block in self.blocks]

    def mentions(self, name: str) -> bool:
        """Whether its own SQL or metadata has the word."""
        blocks = filter(None, (self.heading.metadata_block, *self.blocks))
        texts = (block.text for block in blocks if name in block.text)
        return any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text) for text in texts)

    @cached_property
    def scalars(self) -> list[Scalar]:
        block = self.heading.metadata_block
        return scalars_in(block) if block else []

    def sql_extents(self) -> Iterator[Span]:
        """Its blocks, and then the values of its keys that take SQL."""
        yield from map(extent_of, self.blocks)
        for each in self.scalars:
            if referent(meaning_of(each.path, self.site), is_key=each.is_key) == "sql":
                yield each.span

    def value(self, key: str) -> str:
        return next((s.text for s in self.scalars if s.path == (key,) and not s.is_key), "")

    @cached_property
    def querydoc(self) -> QueryDoc | None:
        """The one that it is, or is a field of."""
        if self.section:
            return self.section.querydoc
        with suppress(Problem):
            if self.is_querydoc:
                fields = [item for item in self.heading.items if is_active(item)]
                return declare_querydoc(self.heading, fields, Report())
        return None


@lru_cache(maxsize=32)
def parts_of(path: str, text: str, dialect: str = "") -> list[Part]:
    """In source order. A file that does not parse has none."""
    file = SourceFile(path, text)
    whole = Part(
        Heading(PurePosixPath(path).stem, "", Span(file)), NOWHERE, Span(file, 0, len(text))
    )
    if path in (SETTINGS_FILE, OLD_SETTINGS_FILE):
        whole.site = Site.SETTINGS
        whole.heading.metadata_block = Block(file, 0, text, path.rpartition(".")[2])
    elif path.lower().endswith(".sql"):
        whole.blocks = [Block(file, 0, text, "sql")]
    elif path.lower().endswith((".md", ".markdown", ".sqlx")):
        match parse_all([file], Report(), dialect):
            case [Document() as document]:
                return list(_in_document(document))
            case [DeferredSqlx(parsed=sqlx)]:
                _fill(whole, sqlx.get())
            case _:
                return []
    return [whole]


def part_at(parts: list[Part], offset: int) -> Part | None:
    return next((part for part in reversed(parts) if part.extent.start <= offset), None)


def is_pipeline(parts: list[Part]) -> bool:
    """Whether a file has anything that is meant for etlxc."""
    return any(
        part.site & ~Site.FRONT_MATTER or asks_for_work(part.heading.metadata) for part in parts
    )


def _fill(part: Part, sqlx: SqlxFile) -> None:
    part.site, part.inputs = Site.SQLX, sqlx.inputs
    part.heading.metadata_block, part.heading.code = sqlx.config, tuple(sqlx.code)
    part.blocks = [block for statement in sqlx.body for block in statement]
    part.blocks += (*sqlx.pre_operations, *sqlx.post_operations, *sqlx.incremental_where)


def _in_document(document: Document) -> Iterator[Part]:
    file = document.file
    if block := document.front_matter_block:
        heading = Heading("", "", Span(file), metadata_block=block)
        yield Part(heading, Site.FRONT_MATTER, block.span(0, len(block.text)))
    for section, extent in _extents(document.sections, Span(file, 0, len(file.text))):
        own, of_items = _sites(section)
        yield (parent := Part(section, own, extent, None, _sql_blocks(section)))
        for item, inner in _extents(section.items, extent):
            is_model = of_items is Site.ETL and "materialize" in item.metadata
            yield Part(item, Site.MODEL if is_model else of_items, inner, parent, _sql_blocks(item))


def _extents(headings: list[Heading], outer: Span) -> Iterator[tuple[Heading, Span]]:
    starts = [heading.span.start for heading in headings]
    for heading, end in zip(headings, [*starts[1:], outer.end], strict=False):
        yield heading, Span(outer.file, heading.span.start, end)


def _sql_blocks(heading: Heading) -> list[Block]:
    return [block for block in heading.blocks.values() if block.language == "sql"]


def _sites(section: Heading) -> tuple[Site, Site]:
    if kind := kind_of(section):
        return kind.section, kind.item
    with suppress(Problem):
        if is_querydoc(section):
            return Site.QUERYDOC, Site.FIELD
    # Its kind may be half typed.
    return Site.ETL_SECTION if "runs_as" in section.metadata else NOWHERE, NOWHERE
