"""The first stage of the layout: which column each box stands in."""

from collections import deque
from collections.abc import Iterator, Sequence

from etlx_plan.graph import invert, reachable
from etlxc.views.graph.diagram import Diagram


def assign_layers(diagram: Diagram) -> dict[str, int]:
    """Every arrow points to a later layer, but for those that close a cycle."""
    sources: dict[str, list[str]] = {box.id: [] for box in diagram.boxes}
    for arrow in diagram.arrows:
        if arrow.source != arrow.target:
            sources[arrow.target].append(arrow.source)
    targets = invert(sources)
    order = list(_sources_first(sources, targets))
    layers: dict[str, int] = {}
    for name in order:
        layers[name] = max((layers[s] + 1 for s in sources[name] if s in layers), default=0)

    # A box with more arrows out than in moves up to its first target, which shortens the lines.
    working = {arrow.source for arrow in diagram.arrows if arrow.line != "dotted"}
    for name in reversed(order):
        later = [layers[target] for target in targets[name] if layers[target] > layers[name]]
        if name in working and len(later) > len(sources[name]):
            layers[name] = min(later) - 1
    return layers


def _sources_first(sources: dict[str, list[str]], targets: dict[str, list[str]]) -> Iterator[str]:
    """A topological order, which enters a cycle at its first box."""
    waiting = {name: len(before) for name, before in sources.items()}
    ready = deque(name for name, count in waiting.items() if not count)
    unvisited = (name for name in sources if name in waiting)
    while waiting:
        name = ready.popleft() if ready else next(unvisited)
        del waiting[name]
        yield name
        for target in targets[name]:
            if target in waiting:
                waiting[target] -= 1
                if not waiting[target]:
                    ready.append(target)


def connected_groups(diagram: Diagram) -> Sequence[list[str]]:
    """The boxes that arrows join, in the diagram's order."""
    neighbours: dict[str, list[str]] = {box.id: [] for box in diagram.boxes}
    for arrow in diagram.arrows:
        neighbours[arrow.source].append(arrow.target)
        neighbours[arrow.target].append(arrow.source)
    first: dict[str, str] = {}
    groups: dict[str, list[str]] = {}
    for name in neighbours:
        if name not in first:
            first |= dict.fromkeys(reachable(neighbours, [name]), name)
        groups.setdefault(first[name], []).append(name)
    return list(groups.values())
