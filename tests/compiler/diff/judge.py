"""Run two plans, and hold their diff against what DuckDB did."""

import shutil
from collections import Counter

import duckdb

from etlx_exec import run_plan


def run(plan, folder, start=None):
    """Run on a copy of an earlier run's files, or on nothing."""
    shutil.copytree(start, folder) if start else folder.mkdir()
    ended = run_plan(plan, directory=folder, threads=1).nodes
    return {name: node.status for name, node in ended.items()}, contents(folder)


def contents(folder):
    """Each table's and file's column names and rows; None for a view that no longer binds."""
    found = {}
    with duckdb.connect(folder / "w.duckdb", config={"file_search_path": str(folder)}) as database:
        sources = {name: name for (name,) in database.execute("SHOW TABLES").fetchall()}
        for name, source in (
            sources | {f.name: f"'{f}'" for f in folder.glob("*.parquet")}
        ).items():
            try:
                rows = database.execute(f"FROM {source}").fetchall()
                found[name] = [column[0] for column in database.description], rows
            except duckdb.Error:
                found[name] = None
    return found


def keep(table, columns):
    names, rows = table
    return Counter(tuple(repr(row[names.index(name)]) for name in columns) for row in rows)


def judge(diff, plans, before, after, statuses):
    changed = {change.node for change in diff.changes}
    failed = {name for name, status in statuses.items() if status == "failed"}
    assert failed <= changed | {*diff.affected}, "a node fails, and was not named"
    is_harmless = diff.class_ in ("cosmetic", "docs", "additive")
    assert not (failed and is_harmless), "a node fails after a harmless verdict"
    for dataset in plans[1].datasets:
        writers = {node.id for plan in plans for node in plan.nodes if dataset.id in node.writes}
        if any(statuses.get(name) in ("failed", "blocked") for name in writers):
            continue
        outputs = [each for i in diff.impacts for each in i.outputs if each.dataset == dataset.id]
        old, new = before.get(dataset.name), after.get(dataset.name)
        if old is None or new is None:
            assert old == new or ((outputs or writers & changed) and not is_harmless)
            continue
        spelt = str if writers & changed else str.lower
        if not {*map(spelt, old[0])} <= {*map(spelt, new[0])}:
            assert diff.class_ in ("unknown", "breaking"), f"{dataset.id} lost a column"
        if diff.class_ in ("cosmetic", "docs"):
            assert old[0] == new[0], f"{dataset.id} has other columns"
        if is_harmless:
            assert keep(old, old[0]) == keep(new, old[0]), f"{dataset.id} has other data"
        if not writers & changed:
            check_columns(old, new, outputs, dataset.id)


def check_columns(old, new, outputs, dataset):
    """What the diff does not name is as it was."""
    if not outputs:
        assert old[0] == new[0], f"{dataset} has other columns, and was not named"
    named = {
        name.lower() for each in outputs for name in (*each.columns, *each.removed, *each.added)
    }
    if not any(each.rows for each in outputs):
        # DuckDB numbers a repeated name, and spells that of an unaliased expression in its own way.
        named |= {name.lower() for name in old[0] if "(" in name and any("(" in n for n in named)}
        rest = [name for name in old[0] if not {name.lower(), name.lower().split("_")[0]} & named]
        assert {*rest} <= {*new[0]}, f"{dataset} lost a column"
        assert keep(old, rest) == keep(new, rest), f"{dataset} differs outside {named}"
