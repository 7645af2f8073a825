"""A query that is documented column by column."""

from collections.abc import Mapping
from typing import NamedTuple

from etlxc.diagnostics import Span
from etlxc.ir.document import Block
from etlxc.ir.mentions import Mention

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


class UsedQueryDoc(NamedTuple):
    document: QueryDoc
    # Its `source` files, with holes marked.
    uris: tuple[Mention, ...]
