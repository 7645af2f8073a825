"""Where each key and value of a metadata block stands, and which row of the key table it is."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from etlxc.diagnostics import Span
from etlxc.ir.document import Block
from etlxc.passes.declare.key_table import keys_at
from etlxc.passes.declare.sites import Key, Site

# Keys, and `None` for an entry of a list.
KeyPath = tuple[str | None, ...]
_TOKEN = re.compile(
    r"""(?P<comment>(?://|#)[^\n]*|/\*.*?\*/)|(?P<header>^\[+(?P<table>[\w.]+)\]+[ \t]*$)"""
    r"""|(?P<scalar>(?P<quote>"{3}|'{3}|["'`])(?P<quoted>(?:\\.|[^\\])*?)(?P=quote)|[\w$.-]+)"""
    r"|(?P<opener>[\[{(])|(?P<closer>[\]})])|[,\n]",
    re.DOTALL | re.MULTILINE,
)
_AFTER_KEY = re.compile(r"\s*[:=]")


class Scalar(NamedTuple):
    # A key's path ends with the key.
    path: KeyPath
    is_key: bool
    text: str
    span: Span


class Meaning(NamedTuple):
    # The innermost site that the path reaches, and its key there, if that is known.
    site: Site
    key: Key | None
    # The author's own names below that key, such as the columns under `accepted_values`.
    below: tuple[str, ...]
    # The key in whose value the site is.
    parent: Key | None


def scalars_in(block: Block) -> list[Scalar]:
    if block.language not in ("yaml", "yml"):
        return list(_in_brackets(block))
    with suppress(YAMLError, RecursionError):
        return list(_in_yaml(YAML(typ="safe").compose(block.text), (), block, set()))
    return []


def _in_yaml(node: Any, path: KeyPath, block: Block, seen: set[int]) -> Iterator[Scalar]:
    if node is None or id(node) in seen:  # an alias repeats a node
        return
    seen.add(id(node))
    if node.id == "scalar":
        yield Scalar(path, False, node.value, block.span_of_yaml(node))
    elif node.id == "sequence":
        for entry in node.value:
            yield from _in_yaml(entry, (*path, None), block, seen)
    else:
        for key, value in node.value:
            if key.id == "scalar":
                yield Scalar((*path, key.value), True, key.value, block.span_of_yaml(key))
                yield from _in_yaml(value, (*path, key.value), block, seen)


def _in_brackets(block: Block) -> Iterator[Scalar]:
    """JSON, TOML and JavaScript's objects, whose readers keep no positions."""
    outer: list[KeyPath] = [()]
    path: KeyPath = ()
    for token in _TOKEN.finditer(block.text):
        if token.lastgroup == "scalar":
            text, span = token["quoted"] if token["quote"] else token[0], block.span(*token.span())
            if is_key := bool(_AFTER_KEY.match(block.text, token.end())):
                path = (*outer[-1], *([text] if token["quote"] else text.split(".")))
            yield Scalar(path, is_key, text, span)
        elif token.lastgroup == "header" and block.language == "toml":
            outer = [path := (*token["table"].split("."), *[None] * token[0].startswith("[["))]
        elif token.lastgroup == "opener":
            outer.append(path := (*path, None) if token[0] == "[" else path)
        elif token.lastgroup == "closer" and len(outer) > 1:
            outer.pop()
            path = outer[-1]
        elif token[0] == ",":
            path = outer[-1]


def meaning_of(path: KeyPath, site: Site) -> Meaning:
    key = parent = None
    below: list[str] = []
    is_in_list = False
    for step in path:
        if step is None:
            is_in_list = True
            continue
        if key is None and not below:
            key = keys_at(site).get(step)
            below += [] if key else [step]
        # `columns` is a list of mappings, or else a mapping from names to mappings.
        elif key and key.holds and (":" not in key.refers or is_in_list or below):
            site, parent, key = key.holds, key, keys_at(key.holds).get(step)
            below = [] if key else [step]
        else:
            below.append(step)
        is_in_list = False
    return Meaning(site, key, tuple(below), parent)


def referent(meaning: Meaning, *, is_key: bool) -> str:
    """One of the words of `Key.refers`, or nothing."""
    site, key, below, parent = meaning
    if key is None or (is_key and not below):
        return ""
    if site is Site.TABLE_NAME:
        return parent.refers if parent and key.name == "name" else ""
    levels = [level.strip() for level in key.refers.split(":")]
    depth = len(below) - is_key
    if depth >= len(levels) - is_key:
        return ""
    # A test's rows may be given as SQL.
    return "sql" if site & Site.TEST and not is_key and depth < len(levels) - 1 else levels[depth]
