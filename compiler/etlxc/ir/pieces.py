"""What the emit pass gives: a plan, much of which may already be JSON."""

from typing import NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from etlx_plan.datasets import Dataset
from etlx_plan.layout import dataset_piece, join_pieces, node_piece
from etlx_plan.plan import Node, Plan

Part = TypeVar("Part", Node, Dataset)
# JSON that stays where its record has it. Copies would take as much memory as the plan.
Json = memoryview


class Pieces(NamedTuple):
    # All but the nodes and datasets.
    rest: Plan
    nodes: list[Node | Json]
    datasets: list[Dataset | Json]

    def to_plan(self) -> Plan:
        nodes = tuple([decoded(each, Node) for each in self.nodes])
        datasets = tuple([decoded(each, Dataset) for each in self.datasets])
        return replace(self.rest, nodes=nodes, datasets=datasets)

    def to_json(self) -> bytes:
        nodes = (node_piece(each) if isinstance(each, Node) else each for each in self.nodes)
        datasets = (dataset_piece(d) if isinstance(d, Dataset) else d for d in self.datasets)
        return join_pieces(self.rest, nodes, datasets)


def decoded(piece: Part | Json, kind: type[Part]) -> Part:
    return msgspec.json.decode(piece, type=kind) if isinstance(piece, Json) else piece
