"""A Go template, and the data that feeds it."""

import re
from typing import Any, NamedTuple

from etlx_plan import delivery
from etlxc.diagnostics import Problem, codes
from etlxc.ir.document import Block
from etlxc.ir.jobs import Lowering, Script
from etlxc.ir.mentions import Mention
from etlxc.ir.questions import UNRECORDABLE
from etlxc.ir.scope import unknown_name
from etlxc.load.disk import TEMPLATE_SUFFIXES
from etlxc.passes.declare.item import Item
from etlxc.sql import holes
from etlxc.sql.placeholders import find_placeholders, value_of
from etlxc.sql.text import Written


class Template(NamedTuple):
    # With holes marked.
    text: str
    queries: dict[str, Script]
    data: dict[str, Any]

    def lower(self, sql: Lowering, *, html: bool) -> delivery.Template:
        marked = {key: _with_holes(v) for key, v in self.data.items() if isinstance(v, str)}
        texts = {key: holes.to_text(text) for key, text in marked.items() if holes.has_holes(text)}
        return delivery.Template(
            holes.to_lines(self.text),
            html,
            {name: sql.query(query) for name, query in self.queries.items()},
            {key: value for key, value in (self.data | marked).items() if key not in texts},
            texts,
        )


def declare_template(item: Item, key: str) -> Template:
    source = _source(item, item.keys.required(key), is_name=key == "template")
    queries = {
        str(entry.value).strip(): script
        for entry in item.keys.entries("data_sql")
        if (script := item.script_of([entry]))
    }
    data = item.keys.entry("data")
    if "{{" in source.text:
        _check_syntax(source)
    if re.search(r"""[."`]conf\b""", source.text):
        item.workspace.needs_conf = True
        item.workspace.project.questions.note(UNRECORDABLE)
    values = dict(item.keys.nested(data).values) if data else {}
    return Template(_with_holes(source.text), queries, values)


def _source(item: Item, mention: Mention, *, is_name: bool) -> Written:
    """A block, a file, or the text itself."""
    name = mention.text.strip()
    if isinstance(block := item.scope.find(name, mention), Block):
        return block
    if re.fullmatch(r"[\w ./\\-]+", name) and name.lower().endswith(TEMPLATE_SUFFIXES):
        file = item.workspace.project.find(name, item.heading.span.file, mention)
        return Block(file, 0, file.text)
    # One word such as `Done` can be a mail's body, but `mail_body` is surely meant as a block's
    # name.
    if re.fullmatch(r"[\w./-]+", name) and (is_name or "_" in name):
        raise unknown_name(name, item.scope, mention)
    return mention


def _check_syntax(source: Written) -> None:
    from gotpl import TemplateSyntaxError
    from gotpl.funcs.sprig import text_func_map
    from gotpl.parse.parser import parse_template

    try:
        parse_template(source.text, functions=text_func_map())
    except TemplateSyntaxError as error:
        offset = len(source.text.encode()[: error.position].decode(errors="ignore"))
        start = min(offset, len(source.text.rstrip()) - 1)
        cause = str(error).partition(": ")[2]
        raise Problem(codes.BAD_TEMPLATE, source.span(start, start + 1), cause) from None


def _with_holes(text: str) -> str:
    """Only dates and `@ENV.X` count here: `<table>` is a tag, and `$X` a template's variable."""
    for found in reversed(list(find_placeholders(text))):
        if found.kind in ("date", "now", "env"):
            text = f"{text[: found.start]}{value_of(found, {})}{text[found.end :]}"
        elif found.kind == "escape" and found.name.startswith(("{", "@ENV.")):
            text = text[: found.start] + found.name + text[found.end :]
    return text
