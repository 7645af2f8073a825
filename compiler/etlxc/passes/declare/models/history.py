"""Declare a snapshot, which keeps every version of the rows of its query."""

from dataclasses import replace

from etlx_plan.operations import VALID_FROM, VALID_TO, History
from etlxc.diagnostics import Problem, codes
from etlxc.ir.jobs import Script
from etlxc.passes.declare.keys import Keys
from etlxc.passes.declare.models import statements
from etlxc.passes.declare.models.assertions import column_names

DESCRIPTIONS = {
    VALID_FROM: "When this version began, in UTC",
    VALID_TO: "When this version ended, in UTC; NULL while it is current",
}


def read_history(keys: Keys) -> History:
    if keys.entry("unique_key") is None:
        raise keys.missing("unique_key")
    if not keys.flag("protected", default=True):
        label = "a snapshot's history cannot be rebuilt, so it is always protected"
        raise Problem(codes.BAD_MODEL, keys.required("protected"), label, "remove `protected`")
    _columns(keys, "unique_key")
    updated_at = _columns(keys, "updated_at")
    if len(updated_at) > 1 and (entry := keys.entry("updated_at")):
        raise entry.wrong("one column")
    return History(_columns(keys, "track"), "".join(updated_at), keys.flag("allow_empty"))


def with_validity(query: Script, history: History) -> Script:
    """The query with a snapshot's two columns. The run fills a `valid_from` that is NULL."""
    start = "NULL::TIMESTAMP"
    if history.updated_at:
        start = statements.in_utc(statements.key_expression(history.updated_at))
    head = f"SELECT *, {start} AS {VALID_FROM}, NULL::TIMESTAMP AS {VALID_TO} FROM (\n"
    return replace(query, wrap=(head, "\n)"))


def _columns(keys: Keys, name: str) -> tuple[str, ...]:
    """Stores compare these themselves, so they cannot be expressions in DuckDB's SQL."""
    entry = keys.entry(name)
    names = column_names(entry.entries()) if entry else ()
    if entry and not names:
        raise entry.wrong("the names of columns")
    if entry and any(statements.key_expression(each) == each for each in names):
        advice = "select the expression as a column, and name that"
        raise entry.wrong("bare names of columns in a snapshot", advice)
    return names
