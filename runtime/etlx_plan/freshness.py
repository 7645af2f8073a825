"""What the compiler knows about a node, which `--stale` needs to prove that it may be skipped."""

from etlx_plan.record import Record
from etlx_plan.text import Text


class Address(Record, frozen=True):
    """Where a run finds a dataset: a table's schema and name, or a file's path as `name`."""

    dataset: str
    name: Text
    schema: Text = ""


class Freshness(Record, frozen=True, kw_only=True):
    # Why it must always run. Empty if it is deterministic and safe to repeat.
    always: str = ""
    # The datasets whose content matters to its result, with those that it reads through views.
    inputs: tuple[Address, ...] = ()
    outputs: tuple[Address, ...] = ()
    # Each output is a table that one query builds, with no constraint or collation of its own.
    plain: bool = False
    # It may change more in a store than `outputs`.
    writes_more: bool = False
    # The stored macros, sequences and types that it creates or drops.
    defines: tuple[str, ...] = ()
    # It may use columns that its SQL does not name, as `SELECT *` does.
    whole_rows: bool = False
    # The order of its inputs' rows matters to it, or to a node after it.
    ordered: bool = False
    # The stored macros that it calls, and the nodes that create those and the views that it reads.
    macros: tuple[str, ...] = ()
    definers: tuple[str, ...] = ()
