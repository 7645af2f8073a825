"""A query that is ready to run."""

from etlx_plan.datasets import Store
from etlx_plan.operations import Operations
from etlx_plan.plan import Plan
from etlx_plan.record import Record
from etlx_plan.statement import Sql
from etlx_plan.text import Text


class QueryError(Exception):
    """A query was refused, or failed. Secrets are masked in the message."""

    def __init__(self, message: str, *, is_interruption: bool = False) -> None:
        super().__init__(message)
        self.is_interruption = is_interruption


class Parent(Record, frozen=True):
    """A table or file that the query reads, and that the project builds."""

    # What to put after FROM.
    sql: Text
    name: str
    node: str


class Reach(Record, frozen=True):
    """What a confined query may read."""

    plan: Plan
    # It is one stored table as it stands, so it reads no file.
    is_table: bool
    # The ids of the datasets that its views read. No other URL may be opened.
    viewed: tuple[str, ...] = ()
    # Folders whose files and stores it may not read, even if the plan names them.
    hidden: tuple[str, ...] = ()


class Query(Record, frozen=True, kw_only=True):
    # Attaches the stores read-only, and runs the statements that set up the connection.
    setup: Operations
    # Its first line is empty, and is left for the SQL that goes around the query.
    sql: Sql
    stores: tuple[Store, ...] = ()
    parents: tuple[Parent, ...] = ()
    # The item's own run date, in ISO form.
    date: str = ""
    # How many of the item's earlier statements are not run, because they write.
    left_out: int = 0
    # Set if the query may reach nothing but a plan's stores and files.
    reach: Reach | None = None
