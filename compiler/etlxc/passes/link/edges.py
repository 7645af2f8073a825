"""Turn the finished graph into the plan's edges and gates."""

from itertools import chain, count

from etlx_plan.plan import Edge
from etlxc.ir.links import Gate
from etlxc.passes.link.dag import Dag


def edges_and_gates(dag: Dag) -> tuple[list[tuple[Edge, ...]], list[Gate]]:
    """A gate is named after the last job that it joins, so most edits leave its id alone."""
    ids = [job.job.id for job in dag.jobs]
    last_jobs = list(range(len(ids)))
    taken = set(ids)
    for gate in range(len(ids), len(dag.needs)):
        last_jobs.append(max(last_jobs[needed] for needed in dag.needs[gate]))
        name = f"after {ids[last_jobs[gate]]}"
        numbered = (f"{name} ({number})" for number in count(2))
        ids.append(next(each for each in chain([name], numbered) if each not in taken))
        taken.add(ids[-1])
    edges = [
        tuple(
            [Edge(ids[needed], *why) for needed in sorted(needs) for why in sorted(needs[needed])]
        )
        for needs in dag.needs.values()
    ]
    gates = [Gate(ids[n], last_jobs[n], edges[n]) for n in range(len(dag.jobs), len(dag.needs))]
    return edges[: len(dag.jobs)], gates
