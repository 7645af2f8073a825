"""Compare two traces of a statement, for the changes that no name and no output shows."""

from collections.abc import Iterator

from etlxc.dataflow.context import Context
from etlxc.lsp.worker.rename.change import refusal
from etlxc.lsp.worker.tracing import Trace, Traced, origins

MATCHED_OTHERWISE = "the columns that are matched by name would change"


def check_same_shape(before: Traced, after: Traced, traces: tuple[Trace, Trace], new: str) -> None:
    if not (before.context and after.context):
        return
    if _failures(after.context) > _failures(before.context):
        raise refusal(f"`{new}` would be ambiguous or missing", after.sql)
    if [*_matches(before.context)] != [*_matches(after.context)]:
        raise refusal(MATCHED_OTHERWISE, after.sql)
    if _row_names(before, traces[0]) != _row_names(after, traces[1]):
        raise refusal("this takes a whole row, with its columns' names", after.sql)
    for was, now in zip(before.context.selects, after.context.selects, strict=False):
        # A column that nothing reads does no harm, unless it tells rows apart.
        gained = len(now.frame.columns) - len(was.frame.columns)
        if gained < 0 or (gained and now.node.args.get("distinct")):
            raise refusal("the query would give other columns", after.sql)


def _failures(context: Context) -> int:
    return sum(risk.outcome == "fails" for risk in context.risks)


def _matches(context: Context) -> Iterator[list[int] | list[str]]:
    """Which columns each UNION BY NAME puts together. An open branch may have any name."""
    for branches in context.unions_by_name:
        keys = [key for branch in branches for key in branch.columns]
        yield keys if any(branch.rest for branch in branches) else [*map(keys.index, keys)]


def _row_names(traced: Traced, trace: Trace) -> set[str]:
    return {trace.name_of(source) for value in traced.whole_rows for source in origins(value)}
