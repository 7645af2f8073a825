"""Digest a table's rows, and any number of projections of them, in one scan."""

from collections.abc import Sequence
from typing import NamedTuple

from etlx_exec.state.stamps import digest
from etlx_stores import Column, Link

# DuckDB's `hash` tells all values of these types apart. It does not for most others: it gives the
# same for 0.0 and -0.0, for a month and 30 days, and for the HUGEINTs 0 and -1.
_HASHED_WHOLE = frozenset(
    [f"{sign}{size}" for sign in ("", "U") for size in ("TINYINT", "SMALLINT", "INTEGER", "BIGINT")]
    + ["BOOLEAN", "DATE", "TIME", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE"]
    + [f"DECIMAL({width},{scale})" for width in range(1, 19) for scale in range(width + 1)]
)
# In a longer string, changes to two bytes cancel out in `hash` as often as one time in 256.
_SHORT_STRING = 12


class Projection(NamedTuple):
    """The part of a table that a reader uses."""

    columns: tuple[str, ...]
    ordered: bool

    @property
    def key(self) -> str:
        return digest(tuple(self))[:16]


def can_digest(column: Column) -> bool:
    """A value of these types has a type of its own, which its text does not show."""
    return "UNION(" not in column.type and "VARIANT" not in column.type


def digest_rows(
    link: Link, relation: str, columns: Sequence[Column], projections: Sequence[Projection]
) -> list[str]:
    """Each covers the columns' names and types too. Rows are hashed whole, so swaps show."""
    number = {column.name: at for at, column in enumerate(columns)}
    used = {name for projection in projections for name in projection.columns}
    hashed = [f"{_hashable(each)} AS c{number[each.name]}" for each in columns if each.name in used]
    ordered = any(projection.ordered for projection in projections)
    position = "row_number() OVER ()" if ordered else "0"
    sums = []
    for projection in projections:
        parts = ["position" if projection.ordered else "0"]
        parts += (f"c{number[name]}" for name in projection.columns)
        sums.append(f"sum(hash(hash({', '.join(parts)})))")
    rows = f"SELECT {', '.join([f'{position} AS position', *hashed])} FROM {relation}"
    [(count, *totals)] = link.fetch(f"SELECT count(*), {', '.join(sums)} FROM ({rows})")
    return [
        digest((count, total, [columns[number[name]] for name in projection.columns]))
        for projection, total in zip(projections, totals, strict=True)
    ]


def _hashable(column: Column) -> str:
    name = column.quoted
    if column.type in _HASHED_WHOLE:
        return name
    if column.type in ("FLOAT", "DOUBLE"):
        return f"hash({name}, signbit({name}))"
    text = name if column.type == "VARCHAR" else f"{name}::VARCHAR"
    short = f"strlen({text}) <= {_SHORT_STRING}"
    return f"CASE WHEN {short} THEN hash(encode({text})) ELSE md5_number_lower({text}) END"
