"""marko's block pass, set up for documents that are mostly fences."""

import re
from functools import cache

from marko import block
from marko.parser import Parser
from marko.source import Source

from etlxc.diagnostics import Problem, SourceFile, Span, codes, limits


class FileSource(Source):
    def __init__(self, file: SourceFile, start: int) -> None:
        super().__init__(file.text)
        self.file = file
        self.pos = start
        self.parser = _Parser()

    def blocks(self) -> list[block.BlockElement]:
        with self.under_state(block.Document()):
            return self.parser.parse_source(self)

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

    # At the top level no line has a prefix, and marko need not look for one.

    def expect_re(self, regexp: re.Pattern[str] | str) -> re.Match[str] | None:
        if len(self._states) > 1 or isinstance(regexp, str):
            return super().expect_re(regexp)
        self.match = regexp.match(self._buffer, self.pos)
        return self.match

    @property
    def _current_pos(self) -> int:
        return super()._current_pos if len(self._states) > 1 else self.pos


class FencedCode(block.FencedCode):
    """Reads an unindented fence in one step, which is much faster than line by line."""

    override = True
    # No other block starts as a fence does, so it may be tried first.
    priority = 10

    @classmethod
    def parse(cls, source: Source) -> tuple[str, str, str]:
        assert isinstance(source, FileSource) and source.match
        indent, marker, language, extra = source.context.code_info
        if indent or source.is_nested:
            return super().parse(source)
        text, start = source.file.text, source.match.end()
        closer = _closer(marker).search(text, start)
        source.pos = closer.end() if closer else len(text)
        return language, extra, text[start + 1 : closer.start() + 1 if closer else None]


class Heading(block.Heading):
    """Also consumes the blank lines after it, which marko would try as every kind of block."""

    override = True
    priority = 9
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


@cache
def _closer(marker: str) -> re.Pattern[str]:
    """The closing line, and the blank ones after it."""
    return re.compile(rf"\n {{,3}}{marker}+[^\n\S]*(?:\n+|\Z)")


class _Parser(Parser):
    def __init__(self) -> None:
        super().__init__()
        self.add_element(FencedCode)
        self.add_element(Heading)
        self._blocks = super()._build_block_element_list()

    def _build_block_element_list(self) -> list[type[block.BlockElement]]:
        return self._blocks
