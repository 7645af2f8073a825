"""What `--data` has measured, for a terminal and for a pull-request comment."""

from collections.abc import Iterator, Mapping

from etlx_plan.wording import counted
from etlxc.diff.result import Diff, Sample, TableDiff
from etlxc.diff.words import code, cut, printable

_HEADER = "| Table | Result | Before | After | Added | Removed | Changed | Columns |"
_MOST_COLUMNS, _LONGEST_VALUE = 8, 40


def verdict(table: TableDiff) -> str:
    """Such as `the same`, or `312 of 2,976 rows`."""
    if table.status != "both":
        return "a new table" if table.status == "added" else "dropped"
    # With no key, a changed row counts as one removed and one added.
    unmatched = table.added + table.removed if table.key else max(table.added, table.removed)
    if differing := table.changed + unmatched:
        return f"{differing:,} of {counted(table.rows_before + unmatched - table.removed, 'row')}"
    reshaped = table.columns_added or table.columns_removed or table.columns_retyped
    if table.not_deterministic:
        return "the same, where it is deterministic"
    return "the same rows, with other columns" if reshaped else "the same"


def measured_lines(diff: Diff) -> Iterator[str]:
    for table in diff.data or ():
        yield f"  * {printable(table.name)}: {verdict(table)}"
        if table.added or table.removed or table.changed:
            how = f"by {', '.join(map(code, table.key))}" if table.key else "as whole rows"
            yield (
                f"      {table.rows_before:,} -> {counted(table.rows_after, 'row')}:"
                f" {table.added:,} added, {table.removed:,} removed, {table.changed:,} changed"
                f" (matched {how})"
            )
        yield from (f"      {line}" for line in (*_columns(table), *_values(table)))
    yield from (f"  * {line}" for line in _failures(diff))
    if not (diff.data or diff.failed_builds):
        yield "  * No table is written differently."


def measured_rows(diff: Diff) -> list[str]:
    """The lines of a Markdown table, with the tables that differ first."""
    rows = [_HEADER, "|---|---|--:|--:|--:|--:|--:|---|"] if diff.data else []
    for table in sorted(diff.data or (), key=lambda table: verdict(table) == "the same"):
        counts = (table.rows_before, table.rows_after, table.added, table.removed, table.changed)
        notes = list(_columns(table))
        notes[_MOST_COLUMNS:] = ["..."] * (len(notes) > _MOST_COLUMNS)
        cells = (code(table.name), verdict(table), *(f"{n:,}" for n in counts), "; ".join(notes))
        rows.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
    return rows


def measured_notes(diff: Diff) -> list[str]:
    """The items of a Markdown list."""
    values = (f"{code(t.name)}: {line}" for t in diff.data or () for line in _values(t))
    return [f"- {line}" for line in (*_failures(diff), *values)]


def _columns(table: TableDiff) -> Iterator[str]:
    yield from (f"{code(name)}: {counted(n, 'row')}" for name, n in table.columns.items())
    yield from (f"{code(name)} is new" for name in table.columns_added)
    yield from (f"{code(name)} is gone" for name in table.columns_removed)
    yield from (f"{code(name)} has another type" for name in table.columns_retyped)
    yield from (f"{code(name)} is not deterministic" for name in table.not_deterministic)


def _values(table: TableDiff) -> Iterator[str]:
    for name, total in (table.totals or {}).items():
        yield f"total of {code(name)}: {total.before or 'NULL'} -> {total.after or 'NULL'}"
    yield from (_sample(sample, table) for sample in table.samples or ())


def _sample(sample: Sample, table: TableDiff) -> str:
    before, after = sample.before, sample.after
    if before is None or after is None:
        return f"{'added' if before is None else 'removed'} {code(_row(before or after or {}))}"
    key = {name: value for name, value in after.items() if name in table.key} or after
    changes = (
        f"{name}: {_cell(before[name])} -> {_cell(after[name])}"
        for name in table.columns
        if before[name] != after[name]
    )
    return f"changed {code(_row(key))}: {code(', '.join(changes))}"


def _row(values: Mapping[str, str | None]) -> str:
    cells = [f"{name}={_cell(value)}" for name, value in values.items()]
    return ", ".join(cells[:_MOST_COLUMNS] + ["..."] * (len(cells) > _MOST_COLUMNS))


def _cell(value: str | None) -> str:
    return "NULL" if value is None else cut(value, _LONGEST_VALUE)


def _failures(diff: Diff) -> Iterator[str]:
    for check in diff.failed_checks or ():
        name = f": {code(check.check)}" if check.check else ""
        rows = f" ({counted(check.rows, 'row')})" if check.rows else ""
        yield f"A check of {code(check.node)} now fails{name}{rows}"
    for build in diff.failed_builds or ():
        cause = f": {code(build.message.partition(chr(10))[0])}" if build.message else ""
        yield f"{code(build.node)} fails on the {build.side} side, and is not compared{cause}"
