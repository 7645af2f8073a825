"""The rows that differ, as a table."""

from etlxc.binding.unit.comparison import Difference, Row

_ROWS_SHOWN = 20
_COLUMNS_SHOWN = 12
_WIDEST_CELL = 40

# A line of the table: its label, its row, and the most similar row on the other side.
_Line = tuple[str, Row, Row | None]


def as_table(difference: Difference) -> str:
    """An unexpected row stands under the expected one that it resembles; `^` marks what differs."""
    names = difference.columns
    lines = _paired(difference.missing[:_ROWS_SHOWN], difference.unexpected[:_ROWS_SHOWN])
    differing = {i for _, row, other in lines if other for i in _changes(row, other)}
    by_interest = sorted(range(len(names)), key=lambda i: (i > 0 and i not in differing, i))
    shown = sorted(by_interest[:_COLUMNS_SHOWN])
    grid = [["", *(_cell(names[i], None) for i in shown)]]
    for mark, row, other in lines:
        cells = [_cell(row.texts[i], other.texts[i] if other else None) for i in shown]
        grid.append([mark, *cells])
        if other and mark == "actual":
            changed = _changes(row, other)
            marks = ["^" * len(cell) * (i in changed) for i, cell in zip(shown, cells, strict=True)]
            grid.append(["", *marks])
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in grid]
    return "\n".join([*table, _caption(difference, hidden=len(names) - len(shown))])


def _caption(difference: Difference, hidden: int) -> str:
    _, missing, unexpected, matching, misplaced_from = difference
    if misplaced_from:
        advice = "set `ordered: false` if it does not matter"
        return f"the rows are right, but their order differs from row {misplaced_from}: {advice}"
    caption = f"{len(missing):,} missing, {len(unexpected):,} unexpected, {matching:,} matching"
    if max(len(missing), len(unexpected)) > _ROWS_SHOWN:
        caption += f"; the first {_ROWS_SHOWN} of each are shown"
    return caption + (f"; {hidden:,} more columns are not shown" if hidden else "")


def _paired(missing: list[Row], unexpected: list[Row]) -> list[_Line]:
    pairs = [
        (len(_changes(a, b)), i, j) for i, a in enumerate(missing) for j, b in enumerate(unexpected)
    ]
    partners: dict[int, int] = {}
    for changes, i, j in sorted(pairs):
        is_alike = changes < len(missing[i].texts) or len(pairs) == 1
        if is_alike and i not in partners and j not in partners.values():
            partners[i] = j
    lines: list[_Line] = []
    for i, row in enumerate(missing):
        other = unexpected[partners[i]] if i in partners else None
        lines += (
            [("expected", row, other), ("actual", other, row)]
            if other
            else [("missing", row, None)]
        )
    return lines + [
        ("extra", r, None) for j, r in enumerate(unexpected) if j not in partners.values()
    ]


def _changes(row: Row, other: Row) -> set[int]:
    return {i for i, cell in enumerate(row.values) if cell != other.values[i]}


def _cell(text: str | None, other: str | None) -> str:
    if text is None:
        return "NULL"
    if len(text) > _WIDEST_CELL:
        # Show the part in which the two differ.
        same = next((i for i, c in enumerate(text) if c != (other or "")[i : i + 1]), 0)
        start = max(same - _WIDEST_CELL // 2, 0)
        end = start + _WIDEST_CELL
        text = "..." * (start > 0) + text[start:end] + "..." * (end < len(text))
    is_plain = text.isprintable() and text == text.strip() and text not in ("", "NULL")
    return text if is_plain and "  " not in text else repr(text)
