"""Stage a write to SQLite that may read its own target.

Through DuckDB such a statement hangs, or leaves the table empty with no error.
"""

from collections.abc import Set

from etlx_plan.statement import Sql
from etlxc.analyse.effects import Effects
from etlxc.sql.shapes import query_start
from etlxc.sql.text import Edit, SqlText
from etlxc.sql.tokens import tokenize, top_level, word

_STAGED = "temp.etlx_staged"
DROP_STAGED = Sql((f"DROP TABLE {_STAGED}",), transient=True)


def needs_staging(effects: Effects, tables: Set[str], local_views: Set[str]) -> bool:
    """Anything in the same file that we did not create as a table may be a view of the target."""
    match effects.writes:
        case [write] if write.may_be_sqlite and write.kind == "table":
            target = write.relation
            return bool(effects.unanalysed) or any(
                read.relation.id in (target.id, *local_views)
                or (read.relation.store == target.store and read.relation.id not in tables)
                for read in effects.reads
            )
    return False


def staged(sql: SqlText) -> tuple[SqlText, SqlText] | None:
    """Split a `CREATE ... AS` or an INSERT: one statement stages its rows, one moves them."""
    tokens = tokenize(sql)
    verbs = (i for i in top_level(tokens) if word(tokens, i) in ("CREATE", "INSERT", "MERGE"))
    verb, start = next(verbs, None), query_start(tokens)
    if verb is None or start is None or word(tokens, verb) == "MERGE":
        return None
    endings = (
        i
        for i in top_level(tokens)
        if i > start and _ends_query(word(tokens, i), word(tokens, i + 1))
    )
    end = tokens[ending].start if (ending := next(endings, 0)) else len(sql.text)
    head, query = tokens[verb].start if verb else 0, tokens[start].start
    # An INSERT may stand behind a WITH that its query needs.
    opening, closing = ("SELECT * FROM (\n", "\n)") if verb else ("", "")
    create = Edit(0, 0, f"CREATE OR REPLACE TEMP TABLE {_STAGED.removeprefix('temp.')} AS\n")
    fill = sql.edit([create, Edit(head, query, opening), Edit(end, len(sql.text), closing)])
    move = sql.edit([Edit(0, head, ""), Edit(query, end, f"SELECT * FROM {_STAGED} ")])
    return fill, move.strip()


def _ends_query(first: str, second: str) -> bool:
    pairs = (("ON", "CONFLICT"), ("WITH", "NO"), ("WITH", "DATA"))
    return first == "RETURNING" or (first, second) in pairs
