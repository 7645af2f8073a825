"""The emit pass: lower each job to the plan's operations, transactions and locks.

>>> [step] = compile_items(a="DELETE FROM t; INSERT INTO t VALUES (1)").plan.nodes[0].steps
>>> [type(each).__name__ for each in step.connect + step.main.operations], step.atomic
(['Attach', 'Sql', 'Sql'], True)
"""

from collections import defaultdict

from etlx_plan.datasets import Dataset
from etlx_plan.plan import FORMAT, GATE, Node, Plan
from etlx_plan.walk import variables_of
from etlxc.cache.workers import turns
from etlxc.diagnostics import Report
from etlxc.ir.links import Gate
from etlxc.ir.pieces import Json, Pieces
from etlxc.passes.emit.nodes import Nodes, StoredNode


def emit(jobs: Nodes, datasets: list[Dataset | Json], report: Report) -> Pieces:
    """A job with an error is reported and left out."""
    analysis, links = jobs.analysis, jobs.links
    lowered: dict[int, Node | StoredNode] = {}
    for position in turns(len(analysis.jobs)):
        with report:
            lowered[position] = jobs.lower(position, report)
    gates = defaultdict(list)
    for gate in links.gates:
        gates[gate.after].append(_gate(gate, analysis.footprints[gate.after].job.file))
    nodes: list[Node | Json] = []
    variables: set[str] = set()
    for position in sorted(lowered):
        node = lowered[position]
        nodes += node if isinstance(node, Node) else node.piece, *gates.get(position, ())
        variables.update(variables_of(node) if isinstance(node, Node) else node.variables)
    rest = Plan(
        format=FORMAT,
        metadata=analysis.pipeline.front_matter,
        variables=tuple(sorted(variables)),
        stores=tuple(analysis.stores.values()),
        nodes=(),
        datasets=(),
        conf=analysis.pipeline.conf,
    )
    return Pieces(rest, nodes, datasets)


def _gate(gate: Gate, file: str) -> Node:
    name, _, edges = gate
    needs = tuple(edge.node for edge in edges)
    return Node(
        id=name, kind=GATE, file=file, needs=needs, edges=edges, reads=(), writes=(), steps=()
    )
