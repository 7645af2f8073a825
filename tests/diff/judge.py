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


def judge(diff, plan, before, after, statuses):
    changed = {change.node for change in diff.changes}
    failed = {name for name, status in statuses.items() if status == "failed"}
    assert failed <= changed | {*diff.affected}, "a node fails, and was not named"
    is_harmless = diff.class_ in (None, "cosmetic", "docs", "additive")
    assert not (failed and is_harmless), "a node fails after a harmless verdict"
    names = {dataset.id: dataset.name for dataset in plan.datasets}
    impacts = {impact.node: impact for impact in diff.impacts}
    for node in plan.nodes:
        for dataset in node.writes if statuses[node.id] in ("ok", "skipped") else ():
            old, new = before.get(names[dataset]), after.get(names[dataset])
            if old is None or new is None:
                assert old == new or (node.id in changed | impacts.keys() and not is_harmless)
                continue
            if not {*old[0]} <= {*new[0]}:
                assert diff.class_ in ("unknown", "breaking"), f"{dataset} lost a column"
            if diff.class_ != "additive" and is_harmless:
                assert old[0] == new[0], f"{dataset} has other columns"
            if is_harmless:
                assert keep(old, old[0]) == keep(new, old[0]), f"{dataset} has other data"
            elif node.id not in changed:
                check_columns(old, new, impacts.get(node.id), dataset)


def check_columns(old, new, impact, dataset):
    """What the diff does not name is as it was."""
    outputs = [each for each in (impact.outputs if impact else ()) if each.dataset == dataset]
    if not outputs:
        assert old[0] == new[0], f"{dataset} has other columns, and was not named"
    named = {
        name.lower() for each in outputs for name in (*each.columns, *each.removed, *each.added)
    }
    if not any(each.rows for each in outputs):
        rest = [name for name in old[0] if not {name.lower(), name.lower().split("_")[0]} & named]
        assert {*rest} <= {*new[0]}, f"{dataset} lost a column"
        assert keep(old, rest) == keep(new, rest), f"{dataset} differs outside {named}"
