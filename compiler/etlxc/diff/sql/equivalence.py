"""Ask DuckDB whether two spellings parse alike, as `(x)::INT` and `CAST(x AS INT)` do.

sqlglot cannot decide this, because it ranks some operators otherwise than DuckDB does.
"""

import re
from collections.abc import Sequence
from functools import cache

from etlx_plan.outline import outer_words, query_start
from etlxc.sql.parsing import locked_duckdb

# Where a node was written, and whether a join was written as a comma.
_SPELLING = re.compile(r',"(query_location\w*|is_implicit)":\w+')
_parser = cache(locked_duckdb)


def parse_alike(old: Sequence[str], new: Sequence[str]) -> bool:
    """Each is the spelling of a statement's tokens."""
    if old == new:
        return True
    # Other names or values are not worth starting DuckDB for.
    if _names_and_values(old) != _names_and_values(new):
        return False
    before, after = _parsed(old), _parsed(new)
    return before is not None and before == after


def _names_and_values(words: Sequence[str]) -> list[str]:
    return sorted(word for word in words if word[:1] in "\"'" or word[:1].isdigit())


def _parsed(words: Sequence[str]) -> tuple[list[str], str] | None:
    """DuckDB shows its parse of a query only, so the words around the query stay as they are."""
    start, end, prefix = 0, len(words), ""
    if words[0] in ("UPDATE", "DELETE"):
        clauses = (index for index, word in outer_words(words) if word in ("SET", "WHERE"))
        start = next(clauses, 0) + 1
        prefix = "SELECT " if words[0] == "UPDATE" else "SELECT 1 WHERE "
    elif list(words[:2]) == ["COPY", "("]:
        start, end = 1, next((i for i, word in outer_words(words) if word == "TO"), end)
    elif words[0] in ("CREATE", "INSERT"):
        start = query_start(list(words)) or 0
    query = prefix + " ".join(words[start:end])
    with _parser().cursor() as cursor:
        [(tree,)] = cursor.execute("SELECT json_serialize_sql(?)", [query]).fetchall()
    is_valid = tree.startswith('{"error":false')
    return ([*words[:start], *words[end:]], _SPELLING.sub("", tree)) if is_valid else None
