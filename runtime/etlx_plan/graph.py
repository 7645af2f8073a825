"""Walk a plan's DAG. Importing networkx for this would slow every compile and run."""

import heapq
from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import TypeVar

from etlx_plan.plan import Node, Plan

Name = TypeVar("Name", bound=Hashable)
Links = Mapping[Name, Collection[Name]]


def needs_of(nodes: Iterable[Node]) -> dict[str, tuple[str, ...]]:
    return {node.id: node.needs for node in nodes}


def nodes_in_order(plan: Plan) -> list[Node]:
    """The plan's nodes, in the order of a serial run."""
    nodes = {node.id: node for node in plan.nodes}
    return [nodes[name] for name in run_order(needs_of(plan.nodes))]


class Gates:
    """A plan's gates, for those who show people its items alone."""

    def __init__(self, plan: Plan) -> None:
        # Each stands after the gates that it needs.
        self.nodes = {node.id: node for node in plan.nodes if node.is_gate}
        self._needs = needs_of(self.nodes.values())

    def behind(self, needs: Iterable[str]) -> list[str]:
        """These needs, with the items that each gate joins in its place."""
        return [name for name in nearest_first(self._needs, needs) if name not in self.nodes]


def invert(links: Links[Name]) -> dict[Name, list[Name]]:
    """Reverse the edges: map each node to the nodes that need it."""
    inverse: dict[Name, list[Name]] = {name: [] for name in links}
    for name, targets in links.items():
        for target in targets:
            inverse.setdefault(target, []).append(name)
    return inverse


def nearest_first(links: Mapping[Name, Iterable[Name]], start: Iterable[Name]) -> dict[Name, None]:
    """The starting nodes and all that the links lead to, breadth first, as an ordered set."""
    found = dict.fromkeys(start)
    queue = list(found)
    for name in queue:
        for target in links.get(name, ()):
            if target not in found:
                found[target] = None
                queue.append(target)
    return found


def reachable(links: Links[Name], start: Iterable[Name]) -> set[Name]:
    return set(nearest_first(links, start))


def run_order(needs: Links[Name]) -> list[Name]:
    """The order of a serial run: always the first node that is ready. Cycles are left out."""
    names = list(needs)
    position = {name: index for index, name in enumerate(names)}
    waiting = {name: len(needed) for name, needed in needs.items()}
    dependants = invert(needs)
    ready = [position[name] for name in names if not waiting[name]]
    order = []
    while ready:
        order.append(name := names[heapq.heappop(ready)])
        for dependant in dependants[name]:
            waiting[dependant] -= 1
            if not waiting[dependant]:
                heapq.heappush(ready, position[dependant])
    return order
