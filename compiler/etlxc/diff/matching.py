"""Pair the nodes of two plans, also where a node has a new id."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable

from etlx_plan.listing import list_step
from etlx_plan.plan import Node
from etlxc.diff.side import Side


def match_nodes(old: Side, new: Side) -> dict[str, str]:
    """For each node of the new plan that the old one has, its old id."""
    was = {name: name for name in new.nodes if name in old.nodes}
    for likeness in (_work, _writes):
        taken = {*was.values()}
        gone = _group((node for node in old.plan.nodes if node.id not in taken), likeness)
        come = _group((node for node in new.plan.nodes if node.id not in was), likeness)
        for key, names in come.items():
            if key and len(names) == 1 and len(gone[key]) == 1:
                was[names[0]] = gone[key][0]
    return was


def listing(node: Node) -> list[str]:
    parts = (part for step in node.steps for part in list_step(step, translated=False))
    return [line for part in parts for line in part.split("\n")]


def _group(nodes: Iterable[Node], key: Callable[[Node], Hashable]) -> dict[Hashable, list[str]]:
    groups: dict[Hashable, list[str]] = defaultdict(list)
    for node in nodes:
        groups[key(node)].append(node.id)
    return groups


def _work(node: Node) -> str:
    """The node's SQL without the node's name, which may also be its table's name."""
    return re.sub(rf"\b{re.escape(node.item or node.id)}\b", "", "\n".join(listing(node)))


def _writes(node: Node) -> tuple[str, ...]:
    return node.writes
