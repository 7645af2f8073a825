"""The weak points of DuckDB's PostgreSQL extension, and what the runtime does about them."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress

import duckdb

from etlx_plan.datasets import Store
from etlx_plan.filling import quote_string

# Tells this process's connections from all others on the server.
APPLICATION_NAME = f"etlx-exec {os.getpid()} {os.urandom(4).hex()}"


def is_used(stores: Iterable[Store]) -> bool:
    return any(store.kind == "postgres" for store in stores)


def is_lost_connection(error: duckdb.Error) -> bool:
    """A connection that breaks during a write is reported as an internal error of DuckDB's.

    DuckDB would then invalidate the instance, and abort the process when the cursor is closed.
    """
    return "Error during PQ" in str(error)


def cancel_queries(connect: Callable[[], duckdb.DuckDBPyConnection], alias: str) -> None:
    """An interrupt does not reach a server that is busy or waits for a lock, so ask the server."""
    cancel = (
        "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE state = 'active' "
        f"AND application_name = {quote_string(APPLICATION_NAME)} AND pid <> pg_backend_pid()"
    )
    with suppress(duckdb.Error), connect() as cursor:
        _ask(cursor, alias, cancel)


def is_view(cursor: duckdb.DuckDBPyConnection, alias: str, schema: str, name: str) -> bool:
    views = (
        f"pg_views WHERE schemaname = {quote_string(schema)} AND viewname = {quote_string(name)}"
    )
    return bool(_ask(cursor, alias, f"SELECT 1 FROM {views}"))


def _ask(cursor: duckdb.DuckDBPyConnection, alias: str, sql: str) -> list[tuple[object, ...]]:
    query = f"FROM postgres_query({quote_string(alias)}, {quote_string(sql)})"
    return cursor.execute(query).fetchall()
