"""Declare a QueryDoc from its section."""

from etlxc.diagnostics import Report, codes
from etlxc.diagnostics.suggestions import near_miss
from etlxc.ir.document import Heading
from etlxc.ir.mentions import Mention
from etlxc.ir.querydoc import CLAUSES, Field, QueryDoc
from etlxc.passes.declare.keys import Keys, is_active
from etlxc.passes.declare.sites import Site

_KNOWN_CLAUSES = frozenset(CLAUSES)


def is_querydoc(section: Heading) -> bool:
    says_so = Keys.of(section, Site.QUERYDOC).flag("is_query")
    return says_so or any("select" in item.blocks for item in section.items)


def declare_querydoc(section: Heading, items: list[Heading], report: Report) -> QueryDoc:
    """`items` are the active ones."""
    keys = Keys.of(section, Site.QUERYDOC)
    fields = []
    for item in items:
        own = Keys.of(item, Site.FIELD)
        with own.accounted(report):
            fields.append(_field(item, own, section, report))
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
    keys.account(report, is_complete=True)
    return document


def _field(item: Heading, keys: Keys, section: Heading, report: Report) -> Field:
    field = Field(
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
    if not _KNOWN_CLAUSES.issuperset(item.blocks):
        _check_block_names(item, report)
    return field


def _check_block_names(item: Heading, report: Report) -> None:
    for name, block in item.blocks.items():
        if name not in CLAUSES and (clause := near_miss(name, CLAUSES)):
            label = f"`{name}` is no clause, so this block is left out of the query"
            report.add(codes.NEAR_MISS, block, label, f"did you mean `{clause}`?")
