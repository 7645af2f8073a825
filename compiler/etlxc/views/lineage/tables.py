"""Lineage between whole datasets. `etlxc lineage` and the docs page both use it."""

from etlx_plan.datasets import Dataset
from etlx_plan.plan import Plan


def dataset_sources(plan: Plan) -> dict[str, list[str]]:
    """For each dataset's id, the ids of the datasets that it is built from directly."""
    found = {dataset.id: column_sources(dataset) for dataset in plan.datasets}
    read, written = set[str](), set[str]()
    for node in plan.nodes:
        read.update(node.reads)
        written.update(node.writes)
        for dataset in found.keys() & node.writes:
            found[dataset].update(node.sources.get(dataset, node.reads))
    # Reading a glob, for example, reads the written files that it may match.
    for each in plan.datasets:
        if each.id in read:
            found[each.id].update(written.intersection(each.may_be))
    return {
        dataset: sorted(source for source in sources if source != dataset and source in found)
        for dataset, sources in found.items()
    }


def column_sources(dataset: Dataset) -> set[str]:
    """The ids of the datasets whose columns give its values or decide its rows."""
    inputs = {source.dataset for column in dataset.columns for source in column.inputs}
    return inputs | {influence.dataset for influence in dataset.influences}


def sources_without_columns(plan: Plan) -> dict[str, list[str]]:
    """The sources that column lineage does not show, such as a table that is only counted."""
    sources = dataset_sources(plan)
    return {
        dataset.id: sorted(set(sources[dataset.id]) - column_sources(dataset))
        for dataset in plan.datasets
    }
