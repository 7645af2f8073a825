"""What the survey finds. It leaves the sandbox as JSON."""

from etlx_plan.plan import Plan
from etlx_plan.record import Record
from etlxc.query.request import Query
from etlxc.sql.typed_files import Option

# Each column's name and type, in order. A type may be empty.
Columns = tuple[tuple[str, str], ...]


class Outside(Record, frozen=True, kw_only=True):
    """A table or file that the project reads, and does not create with SQL."""

    dataset: str
    name: str
    # Gives its rows, as the project reads them.
    query: Query
    # Columns of that query that the reader adds.
    added_columns: tuple[str, ...] = ()
    # For a file that `ref()` reads with its types: its path, with holes marked, and its options.
    typed_path: str = ""
    options: dict[str, Option] = {}
    # The node that downloads it, so that it may not be there yet.
    fetched_by: str = ""
    # For a table of BigQuery's that nothing is bound to: its name there.
    in_bigquery: str = ""
    # The document and the id of the SOURCES item that describes it, and what that says.
    file: str = ""
    item: str = ""
    columns: Columns = ()
    is_open: bool = False
    # The heading of its item, and the keys that name it there.
    title: str = ""
    keys: dict[str, str | bool] = {}


class Survey(Record, frozen=True):
    sources: tuple[Outside, ...]
    plan: Plan
    # New items go into the file of local sources.
    is_for_bigquery: bool = False
