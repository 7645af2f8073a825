"""A plan's DAG as a diagram."""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping

from etlx_plan.graph import invert, needs_of, reachable
from etlx_plan.plan import EdgeReason, Node, Plan
from etlxc.views.graph.diagram import Arrow, Box, Diagram, Line

# Nodes are coloured by purpose, because there are too many kinds to tell apart by colour.
COLOURS = {"build": "#4c6ef5", "check": "#12a373", "deliver": "#e08a1e", "record": "#8792a2"}
_ROLES = {
    "data_quality": "check",
    "assertion": "check",
    "source_check": "check",
    "exports": "deliver",
    "notify": "deliver",
    "actions": "deliver",
    "logs": "record",
}
_KIND_NAMES = {"etl": "ETL", "data_quality": "quality rule", "exports": "export"}
_CARRIES_DATA: set[EdgeReason] = {"declared", "reads"}
# More lines than this into one LOGS or NOTIFY node would hide the rest of the picture.
_MOST_WAITS = 6


def role_of(node: Node) -> str:
    return _ROLES.get(node.kind, "build")


def kind_name(node: Node) -> str:
    return _KIND_NAMES.get(node.kind, node.kind.replace("_", " "))


def dag_diagram(plan: Plan, only: Container[str] | None = None) -> Diagram:
    """Solid arrows carry data, dashed ones only keep an order, and dotted ones are waits."""
    nodes = {node.id: node for node in _drawn(plan, only)}
    lines = {name: _lines(node, nodes) for name, node in nodes.items()}
    boxes = tuple(_box(node) for node in nodes.values())
    return Diagram(boxes, tuple(arrow for name in nodes for arrow in _arrows(name, lines)))


def tidy_diagram(plan: Plan, only: Container[str] | None = None) -> Diagram:
    """As `dag_diagram`, but a table that several nodes write is drawn passing through each in turn.

    So a reader has one arrow, from the last writer, and not one from every writer.
    """
    diagram = dag_diagram(plan, only)
    nodes = _drawn(plan, only)
    earlier: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    for node in nodes:
        written = set(node.writes)
        for edge in node.edges:
            if edge.dataset in written:
                earlier[node.id, edge.dataset].add(edge.node)
    kept: set[tuple[str, str]] = set()
    for node in nodes:
        uses = {(edge.node, edge.dataset) for edge in node.edges}
        passed_on = {(name, use[1]) for use in uses for name in earlier.get(use, ())}
        kept.update((name, node.id) for name, _ in uses - passed_on)
    return Diagram(diagram.boxes, tuple(a for a in diagram.arrows if (a.source, a.target) in kept))


def _drawn(plan: Plan, only: Container[str] | None) -> list[Node]:
    """The selected items, and the gates that lie between two of them."""
    items = [node for node in plan.nodes if not node.is_gate and (only is None or node.id in only)]
    gates = needs_of(node for node in plan.nodes if node.is_gate)
    names = {node.id for node in items}
    before = reachable(gates, (need for node in items for need in node.needs))
    after = reachable(invert(gates), names)
    names |= before & after & gates.keys()
    return [node for node in plan.nodes if node.id in names]


def _box(node: Node) -> Box:
    if node.is_gate:
        return Box(node.id, "", is_junction=True)
    waits = sum(edge.reason == "waits" for edge in node.edges)
    section = node.section if node.item else ""
    details = (section, kind_name(node), f"waits for {waits}" if waits else "")
    return Box(node.id, node.item or node.id, " · ".join(filter(None, details)), role_of(node))


def _lines(node: Node, shown: Container[str]) -> dict[str, Line]:
    """One line for each need, by the strongest of its reasons."""
    lines: dict[str, Line] = {need: "dotted" for need in node.needs if need in shown}
    for edge in node.edges:
        if edge.node in lines and edge.reason != "waits" and lines[edge.node] != "solid":
            lines[edge.node] = "solid" if edge.reason in _CARRIES_DATA else "dashed"
    return lines


def _arrows(name: str, lines: Mapping[str, Mapping[str, Line]]) -> Iterator[Arrow]:
    own = lines[name]
    waits = {need for need, line in own.items() if line == "dotted"}
    if waits:  # waiting for a node implies waiting for what that one needs
        waits.difference_update(*(lines[need] for need in own))
    for need, line in own.items():
        if line != "dotted" or (need in waits and len(waits) <= _MOST_WAITS):
            yield Arrow(need, name, line=line)
