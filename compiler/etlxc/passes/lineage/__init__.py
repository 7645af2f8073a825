"""The lineage pass: find each dataset's columns, and where their values come from.

>>> plan = compile_items(a="CREATE TABLE t AS SELECT sum(amount) AS total FROM orders").plan
>>> [total] = next(dataset for dataset in plan.datasets if dataset.name == "t").columns
>>> total.name, [(each.column, each.kind) for each in total.inputs]
('total', [('amount', 'aggregation')])
"""

from collections.abc import Iterable, Mapping

from etlx_plan.datasets import Dataset
from etlxc.cache.workers import turns_in_order
from etlxc.dataflow.catalog import Catalog
from etlxc.diagnostics import Report
from etlxc.ir.effects import MAKES
from etlxc.ir.footprints import Analysis
from etlxc.ir.links import Links
from etlxc.ir.pieces import Json
from etlxc.passes.lineage.datasets import Datasets
from etlxc.passes.lineage.declared import declared_inputs
from etlxc.passes.lineage.described import misdescribed
from etlxc.passes.lineage.outside import declare_sources
from etlxc.passes.lineage.reuse import Recorded, ReusingTracer
from etlxc.passes.lineage.summary import Summary, summarise
from etlxc.passes.lineage.tracing import Tracer
from etlxc.sql.relations import Relation


def trace_columns(analysis: Analysis, links: Links, report: Report) -> list[Dataset | Json]:
    """The datasets by id. One that has a record comes as its piece of the plan's file."""
    relations, views, writers = _datasets(analysis, links)
    # After an error, jobs are missing, and a finding here might only follow from that.
    tracer = Tracer(Report() if report.broken else report)
    catalog, notes, reusing = tracer.catalog, tracer.notes, ReusingTracer(tracer)
    relations = declare_sources(analysis, relations, catalog, notes, report) | relations
    jobs, footprints = analysis.jobs.members, analysis.footprints
    has_record = {
        position: reusing.trace_job(jobs[position], footprints[position], links.reads[position])
        for position in turns_in_order(links.order, len(jobs))
    }

    recorded = reusing.recorded()
    summaries = _Summaries(catalog, relations.values(), recorded)
    if declared := declared_inputs(dict(summaries), notes, catalog, relations.values()):
        # They may have named columns that no statement does.
        summaries = _Summaries(catalog, (), recorded)
    for position, footprint in enumerate(() if report.broken else footprints):
        if not (has_record[position] and tracer.changed.isdisjoint(footprint.writes)):
            written = [summaries[dataset] for dataset in footprint.writes]
            for problem in misdescribed(
                jobs[position].get().job, [(s.columns, s.open) for s in written]
            ):
                report.record(problem)

    datasets = Datasets(summaries.__getitem__, notes, declared, recorded)
    turns = turns_in_order([writers.get(dataset, 0) for dataset in relations], len(jobs) or 1)
    built = {
        name: datasets.build(relation, name in views, links.aliases.get(name, ()))
        for _, (name, relation) in zip(turns, relations.items(), strict=True)
    }
    return [built[name] for name in sorted(built)]


class _Summaries(dict[str, Summary]):
    """Those of tables that are still deferred are added on first use."""

    def __init__(
        self, catalog: Catalog, relations: Iterable[Relation], recorded: Mapping[str, Recorded]
    ) -> None:
        history = catalog.settled(relations)
        # A column that a later version lacks stays in the plan if anything reads it.
        if remade := {dataset for dataset, tables in history.items() if len(tables) > 1}:
            for dataset, (_, reads) in recorded.items():
                if not remade.isdisjoint(reads):
                    catalog.versions(dataset)
        super().__init__(summarise(history))
        self._catalog = catalog

    def __missing__(self, dataset: str) -> Summary:
        self.update(summarise({dataset: self._catalog.versions(dataset)}))
        return self[dataset]


def _datasets(
    analysis: Analysis, links: Links
) -> tuple[dict[str, Relation], set[str], dict[str, int]]:
    """The datasets, outside ones first and then as they are first written; which are views; and
    the position of each one's first writer."""
    writers: dict[str, int] = {}
    written: dict[str, Relation] = {}
    is_view: dict[str, bool] = {}
    for position in links.order:
        for dataset, writes in analysis.footprints[position].writes.items():
            written.setdefault(dataset, writes[0].relation)
            writers.setdefault(dataset, position)
            for write in writes:
                if write.change in MAKES:
                    is_view[dataset] = write.kind == "view"
    outside: dict[str, Relation] = {}
    for reads in links.reads:
        for dataset, read in reads.items():
            if dataset not in written:
                outside.setdefault(dataset, read.relation)
    return outside | written, {dataset for dataset, view in is_view.items() if view}, writers
