"""Compare the columns of a model's query with those of its stored table."""

from collections.abc import Sequence
from typing import NamedTuple

from etlx_plan.operations import SchemaChange
from etlx_stores.arrays import fields_of
from etlx_stores.link import Column, Link, Refused


class Change(NamedTuple):
    """Names are matched without regard to case."""

    # The query's columns that the table lacks.
    added: list[Column]
    # The table's columns that the query lacks.
    lost: list[Column]
    # Each other column of the table, with the query's.
    kept: list[tuple[Column, Column]]

    def enforce(self, policy: SchemaChange, *, protected: bool) -> None:
        """Refuse what an incremental model's `on_schema_change` does not allow."""
        remedy = _remedy(protected)
        if self.added and policy == "fail":
            name = self.added[0].name
            raise Refused(f"the query has a new column `{name}`: set on_schema_change, or {remedy}")
        if self.lost and policy not in ("ignore", "synchronize"):
            raise Refused(f"the query no longer has the column `{self.lost[0].name}`: {remedy}")

    def require_same_fields(self, link: Link, *, protected: bool) -> None:
        """Refuse a struct whose fields have other names, or another order, than those stored."""
        for stored, new in self.kept:
            paths = _paths(link, new.type) if stored.type != new.type else []
            if paths and paths != _paths(link, stored.type):
                raise Refused(
                    f"the column `{stored.name}` is {stored.type} and the query now gives "
                    f"{new.type}: keep the fields' names and order, or {_remedy(protected)}"
                )


def _remedy(protected: bool) -> str:
    return "alter the table by hand" if protected else "rebuild the table with --full-refresh"


def _paths(link: Link, type: str) -> list[tuple[str, ...]]:
    """The path to each field of a type, at any depth."""
    paths = []
    for field in fields_of(link, type.rstrip("[]")):
        paths += [(field.name.lower(), *rest) for rest in _paths(link, field.type) or [()]]
    return paths


def compare(stored: Sequence[Column], new: Sequence[Column]) -> Change:
    old_names = {column.name.lower() for column in stored}
    by_name = {column.name.lower(): column for column in new}
    return Change(
        [column for column in new if column.name.lower() not in old_names],
        [column for column in stored if column.name.lower() not in by_name],
        [(each, by_name[each.name.lower()]) for each in stored if each.name.lower() in by_name],
    )


def family(type: str) -> str:
    """A DuckDB type without its size: `integer`, `fraction`, `timestamp`, or the type's name."""
    name = type.partition("(")[0]
    if type.endswith("]"):
        return type
    if name.endswith("INT") or name.endswith("INTEGER"):
        return "integer"
    if name in ("DECIMAL", "DOUBLE", "FLOAT"):
        return "fraction"
    if name in ("JSON", "ENUM"):
        return "VARCHAR"
    return "timestamp" if name.startswith("TIMESTAMP") else name


def is_number(type: str) -> bool:
    return family(type) in ("integer", "fraction")


def is_same_kind(stored: Column, new: Column) -> bool:
    """Whether the stored column is one for such values as the query gives, whatever its size."""
    old = family(stored.type)
    return old == family(new.type) or (old == "fraction" and is_number(new.type))


def attached_to(column: Column, what: str, why: str) -> Refused:
    return Refused(
        f"the column `{column.name}` {why}, and the rebuild would lose {what}: "
        "alter the table by hand, or drop it with --drop"
    )


def retyped(stored: Column, wanted: Column, what: str) -> Refused:
    return attached_to(stored, what, f"is {stored.declared} and the query now gives {wanted.type}")
