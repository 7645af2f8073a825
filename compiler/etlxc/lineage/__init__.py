"""The lineage pass: every dataset, with its columns and where they come from."""

from etlx_plan.datasets import FILE_STORE, Dataset
from etlxc.analyse.effects import Analysis
from etlxc.diagnostics import Report
from etlxc.link import Links


def trace_columns(analysis: Analysis, links: Links, report: Report) -> tuple[Dataset, ...]:
    relations = {read.relation.id: read.relation for reads in links.reads for read in reads.values()}
    views = set()
    for job in analysis.jobs:
        for dataset, writes in job.writes.items():
            relations[dataset] = writes[0].relation
            views |= {dataset for write in writes if write.kind == "view"}
    return tuple(
        Dataset(
            dataset,
            relation.name,
            relation.store,
            "file" if relation.store == FILE_STORE else "view" if dataset in views else "table",
            (),
            (),
            open=True,
            schema=relation.schema,
        )
        for dataset, relation in sorted(relations.items())
    )
