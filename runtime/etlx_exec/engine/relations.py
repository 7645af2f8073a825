"""Ask whether a table or a view exists."""

from etlx_exec.engine.link import linked
from etlx_exec.engine.session import Session
from etlx_plan.filling import quote_string
from etlx_plan.operations import IfExists, Operations
from etlx_stores import Table, adapter_for


def branch(session: Session, choice: IfExists) -> Operations:
    """The operations to run."""
    if choice.refreshable and session.attempt.request.run.full_refresh:
        return choice.otherwise
    parts = (choice.database, choice.schema, choice.name)
    database, schema, name = map(session.attempt.values.fill, parts)
    with linked(session) as link:
        named = quote_string(database) if database else "current_database()"
        [(database, current, kind)] = link.fetch(
            "SELECT database_name, current_schema(), type FROM duckdb_databases()"
            f" WHERE lower(database_name) = lower({named})"
        )
        store = adapter_for(kind)
        table, found = store.find(link, Table(database, schema or current, name))
        exists = found == choice.relation and (not choice.with_rows or store.has_rows(link, table))
    return choice.then if exists else choice.otherwise
