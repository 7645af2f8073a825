import pytest

from etlx_plan.plan import FORMAT, Edge, Node, Plan
from etlx_plan.storage import PlanError, parse_plan, to_json


def node(name, *needs):
    edges = tuple(Edge(needed, "declared") for needed in needs)
    return Node(
        id=name, kind="etl", file="p.md", needs=needs, edges=edges, reads=(), writes=(), steps=()
    )


def plan(*nodes, format=FORMAT):
    return Plan(format=format, nodes=nodes, datasets=())


def test_a_plan_reads_back_whole_even_with_a_byte_order_mark():
    original = plan(node("a"), node("b", "a"))
    assert parse_plan(b"\xef\xbb\xbf" + to_json(original)) == original


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (to_json(plan(node("a")))[:-9], "not a valid plan"),
        (to_json(plan()).decode().encode("utf-16"), "not UTF-8"),
        (to_json(plan(format=FORMAT + 1)), "upgrade etlxc"),
        (to_json(plan(node("a"), node("a"))), "two nodes have the id 'a'"),
        (to_json(plan(node("a", "b"))), "names the node 'b'"),
        (to_json(plan(node("a", "b"), node("b", "a"))), "cycle"),
    ],
)
def test_a_damaged_plan_is_refused(data, message):
    with pytest.raises(PlanError, match=message):
        parse_plan(data)
