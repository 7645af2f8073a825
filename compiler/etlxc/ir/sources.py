"""Tables and files that the pipeline reads but does not build."""

from typing import NamedTuple

from etlxc.diagnostics import Place
from etlxc.ir.targets import Connection


class SourceColumn(NamedTuple):
    name: str
    type: str = ""
    description: str = ""
    owner: str = ""


class OutsideSource(NamedTuple):
    place: Place
    # It is a table or a file. Holes are marked.
    table: str = ""
    schema: str = ""
    file: str = ""
    # Without one, it is the table of that name wherever the pipeline reads it.
    connection: Connection | None = None
    columns: tuple[SourceColumn, ...] = ()
    # It has more columns than these.
    open: bool = True
    description: str = ""
    owner: str = ""
    # The item's heading.
    title: str = ""
