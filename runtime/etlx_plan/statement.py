"""The operation that all others are built from: one SQL statement."""

from etlx_plan.record import Record
from etlx_plan.text import Lines


class BaseOperation(Record, frozen=True, tag_field="op"):
    pass


class Sql(BaseOperation, frozen=True, tag="sql"):
    """One statement, in the author's own spelling unless it is a translation."""

    sql: Lines
    # `file > heading > block`; empty for SQL that the compiler wrote.
    origin: str = ""
    # For each line, the QueryDoc field that gave it (`Doc.field`), or "".
    fields: tuple[str, ...] = ()
    # Its first cell adds to the step's row count. It leaves nothing behind on the connection.
    counted: bool = False
    # Outside a transaction: it changes nothing that outlasts the step.
    transient: bool = False
    # It is a USE of this database, in lower case, and nothing more.
    uses: str = ""
    # Why the compiler could not tell what it reads and writes.
    unanalysed: str = ""
    # For a translation from another dialect, the lines that the author wrote.
    written: tuple[str, ...] = ()
    # The constructs in those that have no translation.
    untranslated: tuple[str, ...] = ()
    # For the query of a check or a report: the stored datasets that it reads. None in format 1.
    reads: tuple[str, ...] | None = None
    # It only fails where BigQuery would refuse the translation that follows it.
    is_guard: bool = False
    # The table that a translation writes. Its NULL arrays are then made empty, as in BigQuery.
    empty_arrays: Lines = ()
