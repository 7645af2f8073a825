"""Lower each job to its node, unless a record has the node already."""

from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from etlx_plan.layout import node_piece
from etlx_plan.plan import Node
from etlx_plan.walk import variables_of
from etlxc.cache.records import recall
from etlxc.cache.workers import turns
from etlxc.diagnostics import Report
from etlxc.ir.deferred import Deferred
from etlxc.ir.effects import AnalysedJob
from etlxc.ir.footprints import Analysis
from etlxc.ir.links import Links
from etlxc.ir.pieces import Json
from etlxc.ir.questions import digest
from etlxc.passes.emit import freshness
from etlxc.passes.emit.changes import with_changes
from etlxc.passes.emit.lowering import Facts
from etlxc.passes.emit.maintenance import lower_maintenance
from etlxc.passes.emit.sources import sources_of
from etlxc.passes.emit.steps import lower_step


class StoredNode(NamedTuple):
    piece: Json
    variables: tuple[str, ...]


class Nodes:
    """Jobs are known by their positions, and can be lowered in any order."""

    def __init__(self, analysis: Analysis, links: Links) -> None:
        self.analysis, self.links = analysis, links
        self._jobs = jobs = analysis.jobs.members
        self._facts = facts = Facts.of(analysis, Report())
        self._traits = {position: _traits(jobs[position]) for position in turns(len(jobs))}
        summaries = [self._traits[position][1] for position in range(len(jobs))]
        self._surroundings = freshness.surroundings_of(analysis.footprints, summaries, links)
        aliases = {name: sorted(others) for name, others in facts.store_aliases.items()}
        self._shared = digest(facts.stores, aliases)
        self._all_tables = digest(sorted(facts.tables))

    def lower(self, position: int, report: Report) -> Node | StoredNode:
        reported = report.count
        stamp = self._shared and self._jobs[position].stamp
        node, stored = recall(
            StoredNode,
            partial(self._lower, position, report),
            lambda node: _stored(node) if report.count == reported else None,
            stamp,
            "node",
            stamp and self._inputs(position),
        )
        return stored or node.get()

    def record(self, position: int) -> None:
        """Lower a job ahead of its turn, for the record alone."""
        with (quiet := Report()):
            if self._jobs[position].stamp:
                self.lower(position, quiet)

    def _inputs(self, position: int) -> tuple[object, ...]:
        """All that `_lower` takes from other jobs. A job that drops a schema has no record."""
        links, tables = self.links, self._facts.tables
        rereads, writes, calls, _, stores = links.indirect[position]
        job = self.analysis.footprints[position]
        # A footprint does not list what `clean_sql` and the like read.
        kinds = self._all_tables if job.maintained_stores else [d in tables for d in job.reads]
        reads = [*links.reads[position]], kinds
        indirect = sorted(rereads), sorted(writes), calls, stores
        return self._shared, links.edges[position], reads, indirect, self._surroundings[position]

    def _lower(self, position: int, report: Report) -> Node:
        job, (traits, _) = self._jobs[position].get(), self._traits[position]
        node = _node(job, position, self.links, self._facts._replace(report=report))
        fresh = freshness.freshness_of(node, job, traits.get(), self._surroundings[position])
        return replace(node, freshness=fresh)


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


def _stored(node: Node) -> StoredNode:
    piece = node_piece(node)
    return StoredNode(Json(piece), variables_of(node) if b'"env"' in piece else ())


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
