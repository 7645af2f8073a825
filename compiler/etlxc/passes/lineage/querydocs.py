"""Find a QueryDoc's SELECT in a traced statement, and the column that each field gives."""

from msgspec import Struct
from sqlglot import exp

from etlxc.dataflow.context import TracedSelect
from etlxc.dataflow.values import Field
from etlxc.ir import querydoc
from etlxc.sql.names import fold_case
from etlxc.sql.text import SqlText


class FieldColumn(Struct, frozen=True):
    field: querydoc.Field
    # The select item, and the column that it gives.
    item: exp.Expr
    column: Field


def find_querydoc(
    document: querydoc.QueryDoc, sql: SqlText, selects: list[TracedSelect]
) -> tuple[TracedSelect, list[FieldColumn]] | None:
    """The outermost SELECT with items from the fields' `select` blocks."""
    fields = {id(f.blocks["select"]): f for f in document.fields if "select" in f.blocks}
    for select in reversed(selects):
        found: dict[str, FieldColumn] = {}
        for item, column in select.items:
            field = fields.get(id(sql.pieces[sql.piece_at(_offset(item))[0]].source))
            # Of several items in one block, the field is the one that has its name.
            if field and (field.id not in found or is_named_after(column, field)):
                found[field.id] = FieldColumn(field, item, column)
        if found or _starts_in(select, sql, fields):
            return select, list(found.values())
    return None


def is_named_after(column: Field, field: querydoc.Field) -> bool:
    return column.name == field.name or fold_case(column.name) in (
        fold_case(field.name),
        fold_case(field.title),
    )


def name_node(item: exp.Expr) -> exp.Expr:
    """The node that gives an item its name, else one that at least has a position."""
    if type(item) is exp.Alias:
        alias: exp.Expr = item.args["alias"]
        return alias
    return next((node for node in item.walk() if "start" in node.meta), item)


def _offset(item: exp.Expr) -> int:
    offset: int = name_node(item).meta.get("start", 0)
    return offset


def _starts_in(select: TracedSelect, sql: SqlText, fields: dict[int, querydoc.Field]) -> bool:
    """For a QueryDoc of stars alone."""
    stars = select.node.expressions[:1]
    return any(id(sql.pieces[sql.piece_at(_offset(star))[0]].source) in fields for star in stars)
