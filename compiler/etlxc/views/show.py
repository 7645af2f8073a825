"""The SQL that would run."""

from collections.abc import Container, Sequence
from functools import lru_cache

from etlx_plan.graph import Gates, nodes_in_order
from etlx_plan.listing import list_step
from etlx_plan.plan import Node, Plan

# Thousands of nodes may each need thousands, through a gate. A selected node lists them all.
_MOST_NEEDS = 100


def show(plan: Plan, only: Container[str] | None = None) -> str:
    """The items in the order of a serial run, with their holes spelt as placeholders."""
    nodes = [n for n in nodes_in_order(plan) if not n.is_gate and (only is None or n.id in only)]
    behind = lru_cache(Gates(plan).behind)
    most = _MOST_NEEDS if len(nodes) > 1 else len(plan.nodes)
    return "\n".join(_node(node, behind(node.needs), most) for node in nodes)


def _node(node: Node, needs: Sequence[str], most: int) -> str:
    header = [f"== {node.id} ({node.kind})"]
    if needs:
        rest = f" and {len(needs) - most:,} more" if len(needs) > most else ""
        header.append(f"needs {', '.join(needs[:most])}{rest}")
    comments = [f"-- {' '.join(line.split())}" for line in header]
    return "\n".join([*comments, *(line for step in node.steps for line in list_step(step))]) + "\n"
