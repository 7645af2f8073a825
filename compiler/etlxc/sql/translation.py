"""DuckDB SQL that was translated from another dialect, and still points at the author's text."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from etlxc.diagnostics import Span
from etlxc.sql.text import SqlText

# A noncharacter, then the start and end of a name in the author's text.
_MARK = re.compile("\ufdd2([0-9]{8})([0-9]{8})")


def position_mark(start: int, end: int) -> str:
    """Goes before the translation of the name that the author wrote from `start` to `end`."""
    return f"\ufdd2{start:08}{end:08}"


def without_marks(marked: str) -> str:
    return _MARK.sub("", marked)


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
    ) -> None:
        self.text = without_marks(marked)
        self.written = written
        # The constructs that have no translation. With any, `text` serves lineage and cannot run.
        self.untranslated = untranslated
        # By lower-case name, which for a function ends in `()`.
        self.declares = declares or {}
        # It stands for all of the author's statement, and is not a check that runs before it.
        self.is_main = is_main
        self.marked = marked

    @property
    def origin(self) -> str:
        return self.written.pieces[0].source.origin

    def span(self, start: int, end: int) -> Span:
        """The author's first name at or after `start`."""
        removed = 0
        for mark in _MARK.finditer(self.marked) if start else ():
            if mark.start() - removed >= start:
                return self.written.span(int(mark[1]), int(mark[2]))
            removed += len(mark[0])
        return self.locate()

    def locate(self) -> Span:
        return self.written.locate()


def translations_in(sql: SqlText) -> tuple[Translation, ...]:
    return tuple({p.source: None for p in sql.pieces if isinstance(p.source, Translation)})
