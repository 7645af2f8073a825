"""Parse Markdown in parts, so that a QueryDoc or an item whose text is unchanged is not parsed.

The text is cut where a line looks like a heading. That is only a guess, which the parser confirms:
a part counts only if a heading could follow it. A file whose parts do not is parsed as a whole.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct

from etlxc.cache.records import recall
from etlxc.cache.workers import turns
from etlxc.diagnostics import Problem, SourceFile, Span
from etlxc.ir.deferred import Deferred
from etlxc.ir.document import Document, Heading, UnparsedHeading
from etlxc.ir.questions import digest
from etlxc.load.metadata import read_metadata
from etlxc.passes.parse.elements import Fence, Title
from etlxc.passes.parse.markdown import read_outline
from etlxc.passes.parse.outline import Element, Outline, front_matter_of

_QUERYDOC_SIGNS = ("-- select\n", "sql select\n")
_NEXT_HEADING = "# next\n"


class _Title(NamedTuple):
    text: str
    # How many characters its heading takes.
    length: int


class _Part(Struct):
    file: SourceFile
    start: int
    end: int
    # Its sections, and the items that belong to the section before it.
    sections: Sequence[Heading] = ()
    items: Sequence[Heading] = ()
    is_parsed: bool = False


def parse_in_parts(files: Sequence[SourceFile]) -> dict[SourceFile, Document]:
    """A file that has a fault, or that cannot be cut, is left out."""
    parts = {file: _cut(file, front_matter_of(file)[1], len(file.text), "# ") for file in files}
    querydocs = [part for each in parts.values() for part in each[1:] if _may_be_querydoc(part)]
    for part in map(querydocs.__getitem__, turns(len(querydocs))):
        with suppress(Problem):
            _parse(part, "", is_whole=True)
    documents = {}
    for file, (preamble, *sections) in parts.items():
        with suppress(Problem, _CutError):
            documents[file] = _document(preamble, sections)
    return documents


class _CutError(Exception):
    """A line that looks like a heading is none."""


def _cut(file: SourceFile, start: int, end: int, marks: str) -> list[_Part]:
    """What stands above the first heading with these marks, and then a part for each heading."""
    text, cuts = file.text, [start, *[start] * file.text.startswith(marks, start)]
    at, fences = start, 0
    for found in re.compile(f"\n{marks}").finditer(text, start, end):
        fences += text.count("\n```", at, found.start())
        at = found.start() + 1
        if fences % 2 == 0:
            cuts.append(at)
    return [_Part(file, *bounds) for bounds in pairwise([*cuts, end])]


def _may_be_querydoc(part: _Part) -> bool:
    text, start, end = part.file.text, part.start, part.end
    return any(text.find(sign, start, end) >= 0 for sign in _QUERYDOC_SIGNS)


def _document(preamble: _Part, parts: Sequence[_Part]) -> Document:
    block, _ = front_matter_of(preamble.file)
    top = _outline(preamble, "")
    sections = top.sections
    for part in parts:
        sections += part.sections if part.is_parsed else _by_items(part)
    front_matter = read_metadata(block) if block else {}
    return Document(preamble.file, front_matter, sections, block, top.preamble)


def _by_items(part: _Part) -> list[Heading]:
    head, *items = _cut(part.file, part.start, part.end, "## ")
    sections = _outline(head, "").sections
    if len(sections) != 1 or sections[0].items or not sections[0].id:
        return _outline(part, "").sections
    [section] = sections
    for item in map(items.__getitem__, turns(len(items))):
        with suppress(Problem):
            _parse(item, section.id, is_whole=False)
    if not all(item.is_parsed for item in items):
        return _outline(part, "").sections
    section.items = [heading for item in items for heading in item.items]
    if _is_plain(section):
        section.stamp = digest(part.file.path, part.file.text[head.start : head.end])
    return [section]


def _parse(part: _Part, within: str, *, is_whole: bool) -> None:
    """Parse a QueryDoc's whole section, or else one item."""
    file, start = part.file, part.start
    work = partial(_outline, part, within)
    summarise = _querydoc_title if is_whole else partial(_item_title, start)
    with suppress(_CutError):
        text = file.text[start : part.end]
        # Whether one of its own keys is used depends on the whole file.
        stamp = b"" if "has_placeholders" in text else b"markdown"
        # An unclosed comment or tag is harmless only in the last part.
        inputs = file.path, within, text, part.end == len(file.text)
        outline, title = recall(_Title, work, summarise, stamp, *inputs)
        if title:
            parsed = Deferred(partial(_only_heading, outline), outline.stamp)
            span = Span(file, start, start + title.length)
            name = title.text if is_whole else f"{within}.{title.text}"
            heading = UnparsedHeading(parsed, title.text, name, span, is_whole=is_whole)
            part.sections, part.items = ([heading], ()) if is_whole else ((), [heading])
            part.is_parsed = True
        elif not is_whole and not outline.get().sections:
            part.items, part.is_parsed = outline.get().preamble.items, True


def _only_heading(outline: Deferred[Outline]) -> Heading:
    [heading] = outline.get().sections or outline.get().preamble.items
    return heading


def _querydoc_title(outline: Outline) -> _Title | None:
    match outline.sections:
        case [section] if _is_active(section) and "runs_as" not in section.metadata:
            if any("select" in item.blocks for item in section.items):
                return _Title(section.title, section.span.end - section.span.start)
    return None


def _item_title(start: int, outline: Outline) -> _Title | None:
    match outline.preamble.items:
        case [item] if not outline.sections and _is_plain(item) and item.span.start == start:
            return _Title(item.title, item.span.end - item.span.start)
    return None


def _is_plain(heading: Heading) -> bool:
    return bool(heading.metadata) and _is_active(heading)


def _is_active(heading: Heading) -> bool:
    return not heading.problems and heading.metadata.get("active", True) is True


def _outline(part: _Part, within: str) -> Outline:
    return Outline(part.file, _elements(part), within)


def _elements(part: _Part) -> list[Element]:
    file, shift = part.file, part.start
    text = file.text[shift : part.end]
    is_last = part.end == len(file.text)
    elements = [*read_outline(SourceFile(file.path, text if is_last else text + _NEXT_HEADING), 0)]
    if not is_last:
        following = elements.pop() if elements else None
        if not (isinstance(following, Title) and following.start == len(text)):
            raise _CutError
    for each in elements:
        each.start += shift
        if isinstance(each, Fence):
            each.opening += shift
        else:
            each.end += shift
    return elements
