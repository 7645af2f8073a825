"""The small set of operations that every kind of section is lowered to."""

from typing import Literal

from etlx_plan.assertions import Subject
from etlx_plan.delivery import Delivery
from etlx_plan.record import Record
from etlx_plan.row_copies import InsertExactly, ReadExactly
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
    # Only an assertion can warn.
    otherwise: Literal["fail", "skip", "warn"]
    message: Text = ""
    # Tables that this step creates: while one is missing, the query counts as having no rows.
    may_be_missing: tuple[Text, ...] = ()
    # It is an assertion: its rows are the bad ones, and are shown and kept if it fails.
    show_rows: bool = False
    # An assertion passes with up to this many bad rows.
    threshold: int = 0
    # If the query is only FROM and then WHERE: the index of the line at which WHERE begins.
    where_line: int = 0
    subject: Subject | None = None
    # If the query is FROM, and then one line that finds the repeats in a column: that column.
    key: str = ""


class Assert(BaseOperation, frozen=True, tag="assert"):
    """Run all the assertions, and then fail or warn if any was not met."""

    assertions: tuple[Guard, ...]


class Rule(BaseOperation, frozen=True, tag="rule"):
    """Count violations; if there are any, run the fix and count again."""

    query: Sql
    # Empty means `total`, or the only column.
    column: str = ""
    threshold: float = 0.0
    severity: Literal["error", "warn"] = "error"
    fix: "tuple[Operation, ...]" = ()
    # What the query gives: an aggregate, whose NULL is 0; another number; or the bad rows.
    answer: Literal["aggregate", "value", "rows"] = "aggregate"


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
    # A table with no rows counts as missing.
    with_rows: bool = False


class ByExtension(BaseOperation, frozen=True, tag="by_extension"):
    """Choose by how a file's name ends. Keys are lower case, with no leading dot."""

    file: Text
    cases: "dict[str, tuple[Operation, ...]]"
    otherwise: "tuple[Operation, ...]" = ()


class WriteLog(BaseOperation, frozen=True, tag="write_log"):
    """Write the run's records so far, less those that this node has saved, as a JSON array."""

    path: Text


# `ignore_new` leaves out a new column, and fails on a lost one. `synchronize` adds and drops.
SchemaChange = Literal["fail", "extend", "ignore", "ignore_new", "synchronize"]
# What holds the rows of a model's query, until they are in its table.
NEW_ROWS_NAME = "etlx_new"
NEW_ROWS = f"temp.{NEW_ROWS_NAME}"
# The entries of `Write.remade` that have no name. `UNNAMED` is any other index or constraint.
PRIMARY_KEY, UNNAMED, FORCED_SECURITY = "PRIMARY KEY", "UNNAMED", "FORCE ROW LEVEL SECURITY"
# The last two columns of a snapshot's query.
VALID_FROM, VALID_TO = "valid_from", "valid_to"


class Form(Record, frozen=True, kw_only=True):
    """A model's SQL, for a whole build or for an incremental one."""

    before: "tuple[Operation, ...]" = ()
    # Its first line is the compiler's `CREATE ... AS`, and the rest is the author's query.
    query: Sql
    after: "tuple[Operation, ...]" = ()
    # `before` or `after` may change the store's tables in more than their rows.
    has_ddl: bool = False


class Key(Record, frozen=True):
    """A column or an expression, in DuckDB's SQL, and the columns that it reads."""

    sql: str
    columns: tuple[str, ...] = ()


class StoredView(Record, frozen=True):
    """A view's query, for a store that runs it itself."""

    sql: Lines
    # How much of its result must be shown to equal DuckDB's.
    compare: Literal["rows", "count", "nothing"] = "rows"


class History(Record, frozen=True):
    """Makes a model a snapshot: a new row closes the version that has its key, if they differ."""

    # The columns that are compared. Without any, `updated_at` is, or else all are.
    track: tuple[str, ...] = ()
    # The column from which the query takes `valid_from`. Without one, the run's start is used.
    updated_at: str = ""
    # A query with no rows closes every version, and does not fail.
    allow_empty: bool = False


class Window(Record, frozen=True):
    """The stored rows that meet a condition, all of which the new rows replace."""

    # Finds the new rows outside the window. Its first two lines and its last are the compiler's.
    check: Guard
    # The names that the condition uses.
    columns: tuple[str, ...]
    # A whole build runs the same query, so its rows must be in the window too.
    bounds_full: bool = False

    @property
    def condition(self) -> Lines:
        return self.check.query.sql[2:-1]


class Write(BaseOperation, frozen=True, tag="write", kw_only=True):
    """Build a managed model, all or nothing. The store's adapter decides how."""

    relation: Literal["table", "view"]
    database: Text
    # Empty means the connection's.
    schema: Text = ""
    name: Text
    # Replaces all rows.
    full: Form
    # Used in its place if the table has rows, unless this is a full refresh.
    incremental: Form | None = None
    # New rows replace those with the same key, and those of the same partition.
    unique_key: tuple[Key, ...] = ()
    partition_by: tuple[Key, ...] = ()
    # If set, these statements delete the rows that `NEW_ROWS` replaces, in place of that rule.
    replacing: "Operations" = ()
    on_schema_change: SchemaChange = "fail"
    # Neither a full refresh nor a view replaces the table's rows.
    protected: bool = False
    # What the model's own SQL attaches to the table, which a whole build therefore drops first.
    # An entry is INDEX, CONSTRAINT, POLICY, TRIGGER or COLUMN, a space and a name.
    remade: tuple[str, ...] = ()
    view: StoredView | None = None
    # These must hold before anyone sees the result: the first of the query's rows, and the others
    # of the whole table. The first line of each query is `FROM` and the model's name.
    key_check: Guard | None = None
    checks: tuple[Guard, ...] = ()
    history: History | None = None
    window: Window | None = None
    # As in BigQuery, a NULL array is stored as an empty one.
    empty_arrays: bool = False
    # The structs of new rows must have the stored fields in order. BigQuery goes by position.
    same_fields: bool = False


Operation = (
    Sql
    | LoadExtension
    | Attach
    | Detach
    | Generate
    | RunGenerated
    | Guard
    | Assert
    | Rule
    | IfExists
    | ByExtension
    | WriteLog
    | Write
    | Delivery
    | ReadExactly
    | InsertExactly
)
Operations = tuple[Operation, ...]
