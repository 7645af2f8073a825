"""Find the nodes that stand in another place in a run, or wait for other nodes."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from etlx_plan.plan import Edge, Node
from etlxc.diff.result import Cause
from etlxc.diff.side import Side
from etlxc.diff.words import code, listed


class _Place(NamedTuple):
    # A bit for each writer that runs earlier.
    earlier: int = 0
    last: str = ""


def reordered(old: Side, new: Side, was: Mapping[str, str]) -> Iterator[tuple[str, Cause]]:
    """Each node that now sees a dataset after other writers than before."""
    now = {before: name for name, before in was.items()}
    for dataset in new.datasets:
        kept = {now.get(name) for name in old.writers[dataset]}
        bits = {name: 1 << n for n, name in enumerate(new.writers[dataset]) if name in kept}
        before = _places([now[name] for name in _users(old, dataset) if name in now], bits)
        for name, (earlier, last) in _places(_users(new, dataset), bits).items():
            if name in before and before[name].earlier != earlier:
                verb = "writes" if name in bits else "reads"
                when = f"after {code(last)}" if last else "before any other node"
                shown = code(new.datasets[dataset].name)
                yield name, Cause("data", f"it now {verb} {shown} {when} writes it")


def _users(side: Side, dataset: str) -> list[str]:
    return sorted({*side.readers[dataset], *side.writers[dataset]}, key=side.rank.__getitem__)


def _places(users: list[str], bits: Mapping[str, int]) -> dict[str, _Place]:
    place, places = _Place(), {}
    for name in users:
        places[name] = place
        place = _Place(place.earlier | bits[name], name) if name in bits else place
    return places


class Edges:
    """Changes to edges that no read or write explains. A reversed edge may change the data."""

    def __init__(self, old: Side, new: Side, was: Mapping[str, str]) -> None:
        self._old, self._new, self._was = old, new, was
        # For each new node and gate, the last place in the old run of what it stands for.
        self._old_rank = {name: old.rank[before] for name, before in was.items()}
        for gate in new.gates.nodes.values():
            self._old_rank[gate.id] = max(self._old_rank.get(name, -1) for name in gate.needs)

    def changes(self, name: str) -> Iterator[Cause]:
        old, new, was = self._old, self._new, self._was
        before, after = old.nodes[was[name]], new.nodes[name]
        unexplained = [edge for edge in after.edges if _is_unexplained(edge, after)]
        turned = self._ran_later([edge.node for edge in unexplained], old.rank[before.id])
        if turned:
            yield Cause("data", f"it now runs after {listed(turned)}, not before")
        if before.edges == after.edges:
            return
        declared = dict.fromkeys(edge.node for edge in unexplained if edge.reason == "declared")
        gained = (each for each in declared if each in was and was[each] not in before.needs)
        if waits := [each for each in gained if each not in turned]:
            yield Cause("docs", f"it now waits for {listed(waits)}")
        needs = {was.get(needed, needed) for needed in after.needs}
        lost = (
            e.node for e in before.edges if e.reason == "declared" and _is_unexplained(e, before)
        )
        if freed := [
            each for each in dict.fromkeys(lost) if each in new.nodes and each not in needs
        ]:
            is_turned = any(new.rank[each] > new.rank[name] for each in freed)
            yield Cause("data" if is_turned else "docs", f"it no longer waits for {listed(freed)}")

    def _ran_later(self, needs: list[str], rank: int) -> list[str]:
        """A gate is opened only if something behind it ran after that place."""

        def is_later(name: str) -> bool:
            return self._old_rank.get(name, -1) > rank

        return list(filter(is_later, self._new.gates.behind(filter(is_later, needs))))


def _is_unexplained(edge: Edge, node: Node) -> bool:
    return edge.reason in ("declared", "unanalysed") and edge.dataset not in node.reads
