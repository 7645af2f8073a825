"""Turn Markdown into a tree of elements, which the page's script builds without parsing HTML.

    "See **[it](https://x.example)**"  ->  ["p", "See ", ["strong", ["a", {"href": ...}, "it"]]]

Raw HTML stays text, an image becomes a link to it, and only web, mail and `#` links are kept.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from html import unescape
from html.entities import html5
from typing import Any

from marko import Parser, block, inline
from marko.ext.gfm import elements as gfm
from marko.source import Source

from etlxc.diagnostics.limits import MARKDOWN_DEPTH

# Text, or a list of a tag, optional attributes and the children.
Tree = str | list[Any]

_TAGS = {
    "Paragraph": "p",
    "Quote": "blockquote",
    "ListItem": "li",
    "ThematicBreak": "hr",
    "Emphasis": "em",
    "StrongEmphasis": "strong",
    "Strikethrough": "del",
    "TableRow": "tr",
}
_MAY_HAVE_MARKUP = re.compile(r"[*`\[<\\&~\n@]|(?<![^\W_])_|://|www\.")
_SAFE_LINK = re.compile(r"(?i)https?://|mailto:|#")
_COMMENT_OR_CODE = re.compile(
    r"""<!--.*?(?:-->|\Z)
    | (?P<code>
        ^[-+*>\d.) \t]* (?P<fence>`{3,}+(?![^\n]*`)|~{3,}+) .*? (?:^[ \t>]*(?P=fence)|\Z)
        | (?<![`\\]) (?P<ticks>`++) [^\n]{1,500}? (?<!`)(?P=ticks)(?!`)
    )""",
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)
_ENTITY = re.compile(r"&#?\w+;")
# marko's time grows with the square of the nesting, and of the signs in one paragraph.
_TOO_DEEP = re.compile(rf"(?m)^(?:[ \t]*+(?:>|[-+*][ \t]|\d+[.)][ \t])){{{MARKDOWN_DEPTH + 1}}}")
_SIGN = re.compile(r"[*`\[<~]|\b_|_\b")
_MOST_SIGNS = 500
# Stands before a single line, so that "# of orders" is no heading and "> 0" no quote.
_LINE_START = "x "


class Strikethrough(gfm.Strikethrough):
    """Needs two tildes, because marko would strike out part of "from ~5 to ~10"."""

    pattern = re.compile(r"(?<!~)(~~)([^~]+)~~(?!~)")


class Asterisk(inline.InlineElement):
    """One that means itself, as in `price*qty*rate`, `count(*)`, `in/*.csv` or `t.*, u.*`."""

    priority = 6
    pattern = re.compile(
        r"(?a)((?<=[\w)])\*(?=[\w(])|(?<=\()\*(?=\))|(?<=[/_])\*+(?=[./])|(?<=\w\.)\*(?=,))"
    )


class _Parser(Parser):
    def parse_inline(self, element: block.BlockElement, source: Source) -> None:
        if len(_SIGN.findall(element.inline_body)) > _MOST_SIGNS:
            element.children = [inline.RawText(element.inline_body)]
        else:
            super().parse_inline(element, source)


def has_markup(text: str) -> bool:
    """False for most descriptions, which are one plain sentence and need no parse."""
    return bool(_MAY_HAVE_MARKUP.search(text))


def description_tree(text: str) -> list[Tree]:
    """A description of one line has only inline markup."""
    if "\n" in (text := text.strip()):
        return prose_tree(text)
    paragraph = list(prose_tree(_LINE_START + text)[0])
    paragraph[1] = paragraph[1].removeprefix(_LINE_START.strip()).lstrip()
    return [paragraph]


def prose_tree(text: str) -> list[Tree]:
    if "<!--" in text:
        # Not left to marko, which shows a comment that begins in one paragraph and ends in another.
        text = _COMMENT_OR_CODE.sub(lambda found: found["code"] or "", text)
    if not _TOO_DEEP.search(text):
        with suppress(RecursionError):  # markup that is nested hundreds deep
            return _children(_parser().parse(text))
    return [["p", text]]


@cache
def _parser() -> Parser:
    parser = _Parser()
    for element in (Asterisk, Strikethrough, gfm.Url, gfm.Table, gfm.TableRow, gfm.TableCell):
        parser.add_element(element)
    return parser


def _children(element: Any) -> list[Tree]:
    return [tree for child in getattr(element, "children", ()) for tree in _trees(child)]


def _trees(element: Any) -> Iterator[Tree]:
    match kind := type(element).__name__:
        case "RawText":
            yield _decoded(element.children)
        case "Literal" | "Asterisk" | "InlineHTML":
            yield element.children
        case "HTMLBlock":
            yield ["p", element.body.strip()]
        case "LineBreak":
            yield "\n" if element.soft else ["br"]
        case "CodeSpan":
            yield ["code", element.children]
        case "FencedCode" | "CodeBlock":
            yield ["pre", {"tabindex": 0}, ["code", element.children[0].children]]
        case "Heading" | "SetextHeading":
            yield [f"h{min(max(element.level + 1, 4), 6)}", *_children(element)]
        case "List":
            start = {"start": element.start} if element.ordered else {}
            yield ["ol" if element.ordered else "ul", start, *_children(element)]
        case "Table":
            yield ["table", ["tbody", *_children(element)]]
        case "TableCell":
            yield ["th" if element.header else "td", *_children(element)]
        case "Link" | "AutoLink" | "Url" | "Image":
            yield from _link(_decoded(element.dest), _children(element))
        case _ if kind in _TAGS:
            yield [_TAGS[kind], *_children(element)]


def _decoded(text: str) -> str:
    """`html.unescape` also takes a name with no `;`, and so turns `&region=` into `®ion=`."""

    def character(entity: re.Match[str]) -> str:
        return unescape(entity[0]) if "#" in entity[0] else html5.get(entity[0][1:], entity[0])

    return _ENTITY.sub(character, text)


def _link(address: str, label: list[Tree]) -> list[Tree]:
    if not _SAFE_LINK.match(address):
        return label
    leaves = {} if address.startswith("#") else {"target": "_blank", "rel": "noreferrer"}
    return [["a", {"href": address, **leaves}, *(label or [address])]]
