"""Let one transaction drop an index and create another of the same name.

DuckDB 1.5 loads a file's indexes when it first needs them. It aborts the process at COMMIT if
the dropped one was never loaded.
"""

from etlx_exec.statements.catalog import Catalog, Connection
from etlx_exec.statements.tokens import Tokens
from etlx_plan.filling import quote_string
from etlx_stores.link import Table


def load_before_drop(link: Connection, tokens: Tokens) -> None:
    """For a DROP INDEX, load the index. A write to its table does that, even of no rows."""
    if not tokens.follows(0, "DROP", "INDEX"):
        return
    parts, _ = tokens.dotted(4 if tokens.follows(2, "IF", "EXISTS") else 2)
    store, index = Catalog(link).home(parts)
    if not store.values.is_duckdb:
        return
    listing = (
        "SELECT database_name, schema_name, table_name FROM duckdb_indexes()"
        f" WHERE lower(database_name) = lower({quote_string(index.database)})"
        f" AND lower(index_name) = lower({quote_string(index.name)})"
    )
    for table in link.fetch(listing):
        link.fetch(f"DELETE FROM {Table(*table).sql} WHERE false")
