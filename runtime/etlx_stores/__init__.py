"""One adapter for each kind of store. Nothing outside this package asks what kind a store is."""

import re
from functools import cache
from importlib import import_module

from etlx_stores.adapter import Adapter
from etlx_stores.link import Column, Link, Refused, Table

__all__ = ["Adapter", "Column", "Link", "Refused", "Table", "adapter_for", "adapters"]

# Each is a package here, with a class of this name. It is imported when it is first asked for.
_ADAPTERS = {
    "duckdb": "DuckDB",
    "sqlite": "SQLite",
    "postgres": "Postgres",
    "mysql": "MySQL",
    "ducklake": "DuckLake",
}

# Table functions that read a store that need not be attached, and the kind of that store.
SCAN_FUNCTIONS = {
    "sqlite_scan": "sqlite",
    "postgres_scan": "postgres",
    "postgres_scan_pushdown": "postgres",
}
# Table functions that give a server's own query to it, and then take its numbers as a scan does.
PASS_THROUGH = {"postgres_query": "postgres", "mysql_query": "mysql", "sqlite_query": "sqlite"}
# Table functions that give an attached store a query in its own SQL.
QUERY_FUNCTIONS = tuple(PASS_THROUGH)
# A read-only ATTACH stops what these do to a store, but not what they do to files.
WRITING_FUNCTIONS = re.compile(
    r"\w+_execute|(force_)?checkpoint|enable_(logging|profiling)"
    r"|ducklake_(add|cleanup|delete|expire|flush|merge|rewrite|set)_\w+"
)


@cache
def adapter_for(kind: str) -> Adapter:
    """By a plan's `Store.kind`, or by a `type` in `duckdb_databases()`."""
    kind = kind if kind in _ADAPTERS else "duckdb"
    adapter: Adapter = getattr(import_module(f"{__name__}.{kind}"), _ADAPTERS[kind])()
    return adapter


def adapters() -> list[Adapter]:
    return [adapter_for(kind) for kind in _ADAPTERS]


def calls_scan_function(sql: str) -> bool:
    """A quick test, which a name or a string may pass too."""
    lowered = sql.lower()
    return "_scan" in lowered and any(name in lowered for name in SCAN_FUNCTIONS)
