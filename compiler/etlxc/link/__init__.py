"""The link pass: the DAG, by the ordering rules in docs/ordering.md."""

from dataclasses import dataclass

from etlx_plan.plan import Edge
from etlxc.analyse.effects import Analysis, Read
from etlxc.diagnostics import Report
from etlxc.link.access import order_by_access
from etlxc.link.checks import order_after_checks
from etlxc.link.dag import Dag
from etlxc.link.declared import add_declared
from etlxc.link.fences import order_around_fences, order_waiters
from etlxc.link.usage import Usage


@dataclass(frozen=True)
class Links:
    """Each list has an entry for each of the analysis's jobs."""

    edges: list[tuple[Edge, ...]]
    # With what they read through views and globs.
    reads: list[dict[str, Read]]
    # The jobs' positions, in the order of a serial run.
    order: list[int]


def link(analysis: Analysis, report: Report) -> Links:
    dag = Dag(analysis.jobs)
    usage = Usage(analysis.jobs)
    declared = add_declared(dag, usage, analysis.pipeline, report)
    timelines = order_by_access(dag, usage, declared, report)
    order_after_checks(dag, timelines)
    if dag.report_cycles(report):
        return Links(dag.edges(), usage.reads, list(range(len(analysis.jobs))))
    order_waiters(dag)
    order_around_fences(dag, usage)
    return Links(dag.edges(), usage.reads, dag.order())
