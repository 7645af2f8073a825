import json

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from etlx_plan.datasets import Column, Dataset, Influence, Input
from etlx_plan.layout import dataset_piece, join_pieces, node_piece
from etlx_plan.plan import FORMAT, Node, Plan, Step, Work
from etlx_plan.statement import Sql
from etlx_plan.storage import parse_plan, to_json

texts = st.text('a"\\\n\r\x0b\x1c\x85\u2028,]}é', max_size=4)
keys = st.sampled_from(["sql", "inputs", "maintenance", "nodes"]) | texts
values = st.recursive(
    texts | st.integers(-9, 9) | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=8,
)


def plan_of(lines, metadata):
    step = Step("main", main=Work(operations=(Sql(tuple(lines)),)))
    node = Node(id="n", kind="etl", file="", needs=(), reads=(), writes=(), steps=(step,))
    node = msgspec.structs.replace(node, metadata=metadata, maintenance={"rows": step})
    columns = tuple(Column(line, "resolved", (Input("d", line, "identity"),)) for line in lines)
    influences = tuple(Influence("d", line, "join") for line in lines)
    datasets = tuple(Dataset(id, "", "", "table", columns, influences) for id in "de")
    return Plan(format=FORMAT, metadata=metadata, nodes=(node,), datasets=datasets)


@given(st.lists(texts, max_size=3), st.dictionaries(keys, values, max_size=3))
def test_any_text_and_metadata_are_read_back(lines, metadata):
    plan = plan_of(lines, metadata)
    assert json.loads(to_json(plan)) == json.loads(msgspec.json.encode(plan))
    assert parse_plan(to_json(plan)) == plan


def test_a_plan_is_joined_from_pieces_that_were_written_apart():
    plan = plan_of(["SELECT 1", "FROM t"], {"owner": "ops"})
    nodes, datasets = map(node_piece, plan.nodes), map(dataset_piece, plan.datasets)
    frame = Plan(format=FORMAT, metadata=plan.metadata, nodes=(), datasets=())
    assert join_pieces(frame, nodes, datasets) == to_json(plan)


def test_each_line_of_sql_and_each_column_has_a_line():
    lines = [line.strip(" ,") for line in to_json(plan_of(["a", "b"], {})).decode().splitlines()]
    assert '"a"' in lines and '"b"' in lines
    inputs = '[{"dataset":"d","column":"a","kind":"identity"}]'
    assert f'{{"name":"a","status":"resolved","inputs":{inputs}}}' in lines
