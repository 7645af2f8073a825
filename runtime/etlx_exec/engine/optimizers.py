"""The optimizers of DuckDB that give wrong rows, and so are switched off."""

import duckdb

# DuckDB 1 applies a join's filter to a subquery before that subquery's LIMIT or OFFSET. A view may
# hide those, so no statement is known to be safe. Without that filter, the join that
# `late_materialization` adds to a LIMIT would read the whole table.
_UNSOUND = (
    ("join_filter_pushdown", "late_materialization") if duckdb.__version__.startswith("1.") else ()
)


def disabling(*others: str) -> str:
    """The statement that switches off those optimizers, and these too."""
    return f"SET disabled_optimizers = '{','.join((*_UNSOUND, *others))}'"
