"""The graph as it is built. Jobs are known by their position in the document."""

from etlx_plan.graph import run_order
from etlx_plan.plan import Edge, EdgeReason
from etlxc.diagnostics import Report, codes
from etlxc.ir.effects import AnalysedJob

_EXPLANATIONS: dict[EdgeReason, str] = {
    "declared": "declares a need for {}",
    "reads": "reads {}",
    "overwrites": "overwrites {}, which must be read first",
    "writes_after": "writes {} next",
    "checked": "reads {}, which must be checked first",
}


class Dag:
    def __init__(self, jobs: list[AnalysedJob]) -> None:
        self.jobs = jobs
        # For each job, the jobs that it needs, with the reasons.
        self.needs: dict[int, dict[int, list[tuple[EdgeReason, str]]]] = {
            position: {} for position in range(len(jobs))
        }

    def add(self, job: int, needed: int, reason: EdgeReason, dataset: str = "") -> None:
        """A declared edge replaces the opposite one, so add those first."""
        if job == needed or (reason != "declared" and self.is_declared(needed, job)):
            return
        reasons = self.needs[job].setdefault(needed, [])
        if all(dataset != known for _, known in reasons):
            reasons.append((reason, dataset))

    def is_declared(self, job: int, needed: int) -> bool:
        reasons = self.needs[job].get(needed)
        return reasons is not None and reasons[0][0] == "declared"

    def file_of(self, position: int) -> str:
        return self.jobs[position].job.place.file.path

    def order(self) -> list[int]:
        return run_order(self.needs)

    def edges(self) -> list[tuple[Edge, ...]]:
        return [
            tuple(
                Edge(self.jobs[needed].job.id, reason, dataset)
                for needed in sorted(needs)
                for reason, dataset in sorted(needs[needed])
            )
            for needs in self.needs.values()
        ]

    def report_cycles(self, report: Report) -> bool:
        if len(self.order()) == len(self.jobs):
            return False
        # Only a faulty pipeline pays for this import.
        import networkx

        graph: networkx.DiGraph[int] = networkx.DiGraph()
        graph.add_edges_from((job, needed) for job in self.needs for needed in self.needs[job])
        for tangle in networkx.strongly_connected_components(graph):
            if len(tangle) > 1:
                first = min(tangle)
                back = networkx.shortest_path(graph, min(tangle & self.needs[first].keys()), first)
                self._report_cycle([first, *back], report)
        return True

    def _report_cycle(self, path: list[int], report: Report) -> None:
        names = [self.jobs[position].job.id for position in path]
        lines = []
        for step, (job, needed) in enumerate(zip(path, path[1:], strict=False)):  # noqa: RUF007
            reason, dataset = self.needs[job][needed][0]
            why = _EXPLANATIONS[reason].format(f"`{dataset}`" if dataset else "that node")
            lines.append(f"\n  {names[step]} follows {names[step + 1]}: it {why}")
        advice = "remove one of these, or add `reads_previous: [TABLE]` where old data is meant:"
        place = self.jobs[path[0]].job.place
        report.add(codes.CYCLE, place, " -> ".join(names), advice + "".join(lines))
