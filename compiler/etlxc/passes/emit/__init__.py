"""The emit pass: lower each job to the plan's operations, transactions and locks.

>>> [step] = compile_items(a="DELETE FROM t; INSERT INTO t VALUES (1)").plan.nodes[0].steps
>>> [type(each).__name__ for each in step.connect + step.main.operations], step.atomic
(['Attach', 'Sql', 'Sql'], True)
"""

from collections import defaultdict

from msgspec.structs import replace

from etlx_plan.datasets import Dataset
from etlx_plan.plan import FORMAT, GATE, Node, Plan
from etlx_plan.walk import variables_of
from etlxc.diagnostics import Report
from etlxc.ir.effects import AnalysedJob, Analysis
from etlxc.ir.links import Gate, Links
from etlxc.passes.emit.changes import with_changes
from etlxc.passes.emit.freshness import with_freshness
from etlxc.passes.emit.lowering import Facts
from etlxc.passes.emit.maintenance import lower_maintenance
from etlxc.passes.emit.sources import sources_of
from etlxc.passes.emit.steps import lower_step


def emit(analysis: Analysis, links: Links, datasets: tuple[Dataset, ...], report: Report) -> Plan:
    nodes = with_freshness(_nodes(analysis, links, report), analysis, links)
    return Plan(
        format=FORMAT,
        metadata=analysis.pipeline.front_matter,
        variables=variables_of(nodes),
        stores=tuple(analysis.stores.values()),
        nodes=nodes,
        datasets=tuple(
            replace(each, may_be=links.aliases[each.id]) if each.id in links.aliases else each
            for each in datasets
        ),
        conf=analysis.pipeline.conf,
    )


def _nodes(analysis: Analysis, links: Links, report: Report) -> tuple[Node, ...]:
    facts = Facts.of(analysis, report)
    gates = defaultdict(list)
    for gate in links.gates:
        gates[gate.after].append(gate)
    nodes = []
    for position, job in enumerate(analysis.jobs):
        with report:
            nodes.append(_node(job, position, links, facts))
        nodes += (_gate(gate, job.job.place.file.path) for gate in gates.get(position, ()))
    return tuple(nodes)


def _gate(gate: Gate, file: str) -> Node:
    name, _, edges = gate
    needs = tuple(edge.node for edge in edges)
    return Node(
        id=name, kind=GATE, file=file, needs=needs, edges=edges, reads=(), writes=(), steps=()
    )


def _node(analysed: AnalysedJob, position: int, links: Links, facts: Facts) -> Node:
    job, edges = analysed.job, links.edges[position]
    lowered = [lower_step(step, job, facts) for step in analysed.steps]
    steps = with_changes(lowered, analysed, links.indirect[position], facts.store_aliases)
    return Node(
        id=job.id,
        kind=job.kind,
        file=job.place.file.path,
        section=job.section,
        item=job.item,
        description=job.description,
        owner=job.owner,
        tags=job.tags,
        metadata=job.metadata,
        needs=tuple(dict.fromkeys(edge.node for edge in edges)),
        edges=edges,
        reads=tuple(sorted(links.reads[position])),
        writes=tuple(sorted(analysed.writes)),
        sources=sources_of(analysed, links.reads[position]),
        calls=tuple(sorted(links.indirect[position].calls)),
        untranslated=tuple(
            sorted({u for e in analysed.statements() for u in e.statement.untranslated})
        ),
        when=job.when,
        date=job.date,
        retries=job.retries,
        timeout=job.timeout,
        protected=job.protected,
        saves_records=any(step.log_file for step in job.steps),
        notifies=job.notifies,
        logs_phases=job.logs_phases,
        steps=steps,
        maintenance=lower_maintenance(analysed, steps[-1], facts),
    )
