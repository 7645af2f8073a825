"""A check that can fail comes before the readers of what it checks."""

from etlx_plan.graph import reachable
from etlxc.passes.link.access import Timeline
from etlxc.passes.link.dag import Dag


def order_after_checks(dag: Dag, timelines: list[Timeline]) -> None:
    """Later writers already follow a check, so only readers of the same version need an edge."""
    for timeline in timelines:
        for readers in timeline.readers:
            checks = [position for position in readers if dag.jobs[position].job.checks_data]
            # Checks do not block each other: one run reports them all.
            others = [position for position in readers if not _only_checks(dag, position)]
            for check in checks if others else ():
                _precede(dag, check, others, timeline)


def _only_checks(dag: Dag, position: int) -> bool:
    job = dag.jobs[position]
    return (job.job.checks_data or job.job.kind == "data_quality") and not job.writes


def _precede(dag: Dag, check: int, readers: list[int], timeline: Timeline) -> None:
    file = dag.file_of(check)
    later = [reader for reader in readers if reader > check or dag.file_of(reader) != file]
    # The dataset's writers cannot need one of these readers, so they need no search.
    others = dag.needs[check].keys() - timeline.writers
    needed = reachable(dag.needs, others) if later else set()
    for reader in later:
        if reader not in needed:
            dag.add(reader, check, "checked", timeline.dataset)
