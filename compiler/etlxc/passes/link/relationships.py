"""Find the `relationships` that cannot be checked while their model is built.

    orders:     relationships: {customer_id: customers.id}
    customers:  SELECT ... FROM orders

`customers` does not exist until `orders` has committed, so this check becomes a node of its own.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace

from msgspec import structs

from etlx_plan.graph import run_order
from etlxc.diagnostics import Report
from etlxc.ir.deferred import Deferred
from etlxc.ir.effects import AnalysedJob
from etlxc.ir.footprints import Analysis, Footprint
from etlxc.ir.jobs import Job, Script, StepSpec
from etlxc.ir.mentions import Mention
from etlxc.ir.statements import Resolution, ResolvedJob
from etlxc.passes.link.access import order_by_access
from etlxc.passes.link.checks import order_after_checks
from etlxc.passes.link.dag import Dag
from etlxc.passes.link.declared import add_declared
from etlxc.passes.link.usage import Usage


def with_late_checks(analysis: Analysis, resolution: Resolution) -> Resolution | None:
    """The jobs, with a node for such checks. `None` if they need none."""
    has_checks = any(job.has_relationships for job in analysis.footprints)
    if not (late := _in_cycles(analysis) if has_checks else {}):
        return None
    jobs = (new for job in resolution.jobs for new in _with_node_for(late, job))
    return resolution._replace(jobs=list(jobs))


def _relationships(job: AnalysedJob) -> Collection[Script]:
    return job.steps[-1].spec.action.relationships() if job.steps else ()


def _in_cycles(analysis: Analysis) -> dict[Script, list[str]]:
    """Each check that would close a cycle, with the ids of the jobs that write its other table."""
    jobs, quiet = list(analysis.footprints), Report()
    checking = {n: analysis.jobs[n] for n, job in enumerate(jobs) if job.has_relationships}
    for position, job in checking.items():
        jobs[position] = _without_relationships(job, jobs[position])
    dag, usage = Dag(jobs), Usage(replace(analysis, footprints=jobs))
    timelines = order_by_access(
        dag, usage, add_declared(dag, usage, analysis.pipeline, quiet), quiet
    )
    if len(run_order(dag.needs)) < len(dag.needs):
        return {}  # it has a cycle without them, which `link` reports
    order_after_checks(dag, timelines)
    needs = {node: {*needed} for node, needed in dag.needs.items()}
    checks: list[tuple[int, Script, set[int]]] = []
    for position, job in checking.items():
        for script in _relationships(job):
            reads = (read for effects in job.steps[-1].scripts[script] for read in effects.reads)
            others = {read.relation.id for read in reads} - job.writes.keys()
            writers = {writer for dataset in others for writer in usage.writers.get(dataset, ())}
            needs[position] |= writers
            checks.append((position, script, writers))
    if len(run_order(needs)) == len(needs):
        return {}
    import networkx

    graph: networkx.DiGraph[int] = networkx.DiGraph(needs)
    cycle_of = {
        node: each for each in networkx.strongly_connected_components(graph) for node in each
    }
    return {
        script: [jobs[writer].job.id for writer in sorted(writers)]
        for position, script, writers in checks
        if writers & cycle_of[position]
    }


def _without_relationships(job: AnalysedJob, footprint: Footprint) -> Footprint:
    left_out = _relationships(job)
    scripts = (pair for step in job.steps for pair in step.scripts.items())
    rest = [each for script, statements in scripts if script not in left_out for each in statements]
    read = {read.relation.id for effects in rest for read in effects.all_reads()}
    references = [*(r for e in rest for r in e.statement.references), *job.job.dependencies]
    return structs.replace(
        footprint,
        reads={dataset: each for dataset, each in job.reads.items() if dataset in read},
        needs=[reference.as_need() for reference in references if reference.depends],
    )


def _with_node_for(
    late: dict[Script, list[str]], resolved: Deferred[ResolvedJob]
) -> list[Deferred[ResolvedJob]]:
    if not (resolved.is_done and any(script in late for script in resolved.get().statements)):
        return [resolved]
    job, statements = resolved.get()
    return [Deferred.of(ResolvedJob(each, statements)) for each in _split(job, late)]


def _split(job: Job, late: dict[Script, list[str]]) -> Iterator[Job]:
    scripts = [script for script in job.scripts() if script in late]
    *earlier, last = job.steps
    rest, checks = last.action.split(scripts)
    yield replace(job, steps=(*earlier, replace(last, action=rest)))
    needed = dict.fromkeys([job.id, *(name for script in scripts for name in late[script])])
    yield Job(
        id=f"{job.id}.relationships",
        kind="assertion",
        place=job.place,
        section=job.section,
        item=f"{job.item}.relationships",
        steps=(StepSpec("main", checks, last.connection),),
        owner=job.owner,
        tags=job.tags,
        date=job.date,
        retries=job.retries,
        timeout=job.timeout,
        depends_on=tuple(Mention(name, job.place) for name in needed),
        checks_data=True,
        loads=False,
        managed=True,
        is_late_check=True,
    )
