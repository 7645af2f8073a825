"""Word the edit of a translated statement in the author's SQL.

The translations decide what changed, since they are what runs.
"""

from etlx_plan.record import Record
from etlx_plan.statement import Sql
from etlxc.diff.result import Cause
from etlxc.diff.sql.edits import Edit, compare_statements
from etlxc.diff.sql.phrases import replaced
from etlxc.diff.sql.statement import Statement


def as_written(record: Record) -> Statement | None:
    """The author's statement, if the record is a translation."""
    if not (isinstance(record, Sql) and record.written):
        return None
    from etlxc.passes.resolve.bigquery import parsing

    return Statement(record.written, parsing.tokens_of, parsing.parse)


def reword(edit: Edit, old: Statement, new: Statement, *, is_translated: bool) -> None:
    """`old` and `new` are as written. What is not translated may change anything, unseen."""
    if old.whole.text == new.whole.text:
        return
    written = compare_statements(old, new)
    worded = {(each.change, each.key): each.cause for each in written.columns}
    # The key of a column with no name is its SQL, which differs in a translation.
    keys = [(each.change, each.key) for each in edit.columns]
    if [change for change, _ in keys] == [change for change, _ in worded]:
        keys = [*worded] if {*keys} != {*worded} else keys
    for position, (each, key) in enumerate(zip(edit.columns, keys, strict=True)):
        if cause := worded.pop(key, None):
            edit.columns[position] = each._replace(cause=Cause(each.cause.class_, cause.text))
    if not is_translated:
        edit.rows = edit.may_reshape = True
    if edit.causes or not is_translated:
        causes = [*written.causes, *(Cause("data", cause.text) for cause in worded.values())]
        whole = Cause("data", replaced("the SQL", old.whole.text, new.whole.text))
        edit.causes = causes or [whole]
