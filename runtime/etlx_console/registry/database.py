"""One SQLite connection that all threads share, giving typed rows."""

import sqlite3
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from etlx_console.errors import Refused
from etlx_console.registry.schema import migrate

Row = TypeVar("Row")

sqlite3.register_converter("JSON_TEXT", msgspec.json.decode)


class Database:
    def __init__(self, path: Path) -> None:
        self._lock = threading.RLock()
        self._connection = sqlite3.connect(
            path,
            isolation_level=None,
            check_same_thread=False,
            detect_types=sqlite3.PARSE_DECLTYPES,
        )
        self._connection.row_factory = sqlite3.Row
        try:
            migrate(self._connection, path)
            self._connection.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                " PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON"
            )
        except sqlite3.Error as error:
            self.close()
            raise Refused(f"cannot use {path}: {error}") from error
        except Refused:
            self.close()
            raise

    @property
    def changes(self) -> int:
        """A number that grows with every write."""
        with self._lock:
            return self._connection.total_changes

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Other threads wait until it ends. One inside another is part of the outer one."""
        with self._lock:
            if self._connection.in_transaction:
                yield
                return
            self._connection.execute("BEGIN IMMEDIATE")
            with self._connection:
                yield

    def execute(self, sql: str, /, **values: object) -> list[sqlite3.Row]:
        stored = {name: _stored(value) for name, value in values.items()}
        with self._lock:
            return self._connection.execute(sql, stored).fetchall()

    def insert(self, table: str, on_conflict: str = "", /, **values: object) -> Any:
        """Add a row, and return its rowid."""
        columns, marks = ", ".join(values), ", ".join(f":{name}" for name in values)
        sql = f"INSERT INTO {table} ({columns}) VALUES ({marks}) {on_conflict} RETURNING rowid"
        return self.value(sql, **values)

    def update(self, table: str, key: Mapping[str, object], /, **values: object) -> None:
        assignments = ", ".join(f"{name} = :{name}" for name in values)
        where = " AND ".join(f"{name} = :{name}" for name in key)
        self.execute(f"UPDATE {table} SET {assignments} WHERE {where}", **key, **values)

    def value(self, sql: str, /, **values: object) -> Any:
        """The first cell, or None."""
        rows = self.execute(sql, **values)
        return rows[0][0] if rows else None

    def all(self, row_type: type[Row], sql: str, /, **values: object) -> list[Row]:
        rows = self.execute(sql, **values)
        return [msgspec.convert(dict(row), row_type, strict=False) for row in rows]

    def first(self, row_type: type[Row], sql: str, /, **values: object) -> Row | None:
        return next(iter(self.all(row_type, sql, **values)), None)

    def close(self) -> None:
        with self._lock:
            self._connection.close()


def _stored(value: object) -> object:
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat(timespec="microseconds")
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, msgspec.Struct | tuple | dict):
        return msgspec.json.encode(value).decode()
    if isinstance(value, int) and value.bit_length() > 63:
        return None  # an author's `rows_sql` can give a count that SQLite cannot hold
    return value
