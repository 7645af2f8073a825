"""marko's block pass, one top-level block at a time."""

import re
from typing import Any

from marko import block
from marko.parser import Parser
from marko.source import Source

from etlxc.diagnostics import Problem, SourceFile, Span, codes, limits


class FileSource(Source):
    def __init__(self, file: SourceFile) -> None:
        super().__init__(file.text)
        self.file = file
        self.parser = _Parser()

    def block_at(self, position: int) -> block.BlockElement:
        """One turn of marko's `parse_source`. It leaves `pos` at the block's end."""
        self.pos = position
        with self.under_state(block.Document()):
            kind: Any = next(k for k in self.parser._build_block_element_list() if k.match(self))
            parsed = kind.parse(self)
        element = parsed if isinstance(parsed, block.BlockElement) else kind(parsed)
        element.source_span = element.source_span or (position, self.pos)
        return element

    def parse_inline(self, element: block.BlockElement) -> None:
        with self.under_state(block.Document()):
            self.parser.parse_inline(element, self)

    @property
    def is_nested(self) -> bool:
        return len(self._states) > 1

    def push_state(self, element: block.BlockElement) -> None:
        # Each level of a list is two states.
        if len(self._states) > 2 * limits.MARKDOWN_DEPTH:
            label = f"lists or quotes are nested more than {limits.MARKDOWN_DEPTH} deep"
            raise Problem(codes.OVER_LIMIT, Span(self.file, self.pos, self.pos), label)
        super().push_state(element)


class Heading(block.Heading):
    """Also consumes the blank lines after it, which marko would try as every kind of block."""

    override = True
    # As marko's, but a pasted no-break space may follow the `#`.
    pattern = re.compile(block.Heading.pattern.pattern.replace("(?=[ ", "(?=[\xa0 "), re.MULTILINE)

    @classmethod
    def parse(cls, source: Source) -> re.Match[str] | None:
        assert isinstance(source, FileSource)
        match = source.match
        if source.is_nested or match is None:
            return super().parse(source)
        source.pos = match.end()
        while source.file.text.startswith("\n", source.pos):
            source.pos += 1
        return match


class _Parser(Parser):
    def __init__(self) -> None:
        super().__init__()
        self.add_element(Heading)
        self._blocks = super()._build_block_element_list()

    def _build_block_element_list(self) -> list[type[block.BlockElement]]:
        return self._blocks
