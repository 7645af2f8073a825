"""Search a plan for records of a given type."""

from collections.abc import Iterator
from typing import TypeVar

from msgspec.structs import astuple

from etlx_plan.record import Record
from etlx_plan.statement import Sql
from etlx_plan.text import BaseHole, EnvHole

Found = TypeVar("Found", bound=Record)


def find_all(kind: type[Found], within: object) -> Iterator[Found]:
    """Every record of a type inside a record, tuple or dict, in the order of the plan's text."""
    wants_holes = issubclass(kind, BaseHole) or issubclass(BaseHole, kind)
    pending = [within]
    while pending:
        value = pending.pop()
        if isinstance(value, Record):
            if isinstance(value, kind):
                yield value
            # Most of a plan is lines of SQL, and they hold nothing but holes.
            if isinstance(value, Sql) and not wants_holes:
                continue
            children = astuple(value)
        elif isinstance(value, dict):
            children = tuple(value.values())
        elif isinstance(value, tuple | list):
            children = tuple(value)
        else:
            continue
        pending += [child for child in reversed(children) if child and type(child) is not str]


def variables_of(within: object) -> tuple[str, ...]:
    return tuple(sorted({hole.name for hole in find_all(EnvHole, within)}))
