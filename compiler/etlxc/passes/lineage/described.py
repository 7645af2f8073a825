"""Check that the columns which a model describes exist."""

from collections.abc import Collection, Sequence

from etlxc.diagnostics import Problem, codes, did_you_mean
from etlxc.ir.jobs import Job
from etlxc.sql.names import fold_case


def misdescribed(job: Job, tables: Sequence[tuple[Collection[str], bool]]) -> list[Problem]:
    """`tables` are those that it writes: the keys of their columns, and whether there are more."""
    # A table whose columns are not all known may have any.
    if not tables or any(is_open for _, is_open in tables):
        return []
    known = {key for keys, _ in tables for key in keys}
    return [
        Problem(
            codes.UNKNOWN_COLUMN,
            job.place,
            f"`columns` describes `{name}`, which the query does not give",
            did_you_mean(name, known, "remove its description"),
        )
        for name in job.columns
        if fold_case(name) not in known
    ]
