"""Give a MySQL table the columns of a model's query, and keep what is attached to it."""

from typing import TYPE_CHECKING

from etlx_stores.link import Column
from etlx_stores.mysql import catalog
from etlx_stores.writing import columns

if TYPE_CHECKING:
    from etlx_stores.mysql.writer import MySQLWriter


def reshaping(writer: "MySQLWriter", new: list[Column]) -> list[str]:
    """The clauses of an ALTER TABLE; none if the table can stay as it is."""
    quote = writer.store.quote
    change = columns.compare(writer.store.columns(writer.build, writer.table), new)
    is_in_order = [wanted for _, wanted in change.kept] + change.added == new
    retyped = [
        old
        for old, wanted in change.kept
        if not catalog.is_same_type(old.declared, wanted.declared)
    ]
    if is_in_order and not (change.added or change.lost or retyped):
        return []
    filled = writer.filled_columns()
    users = dict.fromkeys(filled, "its default") | dict(writer.about(catalog.COLUMN_USERS))
    lost = [column for column in change.lost if column.name not in filled]
    for column in lost:
        if column.name in users:
            raise columns.attached_to(column, users[column.name], "is no longer in the query")
    changes = [f"DROP COLUMN {quote(column.name)}" for column in lost]
    comments = dict(writer.about(catalog.COMMENTS))

    def modify(old: Column, wanted: Column) -> str:
        comment = f" COMMENT {comments[old.name]}" if old.name in comments else ""
        return f"MODIFY COLUMN {writer.definitions([wanted])}{comment}"

    if users or writer.about(catalog.BOUND):
        for old, wanted in change.kept:
            if old in retyped and not writer.keeps_type(old, wanted):
                if old.name in users:
                    raise columns.retyped(old, wanted, users[old.name])
                changes.append(modify(old, wanted))
        return changes + [f"ADD COLUMN {writer.definitions([column])}" for column in change.added]
    olds = {wanted: old for old, wanted in change.kept}
    places = ["FIRST", *(f"AFTER {quote(column.name)}" for column in new)]
    for wanted, place in zip(new, places, strict=False):
        added = f"ADD COLUMN {writer.definitions([wanted])}"
        changes.append(f"{modify(olds[wanted], wanted) if wanted in olds else added} {place}")
    return changes
