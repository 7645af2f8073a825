"""Ask whether a table or a view exists."""

import duckdb

from etlx_exec.engine import postgres
from etlx_exec.engine.session import Session
from etlx_plan.filling import quote_identifier, quote_string
from etlx_plan.operations import IfExists, Operations
from etlx_plan.statement import Sql

_ASKING = Sql(sql=("-- does the table exist?",))


def branch(session: Session, choice: IfExists, *, may_fail: bool = False) -> Operations:
    """The operations to run. `may_fail` says that no transaction is open for an error to abort."""
    if choice.refreshable and session.attempt.request.run.full_refresh:
        return choice.otherwise
    parts = [session.attempt.values.fill(p) for p in (choice.database, choice.schema, choice.name)]
    with session.reporting(_ASKING):
        session.instance.detach_idle()
        found = _by_binding(session, parts) if may_fail else None
        exists = (
            _is_listed(session, choice.relation, parts)
            if found is None
            else found == choice.relation
        )
    return choice.then if exists else choice.otherwise


def _is_listed(session: Session, kind: str, parts: list[str]) -> bool:
    # DuckDB lists PostgreSQL's views as tables.
    servers = [store.alias for store in session.attached.values() if store.kind == "postgres"]
    for database, schema, name in _listed(session, "table", parts) if servers else ():
        if database.lower() in servers:
            return postgres.is_view(session.cursor, database, schema, name) == (kind == "view")
    return bool(_listed(session, kind, parts))


def _listed(session: Session, kind: str, parts: list[str]) -> list[tuple[str, str, str]]:
    database, schema, name = (quote_string(part) if part else "" for part in parts)
    return session.cursor.execute(
        f"SELECT database_name, schema_name, {kind}_name FROM duckdb_{kind}s()"
        f" WHERE lower({kind}_name) = lower({name})"
        f" AND lower(schema_name) = lower({schema or 'current_schema()'})"
        f" AND lower(database_name) = lower({database or 'current_database()'})"
    ).fetchall()


def _by_binding(session: Session, parts: list[str]) -> str | None:
    """`table`, `view` or `missing`, if binding tells. Listing takes longer with every table."""
    if any(store.kind != "duckdb" for store in session.attached.values()):
        return None
    name = ".".join(quote_identifier(part) for part in parts if part)
    try:
        session.cursor.execute(f"EXPLAIN INSERT INTO {name} DEFAULT VALUES").fetchall()
    except (duckdb.CatalogException, duckdb.BinderException, duckdb.InvalidInputException) as error:
        if str(error).startswith(f"Catalog Error: {parts[-1]} is not an table"):
            return "view"
        return "missing" if str(error).startswith("Catalog Error: Table with name") else None
    return "table"
