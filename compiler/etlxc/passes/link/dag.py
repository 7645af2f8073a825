"""The graph while it is built. A job is known by its position in the document."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from etlx_plan.graph import reachable, run_order
from etlx_plan.plan import EdgeReason
from etlxc.diagnostics import Report, codes
from etlxc.ir.footprints import Footprint

if TYPE_CHECKING:
    import networkx

# A gate stands between two groups of jobs when both are larger than this.
FAN = 16

_EXPLANATIONS: dict[EdgeReason, str] = {
    "declared": "declares a need for {}",
    "reads": "reads {}",
    "overwrites": "overwrites {}, which must be read first",
    "writes_after": "writes {} next",
}


class Dag:
    """Positions after the last job's are gates: nodes that do nothing but join many edges."""

    def __init__(self, jobs: list[Footprint]) -> None:
        self.jobs = jobs
        # For each node, the nodes that it needs, each with its reasons and their datasets.
        self.needs: dict[int, dict[int, list[tuple[EdgeReason, str]]]] = {
            position: {} for position in range(len(jobs))
        }

    def copy(self) -> "Dag":
        twin = Dag(self.jobs)
        for node, needs in self.needs.items():
            twin.needs[node] = {needed: list(reasons) for needed, reasons in needs.items()}
        return twin

    def add(self, job: int, needed: int, reason: EdgeReason, dataset: str = "") -> None:
        """A declared edge replaces the opposite one, so add those first."""
        reasons = self.needs[job].get(needed, ())
        for _, known in reasons:
            if known == dataset:
                return
        if job != needed and (reason == "declared" or not self.is_declared(needed, job)):
            self.needs[job].setdefault(needed, []).append((reason, dataset))

    def bundle(self, nodes: list[int], reason: EdgeReason, dataset: str = "") -> list[int]:
        """What to follow in order to follow all of these: themselves, or one gate if many."""
        if len(nodes) <= FAN:
            return nodes
        gate = len(self.needs)
        self.needs[gate] = {node: [(reason, dataset)] for node in nodes}
        return [gate]

    def follow_first(
        self, counts: Mapping[int, int], leaders: Sequence[int], reason: EdgeReason, dataset: str
    ) -> None:
        """Make each job follow the first so many leaders, with edges linear in their number."""
        followers = sorted((job for job in counts if counts[job]), key=counts.__getitem__)
        ahead: list[int] = []
        taken = 0
        for index, job in enumerate(followers):
            ahead, taken = [*ahead, *leaders[taken : counts[job]]], counts[job]
            if len(followers) - index > FAN:
                ahead = self.bundle(ahead, reason, dataset)
            for needed in ahead:
                self.add(job, needed, reason, dataset)

    def is_declared(self, job: int, needed: int) -> bool:
        reasons = self.needs[job].get(needed)
        return reasons is not None and reasons[0][0] == "declared"

    def file_of(self, position: int) -> str:
        return self.jobs[position].job.file

    def order(self, preferred: Iterable[int] | None = None) -> list[int]:
        """The jobs in the order of a serial run, which takes the first job that is ready."""
        count = len(self.jobs)
        nodes = [
            *range(count, len(self.needs)),
            *(range(count) if preferred is None else preferred),
        ]
        return [node for node in run_order({n: self.needs[n] for n in nodes}) if node < count]

    def break_cycles(self, certain: "Dag") -> None:
        """Drop just enough of the edges that `certain` lacks, keeping downward ones if possible."""
        for cycle in self._cycles():
            inside = {n: {m for m in self.needs[n] if m in cycle} for n in sorted(cycle)}
            doubtful = [
                (n, m) for n in inside for m in inside[n] if m not in certain.needs.get(n, ())
            ]
            for node, needed in doubtful:
                inside[node].remove(needed)
            last, upstream = None, set[int]()
            for node, needed in sorted(doubtful, key=lambda edge: (edge[0] < edge[1], edge[::-1])):
                if needed != last:
                    last, upstream = needed, reachable(inside, [needed])
                if node in upstream:
                    del self.needs[node][needed]
                else:
                    inside[node].add(needed)

    def report_cycles(self, report: Report) -> bool:
        cycles = self._cycles()
        for cycle in cycles:
            self._report_cycle(cycle, report)
        return bool(cycles)

    def _cycles(self) -> list[set[int]]:
        """The sets of nodes that need each other."""
        if len(run_order(self.needs)) == len(self.needs):
            return []
        # Only a graph with a cycle pays for this import.
        import networkx

        components = networkx.strongly_connected_components(self._graph(self.needs))
        return [nodes for nodes in components if len(nodes) > 1]

    def _graph(self, nodes: Collection[int]) -> "networkx.DiGraph[int]":
        import networkx

        graph: networkx.DiGraph[int] = networkx.DiGraph()
        graph.add_edges_from((n, m) for n in sorted(nodes) for m in self.needs[n] if m in nodes)
        return graph

    def _report_cycle(self, cycle: set[int], report: Report) -> None:
        import networkx

        first = min(cycle)
        start = min(cycle & self.needs[first].keys())
        path = [first, *networkx.shortest_path(self._graph(cycle), start, first)]
        names = {position: self.jobs[position].job.id for position in path}
        lines = []
        for job, needed in pairwise(path):
            reason, dataset = self.needs[job][needed][0]
            why = _EXPLANATIONS[reason].format(f"`{dataset}`" if dataset else "that node")
            lines.append(f"\n  {names[job]} follows {names[needed]}: it {why}")
        advice = "remove one of these, or add `reads_previous: [TABLE]` where old data is meant:"
        label = " -> ".join(names[position] for position in path)
        report.add(codes.CYCLE, self.jobs[path[0]].place, label, advice + "".join(lines))
