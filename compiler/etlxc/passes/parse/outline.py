"""Arrange a Markdown file's headings and fences as sections and items."""

import re
from collections.abc import Collection, Iterable

from etlxc.diagnostics import Problem, SourceFile, Span, codes
from etlxc.ir.document import Aside, Block, Document, Heading
from etlxc.ir.mentions import METADATA_LANGUAGES
from etlxc.load.metadata import read_metadata, salvage_active
from etlxc.passes.parse.elements import Fence, Title, Unfenced
from etlxc.passes.parse.markdown import read_outline

Element = Title | Fence | Unfenced
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?\n)(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_NAME_COMMENT = re.compile(r"\s*--[ \t]*(\w[\w.-]*)[ \t]*(?:\n|$)")


def parse(file: SourceFile) -> Document:
    block, start = front_matter_of(file)
    front_matter = read_metadata(block) if block else {}
    outline = Outline(file, read_outline(file, start))
    return Document(file, front_matter, outline.sections, block, outline.preamble)


def front_matter_of(file: SourceFile) -> tuple[Block | None, int]:
    match = _FRONT_MATTER.match(file.text)
    # Between two rules, a document's opening has a fence or nothing like a key.
    if not match or "\n```" in match[1] or not re.search(r"(?m)^[\w-]+ *:", match[1]):
        return None, 0
    return Block(file, match.start(1), match[1], "yaml"), match.end()


class Outline:
    def __init__(self, file: SourceFile, elements: Iterable[Element], within: str = "") -> None:
        """`within` is the id of the section that is open where the elements begin, if one is."""
        self.sections: list[Heading] = []
        self.preamble = Heading("", within, Span(file))
        self._file = file
        self._current = self.preamble
        # Prose with a rule right under it reads as a heading. It is one only if it must be.
        self._doubtful: Title | None = None
        # The last `###` heading of the current item, and the item's blocks above the first one.
        self._subheading: Span | None = None
        self._own_names: Collection[str] = ()
        # Under `## FIELDS`, each `###` heading is an item.
        self._item_level = 2
        for element in elements:
            if isinstance(element, Fence):
                self._add_fence(element)
            elif isinstance(element, Title):
                self._add_title(element)
            else:
                self._add_unfenced(element)

    @property
    def _section(self) -> Heading:
        return self.sections[-1] if self.sections else self.preamble

    def _add_title(self, title: Title) -> None:
        self._doubtful = title if title.may_be_prose else None
        if title.level == 3 and self._is_list_of_fields(self._current):
            self._section.items.pop()
            self._item_level = 3
        elif title.level <= 2 and not title.may_be_prose:
            self._item_level = 2
        if title.level > self._item_level:
            if self._subheading is None:
                has_metadata = self._current.metadata_block is not None
                self._own_names = {*self._current.blocks, *["metadata"] * has_metadata}
            self._subheading = Span(self._file, title.start, title.end)
        elif not title.may_be_prose:
            self._open(title)

    def _is_list_of_fields(self, heading: Heading) -> bool:
        is_item = bool(self.sections or self.preamble.id) and heading is not self._section
        is_empty = not (heading.blocks or heading.metadata or heading.code)
        return heading.title == "FIELDS" and is_item and is_empty

    def _open(self, title: Title) -> None:
        span = Span(self._file, title.start, title.end)
        self._subheading = None
        if title.level == 1:
            self._current = Heading(title.text, title.text, span)
            self.sections.append(self._current)
        else:
            section = self._section
            self._current = Heading(title.text, f"{section.id}.{title.text}", span)
            section.items.append(self._current)

    def _add_unfenced(self, text: Unfenced) -> None:
        block = Block(self._file, text.start, self._file.text[text.start : text.end])
        self._current.asides += (Aside(block, block.locate(), is_fenced=False),)

    def _add_fence(self, fence: Fence) -> None:
        language, name, start, text = fence.language, fence.name, fence.start, fence.text
        if language in METADATA_LANGUAGES:
            name = name or "metadata"
        elif language == "sql" and not name and (comment := _NAME_COMMENT.match(text)):
            name, text = comment[1], text[comment.end() :]
            for _ in range(comment[0].count("\n")):
                start = self._file.text.find("\n", start) + 1
        is_code = language in ("js", "javascript")
        if name or is_code:
            if self._doubtful and _has(self._current, name):
                self._open(self._doubtful)
            self._doubtful = None
        heading = self._current
        block = Block(self._file, start, text, language, name, heading.id)
        if is_code:
            heading.code += (block,)
        elif not name or (self._subheading and name in self._own_names):
            opening = Span(self._file, fence.opening, fence.start)
            heading.asides += (Aside(block, opening, True, self._subheading if name else None),)
        else:
            self._add_block(heading, block, fence)

    def _add_block(self, heading: Heading, block: Block, fence: Fence) -> None:
        try:
            if _has(heading, block.name):
                raise Problem(
                    codes.REPEATED,
                    Span(self._file, fence.opening, fence.start),
                    f'"{heading.title}" already has a block named `{block.name}`',
                    "rename one of them; or is a heading missing, or typed without its space?",
                )
            if block.name == "metadata" and block.language in METADATA_LANGUAGES:
                heading.metadata_block = block
                heading.metadata = read_metadata(block)
            else:
                heading.blocks[block.name] = block
        except Problem as problem:
            heading.problems += (problem,)
            if heading.metadata_block is block:
                heading.metadata = salvage_active(block)


def _has(heading: Heading, name: str) -> bool:
    return name in heading.blocks or (name == "metadata" and heading.metadata_block is not None)
