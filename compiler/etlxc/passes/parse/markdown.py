"""A document's headings and fences.

Most blocks are written in the plainest way, and one pattern reads those. marko reads each other
block. A test holds the pattern against marko.
"""

import re
from collections.abc import Iterator

from etlxc.diagnostics import SourceFile
from etlxc.passes.parse.elements import Fence, Title, Unfenced

_PLAIN_BLOCK = re.compile(
    r"```(\w++)(?: ([\w.-]++))?\n([^`]*+(?:`(?!``)[^`]*+)*+)(?<=\n)```\n++"  # a fence
    r"|(#{1,6}) ([\w.-]++(?: [\w.-]++)*+)\n++"  # a heading
    r"|(?!\w+:\s)(?:[A-Za-z].*+\n)*+\n++"  # a paragraph that is unlike metadata, or blank lines
)


def read_outline(file: SourceFile, position: int) -> Iterator[Title | Fence | Unfenced]:
    text, source = file.text, None
    while position < len(text):
        if plain := _PLAIN_BLOCK.match(text, position):
            language, name, content, marks, title = plain.groups("")
            if language:
                yield Fence(position, language.lower(), name, plain.start(3), content)
            elif marks:
                yield Title(len(marks), title, position, plain.end(), False)
            position = plain.end()
        else:
            from etlxc.passes.parse import commonmark, marko_source

            source = source or marko_source.FileSource(file)
            yield from commonmark.elements_of(source.block_at(position), source)
            position = source.pos
