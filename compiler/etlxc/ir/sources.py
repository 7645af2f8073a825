"""Tables and files that the pipeline reads but does not build."""

from typing import NamedTuple

from etlxc.diagnostics import Place
from etlxc.ir.targets import ActionName, Connection
from etlxc.sql.typed_files import Option, TypedFile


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
    # The id of the item's heading. Empty for a `declaration` in a `.sqlx` file.
    item: str = ""
    # For a file: the options of its reader.
    options: tuple[tuple[str, Option], ...] = ()
    # Whether `ref()` can name it.
    is_referable: bool = True
    # As in `Target`.
    action: ActionName | None = None

    def typed_file(self) -> TypedFile:
        columns = [(column.name, column.type) for column in self.columns]
        return TypedFile(self.file, columns, self.open, dict(self.options))


class GivenFile(NamedTuple):
    """The file of an ETL item that spells its key `file`, not `path`."""

    node: str
    # Holes are marked.
    path: str
    key: Place


class Warehouse(NamedTuple):
    """The store that stands for BigQuery. Its outside tables need local data."""

    connection: Connection
    default_project: str
