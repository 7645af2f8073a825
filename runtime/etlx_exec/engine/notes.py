"""Keeps what adapters have read of the attached stores' catalogs, while it still holds."""

import re
from typing import Any

_WORD = re.compile(r"\w+")


class Notes:
    def __init__(self) -> None:
        self._by_database: dict[str, dict[str, Any]] = {}
        # Every word of the hand-written SQL that has run.
        self._words: set[str] = set()

    def about(self, database: str, name: str) -> dict[str, Any]:
        """The database's notes; new ones, if some SQL may have changed the table of this name."""
        if name and self._words.issuperset(_WORD.findall(name.lower())):
            return {}
        return self._by_database.setdefault(database, {})

    def notice(self, sql: str) -> None:
        self._words.update(_WORD.findall(sql.lower()))

    def forget(self, database: str) -> None:
        self._by_database.pop(database, None)
