"""Declare a QueryDoc from its section."""

from etlxc.diagnostics import Report
from etlxc.ir.document import Heading
from etlxc.ir.mentions import Mention
from etlxc.ir.querydoc import Field, QueryDoc
from etlxc.passes.declare.accounting import Accounting, account
from etlxc.passes.declare.keys import Keys, is_active
from etlxc.passes.declare.sites import Site


def is_querydoc(section: Heading) -> bool:
    says_so = Keys.of(section, Site.QUERYDOC).flag("is_query")
    return says_so or any("select" in item.blocks for item in section.items)


def declare_querydoc(section: Heading, items: list[Heading], report: Report) -> QueryDoc:
    """`items` are the active ones."""
    keys = Keys.of(section, Site.QUERYDOC)
    fields = []
    for item in items:
        own = Keys.of(item, Site.FIELD)
        with Accounting(own, report):
            fields.append(_field(item, own, section))
    inactive = (
        [Field(i.title, i.id, i.span, i.blocks) for i in section.items if not is_active(i)]
        if len(items) < len(section.items)
        else []
    )
    tables: list[Mention] = []
    uris: list[Mention] = []
    for entry in keys.entries("source"):
        if isinstance(entry.value, dict):
            uris += keys.nested(entry).mentions("uri")
        else:
            tables.append(entry.as_mention())
    document = QueryDoc(
        section.title,
        section.span,
        section.blocks,
        tuple(fields),
        tuple(inactive),
        description=keys.prose("description"),
        owner=keys.prose("owner"),
        tables=tuple(tables),
        uris=tuple(uris),
    )
    account(keys, report)
    return document


def _field(item: Heading, keys: Keys, section: Heading) -> Field:
    return Field(
        item.title,
        item.id,
        item.span,
        item.blocks,
        keys.prose("name") or item.title,
        keys.prose("description"),
        keys.prose("type"),
        keys.prose("owner"),
        keys.prose("formula"),
        keys.mentions("derived_from"),
        section.code + item.code,
    )
