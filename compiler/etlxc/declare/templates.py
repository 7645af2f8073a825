"""A Go template, and the data that feeds it."""

import re
from typing import Any, NamedTuple

from etlxc.declare.item import Item
from etlxc.declare.jobs import Script
from etlxc.declare.keys import Mention
from etlxc.declare.sql_values import unknown_name
from etlxc.load.project import TEMPLATE_SUFFIXES
from etlxc.parse.document import Block
from etlxc.sql.text import Written


class Template(NamedTuple):
    text: str
    queries: dict[str, Script]
    data: dict[str, Any]
    source: Written


def declare_template(item: Item, key: str) -> Template:
    source = _source(item, item.keys.required(key), is_name=key == "template")
    queries = {
        str(entry.value).strip(): script
        for entry in item.keys.entries("data_sql")
        if (script := item.script_of([entry]))
    }
    data = item.keys.entry("data")
    if re.search(r"""[."`]conf\b""", source.text):
        item.workspace.needs_conf = True
    return Template(
        source.text, queries, dict(item.keys.nested(data).values) if data else {}, source
    )


def _source(item: Item, mention: Mention, *, is_name: bool) -> Written:
    """A block, a file, or the text itself."""
    name = mention.text.strip()
    if isinstance(block := item.scope.find(name, mention), Block):
        return block
    if re.fullmatch(r"[\w ./\\-]+", name) and name.lower().endswith(TEMPLATE_SUFFIXES):
        file = item.workspace.project.find(name, item.heading.span.file, mention)
        return Block(file, 0, file.text)
    if is_name and re.fullmatch(r"[\w./-]+", name):
        raise unknown_name(name, item.scope, mention)
    return mention
