"""Over a range of dates, find the nodes that need to run only on the last one."""

from collections import defaultdict
from collections.abc import Sequence

from etlx_plan.changes import WHOLE, in_a_row
from etlx_plan.graph import reachable
from etlx_plan.operations import Attach, Guard, Rule
from etlx_plan.plan import Node
from etlx_plan.text import DateHole, NowHole, ScratchHole
from etlx_plan.walk import find_all


def needed_only_at_the_end(nodes: Sequence[Node]) -> set[str]:
    """They replace their whole output, and only other such nodes use it. `nodes` are in order."""
    if any(node.freshness is None or _reads_anything(node) for node in nodes if node.steps):
        return set()
    writers = defaultdict(list)
    for node in nodes:
        for dataset in node.writes:
            writers[dataset].append(node.id)
    position = {node.id: at for at, node in enumerate(nodes)}
    each_date = {node.id for node in nodes if node.steps and not _replaces_output(node)}
    uses: dict[str, list[str]] = {}
    for node in nodes:
        uses[node.id] = [id for each in (*node.reads, *node.writes) for id in writers[each]]
        # A node that reads before the writer gets the result of the date before.
        each_date.update(id for id in uses[node.id] if position[id] > position[node.id])
        uses[node.id] += (edge.node for edge in node.edges if edge.reason == "declared")
    return {node.id for node in nodes if node.steps} - reachable(uses, each_date)


def _reads_anything(node: Node) -> bool:
    return any(step.unanalysed for step in node.steps)


def _replaces_output(node: Node) -> bool:
    """A check must see each date, since its failure stops the range."""
    facts = node.freshness
    if facts is None or facts.always or node.when or not facts.outputs:
        return False
    dated = (DateHole, NowHole, ScratchHole)
    stores = list(find_all(Attach, node.steps))
    return (
        set(in_a_row(step.writes for step in node.steps).values()) <= set(WHOLE)
        and not any(any(find_all(kind, (facts.outputs, stores))) for kind in dated)
        and not any(any(find_all(kind, node.steps)) for kind in (Guard, Rule))
    )
