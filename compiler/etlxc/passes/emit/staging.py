"""Which writes to SQLite may read their own target, and so must be staged."""

from collections.abc import Set

from etlx_plan.staging import staging
from etlxc.ir.effects import Effects
from etlxc.sql.text import Edit, SqlText
from etlxc.sql.tokens import tokenize, words_of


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


def staged(sql: SqlText) -> list[SqlText]:
    """The statement that stages the rows and the one that moves them; none if it has no query."""
    tokens = tokenize(sql)
    splices = staging(words_of(tokens), [token.start for token in tokens], len(sql.text))
    return [sql.edit([Edit(*edit) for edit in edits]).strip() for edits in splices or ()]
