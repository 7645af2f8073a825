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
    # Either `table` or `file` is set. Holes are marked.
    table: str = ""
    schema: str = ""
    file: str = ""
    # If `None`, this describes the table of that name in whichever store the pipeline reads it.
    connection: Connection | None = None
    columns: tuple[SourceColumn, ...] = ()
    # It has more columns than these.
    open: bool = True
    description: str = ""
    owner: str = ""
    # The item's heading.
    title: str = ""


class GivenFile(NamedTuple):
    """The file of an ETL item that spells its key `file`, not `path`."""

    node: str
    # Holes are marked.
    path: str
    key: Place
