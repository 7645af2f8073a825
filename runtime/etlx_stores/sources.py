"""What an adapter is told about a table that a statement reads, and what it answers."""

from typing import NamedTuple

from etlx_stores.link import Column

# The column that tells one stored row from the others.
ADDRESS = "etlx_address"


class Filter(NamedTuple):
    """A comparison with constants, which is written alike in every store's SQL."""

    column: Column
    # Such as `>= 5` or `IN ('a', 'b')`.
    test: str


class Source(NamedTuple):
    database: str
    # What to put after FROM, in DuckDB's SQL and in the store's own.
    sql: str
    native: str
    columns: list[Column]
    # The columns that the statement uses.
    used: list[Column]
    # Every row that the statement needs passes all the filters of one of these lists.
    filters: list[list[Filter]]
    # The store's SQL for each row's address, if the statement will change the rows.
    address: str = ""
    # The transaction has written nothing to the store, so another connection sees the same rows.
    is_unwritten: bool = False
    # The statement needs only this many of the first rows. An adapter may give more.
    first_rows: int | None = None


class Reading(NamedTuple):
    """A query for a source's rows with every value intact. It has the source's columns."""

    query: str
    # Columns of numbers that no numeric type of DuckDB's holds, and that come as text.
    as_text: tuple[str, ...] = ()
