"""Send a write's rows through a TEMP table.

Through DuckDB, a statement that reads the SQLite table that it writes hangs, or leaves the table
empty with no error. The compiler stages what it sees; the runtime, generated SQL.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from etlx_plan.outline import outer_words, query_start
from etlx_plan.statement import Sql

_NAME = "etlx_staged"
DROP_STAGED = Sql((f"DROP TABLE temp.{_NAME}",), transient=True)
_AFTER_QUERY = (("ON", "CONFLICT"), ("WITH", "NO"), ("WITH", "DATA"))

# The start and end of some text, and what replaces it.
Splice = tuple[int, int, str]


class Staging(NamedTuple):
    """Two ways to edit the statement, in order. `DROP_STAGED` follows them."""

    fill: list[Splice]
    move: list[Splice]


def staging(words: list[str], offsets: Sequence[int], length: int) -> Staging | None:
    """For a `CREATE TABLE ... AS` or an INSERT of a query. `offsets` are where its words start."""
    outer = list(outer_words(words))
    verb = next((i for i, word in outer if word in ("CREATE", "INSERT", "MERGE")), None)
    start = query_start(words)
    if verb is None or start is None or not (words[verb] == "INSERT" or "TABLE" in words[:4]):
        return None
    endings = (
        offsets[index]
        for (index, word), (_, following) in pairwise(outer)
        if index > start and (word == "RETURNING" or (word, following) in _AFTER_QUERY)
    )
    head, query, end = offsets[verb] if verb else 0, offsets[start], next(endings, length)
    # An INSERT may stand behind a WITH that its query needs.
    opening, closing = ("SELECT * FROM (\n", "\n)") if verb else ("", "")
    create = f"CREATE OR REPLACE TEMP TABLE {_NAME} AS\n"
    return Staging(
        [(0, 0, create), (head, query, opening), (end, length, closing)],
        [(0, head, ""), (query, end, f"SELECT * FROM temp.{_NAME} ")],
    )
