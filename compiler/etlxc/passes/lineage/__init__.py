"""The lineage pass: find each dataset's columns, and where their values come from.

>>> plan = compile_items(a="CREATE TABLE t AS SELECT sum(amount) AS total FROM orders").plan
>>> [total] = next(dataset for dataset in plan.datasets if dataset.name == "t").columns
>>> total.name, [(each.column, each.kind) for each in total.inputs]
('total', [('amount', 'aggregation')])
"""

from etlx_plan.datasets import Dataset
from etlxc.diagnostics import Report
from etlxc.ir.effects import MAKES, Analysis
from etlxc.ir.links import Links
from etlxc.passes.lineage.declared import declared_inputs
from etlxc.passes.lineage.described import check_described_columns
from etlxc.passes.lineage.outside import declare_sources
from etlxc.passes.lineage.records import Records
from etlxc.passes.lineage.summary import summarise
from etlxc.passes.lineage.tracing import Tracer
from etlxc.sql.relations import Relation


def trace_columns(analysis: Analysis, links: Links, report: Report) -> tuple[Dataset, ...]:
    relations, views = _datasets(analysis, links)
    # After an error, jobs are missing, and a finding here might only follow from that.
    tracer = Tracer(Report() if report.broken else report)
    catalog, notes = tracer.catalog, tracer.notes
    relations = declare_sources(analysis, relations, catalog, notes, report) | relations
    for position in links.order:
        tracer.trace_job(analysis.jobs[position], links.reads[position])

    summaries = summarise(catalog.settled(relations.values()))
    if declared := declared_inputs(summaries, notes, catalog, relations.values()):
        # They may have named columns that no statement does.
        summaries = summarise(catalog.settled(()))
    if not report.broken:
        check_described_columns(analysis, summaries, report)
    records = Records(summaries, notes, declared)
    datasets = [records.dataset(relation, relation.id in views) for relation in relations.values()]
    return tuple(sorted(datasets, key=lambda dataset: dataset.id))


def _datasets(analysis: Analysis, links: Links) -> tuple[dict[str, Relation], set[str]]:
    """The datasets, outside ones first and then as they are first written; and which are views."""
    written: dict[str, Relation] = {}
    is_view: dict[str, bool] = {}
    for position in links.order:
        for dataset, writes in analysis.jobs[position].writes.items():
            written.setdefault(dataset, writes[0].relation)
            for write in writes:
                if write.change in MAKES:
                    is_view[dataset] = write.kind == "view"
    outside: dict[str, Relation] = {}
    for reads in links.reads:
        for dataset, read in reads.items():
            if dataset not in written:
                outside.setdefault(dataset, read.relation)
    return outside | written, {dataset for dataset, view in is_view.items() if view}
