"""DuckDB SQL that was translated from another dialect, and still points at the author's text.

Much of a translation is *guards*: text that checks or corrects a value, and names no column or
table that the rest does not name. Guards run, but the compiler does not parse them. It reads
`CASE WHEN n < 0 THEN error('negative') ELSE n END` as `n`, with spaces for the rest.

While a translation is built, Unicode noncharacters mark its guards and the places of its names.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from etlxc.diagnostics import Span
from etlxc.sql.text import SqlText

# Stands at both ends of a guard.
GUARD = "\ufdd4"
# Stands before the name of a table.
TABLE = "\ufdd5"
# A guard that wraps a whole query stands between these in the plan, so that a diff can skip it.
WRAPPER = "/* guard */", "/* end */"
_WRAPPER = re.compile(".*?".join(map(re.escape, WRAPPER)), re.DOTALL)
# Stands at both ends of a position mark.
_MARK = "\ufdd2"
_POSITION = re.compile(f"{_MARK}([0-9]+),([0-9]+){_MARK}")


def position_mark(start: int, end: int) -> str:
    """Goes before the translation of the name that the author wrote from `start` to `end`."""
    return f"{_MARK}{start},{end}{_MARK}"


def without_marks(marked: str) -> str:
    return _without_positions(_with_positions_only(marked))


def _without_positions(marked: str) -> str:
    return "".join(marked.split(_MARK)[::2])


def _with_positions_only(marked: str) -> str:
    return marked.replace(GUARD, "").replace(TABLE, "")


class Declared(NamedTuple):
    """A script's variable or temporary function. A type that is not stated is empty."""

    type: str
    parameters: tuple[str, ...] = ()
    # The function may run a subquery.
    has_query: bool = False


class Translation:
    """The source of a piece of `SqlText`: a statement, or an expression in the compiler's SQL."""

    def __init__(
        self,
        marked: str,
        written: SqlText,
        *,
        untranslated: tuple[str, ...] = (),
        declares: Mapping[str, Declared] | None = None,
        is_main: bool = False,
        is_guard: bool = False,
    ) -> None:
        parts = _without_positions(marked).replace(TABLE, "").split(GUARD)
        self.text = "".join(parts)
        parts[1::2] = [" " * len(guard) for guard in parts[1::2]]
        self.unguarded = "".join(parts)
        self.written = written
        # The constructs that have no translation. With any, `text` serves lineage and cannot run.
        self.untranslated = untranslated
        # By lower-case name, which for a function ends in `()`.
        self.declares = declares or {}
        # It stands for all of the author's statement.
        self.is_main = is_main
        # It is a statement that runs before that one, and fails where BigQuery would.
        self.is_guard = is_guard
        self.marked = marked

    @property
    def origin(self) -> str:
        return self.written.pieces[0].source.origin

    def span(self, start: int, end: int) -> Span:
        found = self.written_bounds(start)
        return self.written.span(*found) if found else self.locate()

    def written_bounds(self, start: int) -> tuple[int, int] | None:
        """In `written`: the author's first name at or after `start`."""
        removed = 0
        for mark in _POSITION.finditer(_with_positions_only(self.marked)) if start else ():
            if mark.start() - removed >= start:
                return int(mark[1]), int(mark[2])
            removed += len(mark[0])
        return None

    def locate(self) -> Span:
        return self.written.locate()


def translations_in(sql: SqlText) -> tuple[Translation, ...]:
    return tuple({p.source: None for p in sql.pieces if isinstance(p.source, Translation)})


def without_guards(sql: SqlText) -> SqlText:
    """The text to parse. Each name keeps its offset."""
    if not translations_in(sql):
        return sql
    pieces = [
        replace(p, text=p.source.unguarded[p.offset : p.offset + len(p.text)])
        if isinstance(p.source, Translation) and p.stands_for is None
        else p
        for p in sql.pieces
    ]
    return SqlText(pieces)


def without_wrappers(sql: str) -> str:
    """Of a translation in a plan. Its wrappers follow from the rest, and hide a query's shape."""
    return _WRAPPER.sub(" ", sql)
