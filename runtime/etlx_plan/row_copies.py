"""How plans of format 1 wrap the two statements of a `db_2_db`. The compiler writes these no more.

Only `statement` is run. The other fields stay because journals hold fingerprints of them.
"""

from etlx_plan.record import Record
from etlx_plan.statement import BaseOperation, Sql
from etlx_plan.text import Lines, Text


class TableName(Record, frozen=True):
    name: Text
    schema: Text = ""
    database: Text = ""


class ReadExactly(BaseOperation, frozen=True, tag="read_exactly"):
    statement: Sql
    tables: tuple[TableName, ...]
    through_views: Lines = ()


class InsertExactly(BaseOperation, frozen=True, tag="insert_exactly"):
    statement: Sql
    rows: str
    table: TableName
    by_name: bool = False
    columns: tuple[Text, ...] = ()
    upserts: bool = False
