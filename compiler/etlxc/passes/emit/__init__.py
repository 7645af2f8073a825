"""The emit pass: lower each job to the plan's operations, transactions and locks.

>>> [step] = compile_items(a="DELETE FROM t; INSERT INTO t VALUES (1)").plan.nodes[0].steps
>>> [type(each).__name__ for each in step.connect + step.main.operations], step.atomic
(['Attach', 'Sql', 'Sql'], True)
"""

from collections import defaultdict
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from etlx_plan.datasets import Dataset
from etlx_plan.layout import node_piece
from etlx_plan.plan import FORMAT, GATE, Node, Plan
from etlx_plan.walk import variables_of
from etlxc.cache.records import recall
from etlxc.cache.workers import turns
from etlxc.diagnostics import Report
from etlxc.ir.deferred import Deferred
from etlxc.ir.effects import AnalysedJob
from etlxc.ir.footprints import Analysis
from etlxc.ir.links import Gate, Links
from etlxc.ir.pieces import Pieces
from etlxc.ir.questions import digest
from etlxc.passes.emit import freshness
from etlxc.passes.emit.changes import with_changes
from etlxc.passes.emit.lowering import Facts
from etlxc.passes.emit.maintenance import lower_maintenance
from etlxc.passes.emit.sources import sources_of
from etlxc.passes.emit.steps import lower_step


class _Stored(NamedTuple):
    piece: bytes
    variables: tuple[str, ...]


def emit(
    analysis: Analysis, links: Links, datasets: list[Dataset | bytes], report: Report
) -> Pieces:
    lowered = _lower_jobs(analysis, links, report)
    gates = defaultdict(list)
    for gate in links.gates:
        gates[gate.after].append(_gate(gate, analysis.footprints[gate.after].job.file))
    nodes: list[Node | bytes] = []
    variables: set[str] = set()
    for position in sorted(lowered):
        node = lowered[position]
        nodes += node if isinstance(node, Node) else node.piece, *gates.get(position, ())
        variables.update(variables_of(node) if isinstance(node, Node) else node.variables)
    rest = Plan(
        format=FORMAT,
        metadata=analysis.pipeline.front_matter,
        variables=tuple(sorted(variables)),
        stores=tuple(analysis.stores.values()),
        nodes=(),
        datasets=(),
        conf=analysis.pipeline.conf,
    )
    return Pieces(rest, nodes, datasets)


def _lower_jobs(analysis: Analysis, links: Links, report: Report) -> dict[int, Node | _Stored]:
    """By position. A job with an error is reported and left out."""
    jobs, facts = analysis.jobs.members, Facts.of(analysis, report)
    traits = {position: _traits(jobs[position]) for position in turns(len(jobs))}
    summaries = [traits[position][1] for position in range(len(jobs))]
    around = freshness.surroundings_of(analysis.footprints, summaries, links)
    shared = digest(
        facts.stores, {name: sorted(each) for name, each in facts.store_aliases.items()}
    )

    def lower(position: int) -> Node:
        job = jobs[position].get()
        node = _node(job, position, links, facts)
        fresh = freshness.freshness_of(node, job, traits[position][0].get(), around[position])
        return replace(node, freshness=fresh)

    lowered: dict[int, Node | _Stored] = {}
    for position in turns(len(jobs)):
        stamp = shared and jobs[position].stamp
        inputs = (*_links_of(position, links, facts), around[position]) if stamp else ()
        with report:
            node, stored = recall(_Stored, partial(lower, position), _stored, stamp, shared, inputs)
            lowered[position] = stored or node.get()
    return lowered


def _traits(
    job: Deferred[AnalysedJob],
) -> tuple[Deferred[list[freshness.StatementTraits]], freshness.JobTraits]:
    traits, summary = recall(
        freshness.JobTraits,
        lambda: freshness.traits_of(job.get()),
        freshness.summary_of,
        job.stamp,
        "traits",
    )
    return traits, summary or freshness.summary_of(traits.get())


def _links_of(position: int, links: Links, facts: Facts) -> tuple[object, ...]:
    """All that `_node` takes from other jobs. A job that drops a schema has no record."""
    rereads, writes, calls, _, stores = links.indirect[position]
    reads = [(dataset, dataset in facts.tables) for dataset in links.reads[position]]
    return links.edges[position], reads, sorted(rereads), sorted(writes), calls, stores


def _stored(node: Node) -> _Stored:
    return _Stored(node_piece(node), variables_of(node))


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
