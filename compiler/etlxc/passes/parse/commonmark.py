"""The headings and fences in a block that marko has read."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import cast

from marko import block, inline
from marko.element import Element

from etlxc.diagnostics import Problem, SourceFile, Span, codes
from etlxc.passes.parse.elements import Fence, Title, Unfenced
from etlxc.passes.parse.marko_source import FileSource

_INLINE_MARKUP = re.compile(r"[*`\[\\<]")
_BLOCK_SCALAR_AT_END = re.compile(r": *[|>][+-]?\d? *\n(?:(?: .*)?\n)*\Z")
_HEADING_OR_FENCE = re.compile(r"^(?:##? +\S|```\w).*", re.MULTILINE)
_LIKE_METADATA = re.compile(r"""[\s>]*(?:\w+:\s|[`'"~\xb4\u2018\u2019]{2})""")
_TEXT = (block.Paragraph, block.CodeBlock, block.Quote)


def elements_of(element: Element, source: FileSource) -> Iterator[Title | Fence | Unfenced]:
    file = source.file
    if isinstance(element, block.FencedCode):
        yield _fence(file, element)
    elif isinstance(element, block.Heading | block.SetextHeading):
        # Keys with `---` below them, as in front matter, read as a heading.
        if isinstance(element, block.SetextHeading) and _is_like_metadata(file, element):
            yield Unfenced(*_bounds(element))
        yield _title(element, source)
    elif isinstance(element, block.List):
        yield from _fences_in(file, element.children)
    elif isinstance(element, block.HTMLBlock):
        _check_html(file, element)
    elif isinstance(element, _TEXT) and _is_like_metadata(file, element):
        yield Unfenced(*_bounds(element))


def _is_like_metadata(file: SourceFile, element: Element) -> bool:
    return bool(_LIKE_METADATA.match(file.text, *_bounds(element)))


def _bounds(element: Element) -> tuple[int, int]:
    return element.source_span or (0, 0)


def _fences_in(file: SourceFile, elements: Sequence[Element]) -> Iterator[Fence]:
    for element in elements:
        if isinstance(element, block.FencedCode):
            yield _fence(file, element)
        elif isinstance(element, block.List | block.ListItem):
            yield from _fences_in(file, element.children)


def _title(element: block.Heading | block.SetextHeading, source: FileSource) -> Title:
    text = element.inline_body
    if _INLINE_MARKUP.search(text):
        source.parse_inline(element)
        text = _plain_text(element).strip()
    may_be_prose = element.level == 2 and isinstance(element, block.SetextHeading)
    return Title(element.level, " ".join(text.split()), *_bounds(element), may_be_prose)


def _plain_text(element: Element) -> str:
    children = getattr(element, "children", "")
    # An anchor or a comment is no part of the title; `<table>` may well be.
    if isinstance(element, inline.InlineHTML) and re.match(r"</?a\b|<!--", str(children)):
        return ""
    return children if isinstance(children, str) else "".join(map(_plain_text, children))


def _fence(file: SourceFile, element: block.FencedCode) -> Fence:
    opening, end = element.source_span or (0, 0)
    start = file.text.find("\n", opening, end) + 1 or end
    text = cast(inline.RawText, element.children[0]).children
    language, name, *_ = [*f"{element.lang} {element.extra}".split(), "", ""]
    fence = Fence(opening, language.lower(), name, start, text)
    if "```" in text or not file.text.startswith("```\n", start + len(text)):
        _check_closing(file, fence, start + len(file.text[start:end].rstrip("\n")))
    return fence


def _check_closing(file: SourceFile, fence: Fence, end: int) -> None:
    """A fence that closes early or late would silently swallow the headings after it."""
    opener = file.text[fence.opening : fence.start]
    marker = "".join(takewhile(opener.lstrip()[0].__eq__, opener.lstrip()))
    last = file.text.rfind("\n", 0, end) + 1
    closer = file.text[last:end]
    inner = re.search(rf"(?m)^{marker}[a-z]+.*\n", fence.text)
    if inner or last < fence.start or marker not in closer or closer.strip().strip(marker[0]):
        where = "another fence opens inside it" if inner else "it runs to the end"
        place = Span(file, fence.opening, fence.start)
        advice = f"put {marker} on a line of its own where the block ends"
        raise Problem(codes.BROKEN_FENCE, place, f"this fence is not closed: {where}", advice)
    if closer.index(marker[0]) > opener.index(marker[0]) and _BLOCK_SCALAR_AT_END.search(
        fence.text
    ):
        raise Problem(
            codes.BROKEN_FENCE,
            Span(file, last + closer.index(marker[0]), end),
            "this closes the metadata block in the middle of a value",
            "indent the inner fence by four spaces, or open the block with four backticks",
        )


def _check_html(file: SourceFile, element: block.HTMLBlock) -> None:
    start, end = _bounds(element)
    hidden = _HEADING_OR_FENCE.search(file.text, start, end)
    if hidden is None:
        return
    if not element.body.lstrip().startswith("<!--"):
        label = "this belongs to the HTML above it"
        place = Span(file, *hidden.span())
        raise Problem(codes.HIDDEN_BY_HTML, place, label, "put a blank line above it")
    if "-->" not in element.body:
        label = "this comment is not closed, so it hides the rest of the file"
        raise Problem(codes.HIDDEN_BY_HTML, Span(file, start, end), label, "close it with `-->`")
