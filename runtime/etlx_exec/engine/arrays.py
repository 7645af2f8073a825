"""After a statement translated from BigQuery SQL, make the NULL arrays that it stored empty."""

from etlx_exec.engine.link import SessionLink
from etlx_exec.engine.session import Session
from etlx_exec.statements.tokens import Tokens
from etlx_plan.filling import quote_identifier
from etlx_plan.statement import Sql
from etlx_stores.arrays import empty_null_arrays

# In a translation, the table's name follows these, and is in quotes.
_OPENINGS = (
    *("INSERT INTO", "UPDATE", "MERGE INTO", "ALTER TABLE"),
    *(
        f"CREATE{a}{b} TABLE{c}"
        for a in ("", " OR REPLACE")
        for b in ("", " TEMP")
        for c in ("", " IF NOT EXISTS")
    ),
)


def empty_stored_arrays(session: Session, statement: Sql) -> None:
    tokens = Tokens(session.attempt.values.fill_lines(statement.sql))
    name = tokens.words.index("") if "" in tokens.words else 0
    if " ".join(tokens.words[:name]) in _OPENINGS:
        table = ".".join(map(quote_identifier, tokens.dotted(name)[0]))
        empty_null_arrays(SessionLink(session), table)
