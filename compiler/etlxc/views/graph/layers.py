"""The first stage of the layout: which column each box stands in."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from etlx_plan.graph import invert, reachable
from etlxc.views.graph.diagram import Diagram


def assign_layers(diagram: Diagram) -> dict[str, int]:
    """Every arrow points to a later layer, but for those that close a cycle."""
    sources: dict[str, list[str]] = {box.id: [] for box in diagram.boxes}
    for arrow in diagram.arrows:
        if arrow.source != arrow.target:
            sources[arrow.target].append(arrow.source)
    targets = invert(sources)
    roots_first = sorted(sources, key=lambda name: bool(sources[name]))
    order = list(_targets_first(targets, roots_first))[::-1]
    layers: dict[str, int] = {}
    for name in order:
        layers[name] = max((layers[s] + 1 for s in sources[name] if s in layers), default=0)

    # A box with more arrows out than in moves next to its first target, to shorten the lines.
    has_real_arrow = {arrow.source for arrow in diagram.arrows if arrow.line != "dotted"}
    for name in reversed(order):
        later = [layers[target] for target in targets[name] if layers[target] > layers[name]]
        if name in has_real_arrow and len(later) > len(sources[name]):
            layers[name] = min(later) - 1
    return layers


def _targets_first(targets: Mapping[str, list[str]], starts: Iterable[str]) -> Iterator[str]:
    """Depth-first post-order. networkx has it, but its import would double a drawing's time."""
    seen = set()
    path = [("", iter(starts))]
    while True:
        following = next((name for name in path[-1][1] if name not in seen), None)
        if following is not None:
            seen.add(following)
            path.append((following, iter(targets[following])))
        elif len(path) > 1:
            yield path.pop()[0]
        else:
            return


def connected_groups(diagram: Diagram) -> Sequence[list[str]]:
    """The connected components, each in the diagram's order."""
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
