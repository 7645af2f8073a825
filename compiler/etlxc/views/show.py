"""The SQL that would run."""

from collections.abc import Container

from etlx_plan.graph import run_order
from etlx_plan.listing import list_step
from etlx_plan.plan import Node, Plan


def show(plan: Plan, only: Container[str] | None = None) -> str:
    """The nodes in the order of a serial run, with their holes spelt as placeholders."""
    nodes = {node.id: node for node in plan.nodes}
    order = run_order({node.id: node.needs for node in plan.nodes})
    return "\n".join(_node(nodes[name]) for name in order if only is None or name in only)


def _node(node: Node) -> str:
    header = [f"== {node.id} ({node.kind})"]
    if node.needs:
        header.append(f"needs {', '.join(node.needs)}")
    comments = [f"-- {' '.join(line.split())}" for line in header]
    return "\n".join([*comments, *(line for step in node.steps for line in list_step(step))]) + "\n"
