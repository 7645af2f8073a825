"""Turn Markdown into a tree of elements, which the page's script builds without parsing HTML.

    "See **[it](https://x.example)**"  ->  ["p", "See ", ["strong", ["a", {"href": ...}, "it"]]]

Raw HTML stays text, an image becomes a link to it, and only web, mail and `#` links are kept.
"""

import re
from collections.abc import Iterator
from functools import cache
from html import unescape
from typing import Any

from marko import Parser
from marko.ext.gfm import elements as gfm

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
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
# Stands before a single line, so that "# of orders" is no heading and "> 0" no quote.
_LINE_START = "x "


class Strikethrough(gfm.Strikethrough):
    """Needs two tildes, because marko would strike out part of "from ~5 to ~10"."""

    pattern = re.compile(r"(?<!~)(~~)([^~]+)~~(?!~)")


def has_markup(text: str) -> bool:
    """False for most descriptions, which are one plain sentence and need no parse."""
    return bool(_MAY_HAVE_MARKUP.search(text))


def description_tree(text: str) -> list[Tree]:
    """A description of one line has only inline markup."""
    if "\n" in (text := text.strip()):
        return prose_tree(text)
    paragraph = list(prose_tree(_LINE_START + text)[0])
    paragraph[1] = paragraph[1].removeprefix(_LINE_START)
    return [paragraph]


def prose_tree(text: str) -> list[Tree]:
    try:
        return _children(_parser().parse(text))
    except RecursionError:  # markup that is nested hundreds deep
        return [["p", text]]


@cache
def _parser() -> Parser:
    parser = Parser()
    for element in (Strikethrough, gfm.Url, gfm.Table, gfm.TableRow, gfm.TableCell):
        parser.add_element(element)
    return parser


def _children(element: Any) -> list[Tree]:
    return [tree for child in getattr(element, "children", ()) for tree in _trees(child)]


def _trees(element: Any) -> Iterator[Tree]:
    match kind := type(element).__name__:
        case "RawText":
            yield unescape(element.children)
        case "Literal":
            yield element.children
        case "InlineHTML":
            yield _COMMENT.sub("", element.children)
        case "HTMLBlock":
            if text := _COMMENT.sub("", element.body).strip():
                yield ["p", text]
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
            yield from _link(unescape(element.dest), _children(element))
        case _ if kind in _TAGS:
            yield [_TAGS[kind], *_children(element)]


def _link(address: str, label: list[Tree]) -> list[Tree]:
    if not _SAFE_LINK.match(address):
        return label
    leaves = {} if address.startswith("#") else {"target": "_blank", "rel": "noreferrer"}
    return [["a", {"href": address, **leaves}, *(label or [address])]]
