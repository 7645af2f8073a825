"""A query that is documented column by column."""

from collections.abc import Mapping
from typing import NamedTuple

from etlxc.diagnostics import Report, Span, codes
from etlxc.diagnostics.suggestions import near_miss
from etlxc.ir.document import Block, Heading
from etlxc.passes.declare.keys import Keys, Mention, is_active

CLAUSES = (
    "cte",
    "select",
    "from",
    "join",
    "where",
    "group_by",
    "having",
    "window",
    "qualify",
    "order_by",
)
_KNOWN_CLAUSES = frozenset(CLAUSES)


class Field(NamedTuple):
    # The heading, which `@field` refers to.
    title: str
    # `Doc.title`.
    id: str
    place: Span
    blocks: Mapping[str, Block]
    # The `name` key, else the heading.
    name: str = ""
    description: str = ""
    type: str = ""
    owner: str = ""
    formula: str = ""
    derived_from: tuple[Mention, ...] = ()
    # The `js` blocks in scope: the section's, then the field's.
    code: tuple[Block, ...] = ()


class QueryDoc(NamedTuple):
    name: str
    place: Span
    blocks: Mapping[str, Block]
    fields: tuple[Field, ...]
    inactive_fields: tuple[Field, ...] = ()
    description: str = ""
    owner: str = ""
    # What `source` names: tables, and the `uri` of files with their placeholders still in.
    tables: tuple[Mention, ...] = ()
    uris: tuple[Mention, ...] = ()


def is_querydoc(section: Heading) -> bool:
    says_so = Keys.of(section).flag("is_query")
    return says_so or any("select" in item.blocks for item in section.items)


def declare_querydoc(section: Heading, items: list[Heading], report: Report) -> QueryDoc:
    """`items` are the active ones."""
    keys = Keys.of(section)
    keys.flag("is_query")
    fields = []
    for item in items:
        with report:
            fields.append(_field(item, section, report))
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
    keys.remainder(report)
    return document


def _field(item: Heading, section: Heading, report: Report) -> Field:
    keys = Keys.of(item)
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
    keys.remainder(report)
    if not _KNOWN_CLAUSES.issuperset(item.blocks):
        _check_block_names(item, report)
    return field


def _check_block_names(item: Heading, report: Report) -> None:
    for name, block in item.blocks.items():
        if name not in CLAUSES and (clause := near_miss(name, CLAUSES)):
            label = f"`{name}` is no clause, so this block is left out of the query"
            report.add(codes.NEAR_MISS, block, label, f"did you mean `{clause}`?")
