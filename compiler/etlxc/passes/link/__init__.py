"""The link pass: build the DAG, by the rules in docs/ordering.md.

>>> links = compile_items(a="CREATE TABLE t AS SELECT 1", b="CREATE TABLE u AS FROM t").links
>>> [[(edge.node, edge.reason) for edge in edges] for edges in links.edges]
[[], [('S.a', 'reads')]]
"""

from etlxc.diagnostics import Report
from etlxc.ir.effects import Analysis
from etlxc.ir.links import Links
from etlxc.passes.link.access import order_by_access
from etlxc.passes.link.barriers import order_around_barriers, order_waiters
from etlxc.passes.link.checks import order_after_checks
from etlxc.passes.link.dag import Dag
from etlxc.passes.link.declared import add_declared
from etlxc.passes.link.usage import Usage


def link(analysis: Analysis, report: Report) -> Links:
    dag = Dag(analysis.jobs)
    usage = Usage(analysis.jobs)
    declared = add_declared(dag, usage, analysis.pipeline, report)
    timelines = order_by_access(dag, usage, declared, report)
    order_after_checks(dag, timelines)
    if dag.report_cycles(report):
        return Links(dag.edges(), usage.reads, usage.indirect, list(range(len(analysis.jobs))))
    order_waiters(dag)
    order_around_barriers(dag, usage)
    return Links(dag.edges(), usage.reads, usage.indirect, dag.order())
