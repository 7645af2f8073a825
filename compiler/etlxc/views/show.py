"""The SQL that would run."""

from collections.abc import Container

from etlx_plan.graph import nodes_in_order
from etlx_plan.listing import list_step
from etlx_plan.plan import Node, Plan


def show(plan: Plan, only: Container[str] | None = None) -> str:
    """The nodes in the order of a serial run, with their holes spelt as placeholders."""
    return "\n".join(_node(n) for n in nodes_in_order(plan) if only is None or n.id in only)


def _node(node: Node) -> str:
    header = [f"== {node.id} ({node.kind})"]
    if node.needs:
        header.append(f"needs {', '.join(node.needs)}")
    if node.is_gate:
        header.append("runs nothing: what needs it needs all of those")
    comments = [f"-- {' '.join(line.split())}" for line in header]
    return "\n".join([*comments, *(line for step in node.steps for line in list_step(step))]) + "\n"
