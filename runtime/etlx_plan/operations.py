"""The small set of operations that every kind of section is lowered to."""

from typing import Literal

from etlx_plan.delivery import Delivery
from etlx_plan.statement import BaseOperation, Sql
from etlx_plan.text import Lines, Text


class LoadExtension(BaseOperation, frozen=True, tag="load_extension"):
    """Make a DuckDB extension available, from this machine if it is at hand."""

    name: str


class Attach(BaseOperation, frozen=True, tag="attach"):
    """An ATTACH statement. Knowing it as one lets the runtime keep a store open between steps."""

    store: str
    alias: Text
    sql: Lines
    read_only: bool = False
    if_absent: bool = False
    # Also make it the default database.
    use: bool = False


class Detach(BaseOperation, frozen=True, tag="detach"):
    alias: Text
    if_present: bool = False


class Generate(BaseOperation, frozen=True, tag="generate"):
    """Run a query and keep its `query` column, as statements, under a name."""

    name: str
    query: Sql


class RunGenerated(BaseOperation, frozen=True, tag="run_generated"):
    """Run the statements that an earlier `generate` of this step kept."""

    name: str


class Guard(BaseOperation, frozen=True, tag="guard"):
    """A condition, validation or assertion: unless the query is as expected, stop the step."""

    query: Sql
    # `true` asks that the first cell is true.
    expect: Literal["true", "rows", "no_rows"]
    otherwise: Literal["fail", "skip"]
    message: Text = ""
    # Tables that this step creates: while one is missing, the query counts as having no rows.
    may_be_missing: tuple[Text, ...] = ()
    # Put a few of the rows in the failure's message.
    show_rows: bool = False


class Rule(BaseOperation, frozen=True, tag="rule"):
    """Count violations; if there are any, run the fix and count again."""

    query: Sql
    # Empty means `total`, or the only column.
    column: str = ""
    threshold: float = 0.0
    severity: Literal["error", "warn"] = "error"
    fix: "tuple[Operation, ...]" = ()


class IfExists(BaseOperation, frozen=True, tag="if_exists"):
    """Choose by whether a table (or view) exists. Empty name parts mean the current ones."""

    relation: Literal["table", "view"]
    name: Text
    schema: Text = ""
    database: Text = ""
    then: "tuple[Operation, ...]" = ()
    otherwise: "tuple[Operation, ...]" = ()
    # Under `--full-refresh`, take `otherwise` whatever exists.
    refreshable: bool = False


class ByExtension(BaseOperation, frozen=True, tag="by_extension"):
    """Choose by how a file's name ends. Keys are lower case, with no leading dot."""

    file: Text
    cases: "dict[str, tuple[Operation, ...]]"
    otherwise: "tuple[Operation, ...]" = ()


class WriteLog(BaseOperation, frozen=True, tag="write_log"):
    """Write the run's records so far, less those that this node has saved, as a JSON array."""

    path: Text


Operation = (
    Sql
    | LoadExtension
    | Attach
    | Detach
    | Generate
    | RunGenerated
    | Guard
    | Rule
    | IfExists
    | ByExtension
    | WriteLog
    | Delivery
)
Operations = tuple[Operation, ...]
