"""One adapter for each kind of store. Nothing outside this package asks what kind a store is."""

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


@cache
def adapter_for(kind: str) -> Adapter:
    """By a plan's `Store.kind`, or by a `type` in `duckdb_databases()`."""
    kind = kind if kind in _ADAPTERS else "duckdb"
    adapter: Adapter = getattr(import_module(f"{__name__}.{kind}"), _ADAPTERS[kind])()
    return adapter


def adapters() -> list[Adapter]:
    return [adapter_for(kind) for kind in _ADAPTERS]
