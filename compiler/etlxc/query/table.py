"""Draw a page of rows as a table that fits a terminal."""

import re
import unicodedata
from typing import TYPE_CHECKING

from etlx_plan.wording import counted, is_number_type

if TYPE_CHECKING:
    from etlxc.query.rows import Page

# Control characters, line separators, and the marks that change the direction of text.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_USUAL_ESCAPES = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}
_GAP = "  "
_NARROWEST = 12


def printable(text: str, *, keep: str = "") -> str:
    r"""The text with escapes in place of what a terminal would obey, as JSON spells them.

    >>> print(printable("a\x1b[2J\nb"))
    a\u001b[2J\nb
    """

    def escape(match: re.Match[str]) -> str:
        found = match[0]
        return found if found in keep else _USUAL_ESCAPES.get(found) or f"\\u{ord(found):04x}"

    return _UNSAFE.sub(escape, text)


def as_table(page: "Page", width: int) -> str:
    """Long text is cut short with `…`. A number is never cut: its column is left out instead."""
    columns = [
        [printable(column.name), printable(column.type.lower())]
        + ["NULL" if (cell := row[index]) is None else printable(cell) for row in page.rows]
        for index, column in enumerate(page.columns)
    ]
    is_number = [is_number_type(column.type) for column in page.columns]
    wanted = [max(map(_width, cells)) for cells in columns]
    least = [w if n else min(w, _NARROWEST) for w, n in zip(wanted, is_number, strict=True)]
    widths = _fit(wanted, least, width)
    drawn = [
        [_pad(cell, size, right=right) for cell in (*cells[:2], "-" * size, *cells[2:])]
        for cells, size, right in zip(columns, widths, is_number, strict=False)
    ]
    lines = [_GAP.join(cells).rstrip() for cells in zip(*drawn, strict=True)]
    return "\n".join([*lines, *_footer(page, len(widths))]) + "\n"


def _fit(wanted: list[int], least: list[int], width: int) -> list[int]:
    """The widths of as many leading columns as fit. The widest give way first."""
    count = len(wanted)
    while count > 1 and sum(least[:count]) + len(_GAP) * (count - 1) > width:
        count -= 1
    room = width - len(_GAP) * (count - 1)
    for cap in range(min(max(wanted), width), 0, -1):
        widths = [max(min(wanted[index], cap), least[index]) for index in range(count)]
        if sum(widths) <= room:
            return widths
    return least[:count]


def _footer(page: "Page", shown: int) -> list[str]:
    rows = "not counted" if page.total is None else counted(page.total, "row")
    if len(page.rows) != page.total:
        first = f" from row {page.offset + 1:,}" if page.offset and page.rows else ""
        rows += f", {len(page.rows):,} shown{first}"
    hidden = len(page.columns) - shown
    return [rows, f"{counted(hidden, 'more column')}: use --format csv"] if hidden else [rows]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    visible = (each for each in text if unicodedata.category(each) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in visible)


def _pad(text: str, width: int, *, right: bool) -> str:
    if _width(text) > width:
        text = text[: width - 1]
        while _width(text) >= width:
            text = text[:-1]
        text += "…"
    space = " " * (width - _width(text))
    return space + text if right else text + space
