"""Decide whether statements can share a transaction."""

from collections.abc import Iterable

from etlxc.ir.effects import Effects


def is_atomic(statements: Iterable[Effects]) -> bool:
    databases: set[str] = set()
    for effects in statements:
        if effects.category in ("control", "detach"):
            return False
        databases.update(effects.databases)
    return len(databases) <= 1
