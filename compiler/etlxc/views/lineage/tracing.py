"""Narrow a plan's datasets to what one column comes from, or to what comes from it."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from etlx_plan.datasets import Dataset, Influence, Input
from etlx_plan.graph import nearest_first
from etlx_plan.plan import Plan
from etlxc.diagnostics import did_you_mean
from etlxc.sql.names import dataset_keys, fold_case, labels, matching

# A dataset's id, and the name of one of its columns.
Key = tuple[str, str]


class UnknownColumnError(ValueError):
    """The message is one line, with a suggestion if there is one."""


def find_columns(datasets: Sequence[Dataset], wanted: str) -> list[Key]:
    """`wanted` is `TABLE.COLUMN` or `TABLE.*`. Either name may hold dots."""
    tables = [
        (dataset, fold_case(wanted[dot + 1 :]))
        for dot, character in enumerate(wanted)
        if character == "."
        for dataset in matching(wanted[:dot], datasets, dataset_keys)
    ]
    found = [
        (dataset.id, column.name)
        for dataset, name in tables
        for column in dataset.columns
        if name in ("*", fold_case(column.name))
    ]
    shown = labels(datasets)
    if len(owners := dict.fromkeys(dataset for dataset, _ in found)) > 1:
        choices = " or ".join(f"`{shown[dataset]}`" for dataset in list(owners)[:5])
        raise UnknownColumnError(f"`{wanted}` may be in {choices}: write one of these names")
    if found:
        return found
    if tables:
        dataset, name = tables[0]
        advice = did_you_mean(name, [column.name for column in dataset.columns])
        problem = f"`{shown[dataset.id]}` has no {'known ' * dataset.open}column `{name}`"
    else:
        table = wanted.rpartition(".")[0]
        advice = did_you_mean(table, shown.values()) if table else "write TABLE.COLUMN"
        problem = f"the plan has no dataset `{table}`" if table else f"`{wanted}` is no column"
    raise UnknownColumnError(f"{problem}; {advice}" if advice else problem)


def upstream(plan: Plan, start: Sequence[Key]) -> list[Dataset]:
    """The columns and all that their values come from, nearest first."""
    inputs = {(d.id, c.name): map(_key, c.inputs) for d in plan.datasets for c in d.columns}
    reached = nearest_first(inputs, start)
    datasets = {dataset.id: dataset for dataset in plan.datasets}
    return [
        replace(d, columns=tuple(c for c in d.columns if (d.id, c.name) in reached))
        for d in map(datasets.get, dict.fromkeys(dataset for dataset, _ in reached))
        if d
    ]


def downstream(plan: Plan, start: Sequence[Key]) -> list[Dataset]:
    """The columns, all that is computed from them, and the datasets whose rows any of these decide.

    A column of unknown origin is kept if its writer reads one of these: it may be affected.
    """
    users: dict[Key, list[Key]] = defaultdict(list)
    for dataset in plan.datasets:
        for column in dataset.columns:
            for source in column.inputs:
                users[_key(source)].append((dataset.id, column.name))
    reached = nearest_first(users, start)
    order = dict.fromkeys(dataset for dataset, _ in reached)
    in_doubt = {w for n in plan.nodes if any(read in order for read in n.reads) for w in n.writes}
    narrowed = {}
    for dataset in plan.datasets:
        doubted = dataset.id in in_doubt
        columns = tuple(
            replace(column, inputs=tuple(i for i in column.inputs if _key(i) in reached))
            for column in dataset.columns
            if (dataset.id, column.name) in reached or (doubted and column.status != "resolved")
        )
        influences = tuple(each for each in dataset.influences if _key(each) in reached)
        unknown = dataset.influences_unknown if doubted else ""
        if columns or influences or unknown or (doubted and dataset.open):
            narrowed[dataset.id] = replace(
                dataset, columns=columns, influences=influences, influences_unknown=unknown
            )
    return [narrowed[dataset] for dataset in order | dict.fromkeys(narrowed)]


def _key(use: Input | Influence) -> Key:
    return use.dataset, use.column
