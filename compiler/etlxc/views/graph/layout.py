"""A layered layout, left to right, in time close to linear in the size of the diagram."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from math import isqrt

from etlxc.views.graph.diagram import Arrow, Diagram
from etlxc.views.graph.layers import assign_layers, connected_groups
from etlxc.views.graph.slots import Slot, order, place

BOX_HEIGHT = 46
_ROW = BOX_HEIGHT + 16
_LANE = 10
_MARGIN = 20
_NARROWEST_GUTTER, _WIDEST_GUTTER = 52, 240
# A long arrow gets a lane in each column that it crosses, up to this many on average. More would be
# quadratic in a deep graph, so the longest arrows pass above the picture instead.
_LANES_PER_ARROW = 8


@dataclass(frozen=True)
class Segment:
    """A horizontal line: the centre line of a box, or a part of an arrow."""

    left: int
    right: int
    y: int


@dataclass(frozen=True)
class Layout:
    width: int
    height: int
    boxes: Mapping[str, Segment]
    # The segments between an arrow's two boxes.
    routes: Mapping[Arrow, Sequence[Segment]]


def lay_out(diagram: Diagram, widths: Mapping[str, int]) -> Layout:
    """Joined groups stand one below the other, and then the boxes that have no arrow, in rows.

    An arrow that closes a cycle gets no route.
    """
    layers = assign_layers(diagram)
    groups = connected_groups(diagram)
    joined = [group for group in groups if len(group) > 1]
    loose = [group[0] for group in groups if len(group) == 1]
    depth = max(layers.values(), default=0) + 1
    per_row = max(depth, isqrt(len(loose) // 2))
    layers |= {name: index % per_row for index, name in enumerate(loose)}

    slots = {name: Slot(_ROW) for name in layers}
    arrows = [arrow for arrow in diagram.arrows if layers[arrow.source] < layers[arrow.target]]
    lanes = _open_lanes(arrows, layers, slots)
    bottom = 0.0
    for group in joined:
        bottom = _arrange(_columns(group, layers, slots), bottom)
    for index, name in enumerate(loose):
        slots[name].y = bottom + (index // per_row + 0.5) * _ROW

    spans = _column_spans(layers, widths, slots)
    boxes = {name: Segment(*spans[layers[name]], _pixel(slot.y)) for name, slot in slots.items()}
    routes = {
        arrow: _route(spans, layers[arrow.source] + 1, layers[arrow.target], lanes.get(arrow))
        for arrow in arrows
    }
    lowest = max([bottom, *(slot.y + _ROW / 2 for slot in slots.values())])
    return Layout(spans[-1][1] + _MARGIN, _pixel(lowest) + _MARGIN, boxes, routes)


def _pixel(y: float) -> int:
    return round(y) + _MARGIN


def _open_lanes(
    arrows: Sequence[Arrow], layers: Mapping[str, int], slots: Mapping[str, Slot]
) -> dict[Arrow, list[Slot]]:
    """Give each long arrow its lanes. Arrows with the same source or target share them."""
    crossed = {arrow: range(layers[arrow.source] + 1, layers[arrow.target]) for arrow in arrows}
    leaving = Counter(arrow.source for arrow in arrows if crossed[arrow])
    arriving = Counter(arrow.target for arrow in arrows if crossed[arrow])
    shared: dict[tuple[object, int], Slot] = {}
    links: dict[tuple[Slot, Slot], None] = {}
    lanes = {}
    for arrow in _affordable(crossed):
        fans_out = leaving[arrow.source] >= arriving[arrow.target]
        bundle = (fans_out, arrow.source if fans_out else arrow.target, arrow.line)
        lanes[arrow] = [shared.setdefault((bundle, n), Slot(_LANE, True)) for n in crossed[arrow]]
        links |= dict.fromkeys(pairwise([slots[arrow.source], *lanes[arrow], slots[arrow.target]]))
    for left, right in links:
        left.right.append(right)
        right.left.append(left)
    return lanes


def _affordable(crossed: Mapping[Arrow, range]) -> Iterator[Arrow]:
    budget = _LANES_PER_ARROW * len(crossed)
    for arrow in sorted(crossed, key=lambda arrow: len(crossed[arrow])):
        budget -= len(crossed[arrow])
        if budget >= 0:
            yield arrow


def _columns(
    group: Sequence[str], layers: Mapping[str, int], slots: Mapping[str, Slot]
) -> list[list[Slot]]:
    """A group's boxes in the diagram's order, and then the lanes that lead from them."""
    columns: list[list[Slot]] = [[] for _ in range(max(layers[name] for name in group) + 1)]
    for name in group:
        columns[layers[name]].append(slots[name])
    for column, following in pairwise(columns):
        following += dict.fromkeys(next for slot in column for next in slot.right if next.is_lane)
    return columns


def _arrange(columns: Sequence[list[Slot]], top: float) -> float:
    """Give a group's slots their heights, from `top` down. Returns the group's lower edge."""
    order(columns)
    place(columns)
    slots = [slot for column in columns for slot in column]
    shift = top - min(slot.y - slot.height / 2 for slot in slots)
    for slot in slots:
        slot.y += shift
    return max(slot.y + slot.height / 2 for slot in slots) + _LANE


def _column_spans(
    layers: Mapping[str, int], widths: Mapping[str, int], slots: Mapping[str, Slot]
) -> list[tuple[int, int]]:
    """Each column's left and right edge. A gutter is wider where its arrows are steeper."""
    count = max(layers.values(), default=0) + 1
    widest, gutters = [0] * count, [_NARROWEST_GUTTER] * count
    for name, layer in layers.items():
        widest[layer] = max(widest[layer], widths[name])
        drop = max((abs(other.y - slots[name].y) for other in slots[name].right), default=0)
        gutters[layer] = max(gutters[layer], min(round(drop / 6), _WIDEST_GUTTER))
    lefts = accumulate(map(sum, zip(widest, gutters, strict=True)), initial=_MARGIN)
    return [(left, left + width) for left, width in zip(lefts, widest, strict=False)]


def _route(
    spans: Sequence[tuple[int, int]], first: int, end: int, lanes: Sequence[Slot] | None
) -> list[Segment]:
    if lanes is None:
        return [Segment(spans[first][0], spans[end - 1][1], _MARGIN // 2)]
    return [Segment(*spans[layer], _pixel(lane.y)) for layer, lane in enumerate(lanes, first)]
