"""The link pass: build the DAG, by the rules in docs/ordering.md.

>>> links = compile_items(a="CREATE TABLE t AS SELECT 1", b="CREATE TABLE u AS FROM t").links
>>> [[(edge.node, edge.reason) for edge in edges] for edges in links.edges]
[[], [('S.a', 'reads')]]
"""

from functools import partial

from etlxc.cache.records import recall
from etlxc.diagnostics import Report
from etlxc.ir.footprints import Analysis
from etlxc.ir.links import Input, Links
from etlxc.passes.link.access import order_by_access
from etlxc.passes.link.barriers import order_around_barriers, order_waiters
from etlxc.passes.link.checks import order_after_checks
from etlxc.passes.link.dag import Dag
from etlxc.passes.link.declared import add_declared, prefer_stated_order
from etlxc.passes.link.edges import edges_and_gates
from etlxc.passes.link.possible import order_possible_conflicts
from etlxc.passes.link.usage import Usage


def link(analysis: Analysis, report: Report) -> Links:
    """Most edits leave every footprint as it was, and then the links are the same too."""

    def summary(links: Links) -> Links | None:
        # No footprint has the names of the items that do not run.
        return None if analysis.pipeline.dormant.is_done else links

    stamps = [footprint.stamp for footprint in analysis.footprints]
    stamp = b"".join(stamps) if all(stamps) else b""
    links, stored = recall(Links, partial(_link, analysis, report), summary, stamp, "link")
    return stored or links.get()


def _link(analysis: Analysis, report: Report) -> Links:
    dag = Dag(analysis.footprints)
    usage = Usage(analysis)
    declared = add_declared(dag, usage, analysis.pipeline, report)
    stated = dag.copy() if any(each.job.states_its_order for each in dag.jobs) else None
    timelines = order_by_access(dag, usage, declared, report)
    if stated:
        prefer_stated_order(dag, stated)
    if dag.report_cycles(report):
        order = list(range(len(analysis.footprints)))
    else:
        order_after_checks(dag, timelines)
        preferred = order_possible_conflicts(dag, usage, declared, timelines)
        order_waiters(dag)
        if preferred is not None:
            order_around_barriers(dag, usage, dag.order(preferred), report)
        order = dag.order()
    positions = range(len(analysis.footprints))
    reads = [
        {dataset: Input(read.relation, read.spelling) for dataset, read in each.items()}
        for each in map(usage.all_reads, positions)
    ]
    indirect = [*map(usage.indirect, positions)]
    return Links(*edges_and_gates(dag), reads, indirect, order, usage.aliases.pairs())
