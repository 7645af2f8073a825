from itertools import combinations, pairwise
from random import Random

import pytest

from etlxc.views.graph.diagram import Arrow, Box, Diagram
from etlxc.views.graph.layout import BOX_HEIGHT, lay_out


def laid_out(size, pairs):
    boxes = tuple(Box(str(name), str(name)) for name in range(size))
    arrows = tuple(Arrow(str(source), str(target)) for source, target in pairs)
    return lay_out(Diagram(boxes, arrows), {box.id: 100 + int(box.id) % 7 * 10 for box in boxes})


def random_dag(seed, size=40):
    random = Random(seed)
    names = random.sample(range(size), size)
    return [pair for pair in combinations(names, 2) if random.random() < 0.01 * (1 + seed % 12)]


def touches(run, box, reach):
    return run.left < box.right and box.left < run.right and abs(run.y - box.y) < reach


def crossings(layout):
    curves = {
        (before.right, before.y, after.y)
        for arrow, route in layout.routes.items()
        for before, after in pairwise(
            [layout.boxes[arrow.source], *route, layout.boxes[arrow.target]]
        )
    }
    return sum(
        a[0] == b[0] and (a[1] - b[1]) * (a[2] - b[2]) < 0 for a, b in combinations(curves, 2)
    )


@pytest.mark.parametrize("seed", range(24))
def test_boxes_stand_apart_and_arrows_go_around_them(seed):
    pairs = random_dag(seed)
    layout = laid_out(40, pairs)
    boxes = list(layout.boxes.values())
    assert len(layout.routes) == len(pairs)
    assert not any(touches(a, b, BOX_HEIGHT) for a, b in combinations(boxes, 2))
    assert all(BOX_HEIGHT / 2 < box.y < layout.height - BOX_HEIGHT / 2 for box in boxes)
    assert all(0 < box.left < box.right < layout.width for box in boxes)
    for arrow, route in layout.routes.items():
        runs = [layout.boxes[arrow.source], *route, layout.boxes[arrow.target]]
        assert all(before.right < after.left for before, after in pairwise(runs))
        assert not any(touches(run, box, BOX_HEIGHT / 2 + 4) for run in route for box in boxes)


@pytest.mark.parametrize("fans_out", [True, False])
@pytest.mark.parametrize("seed", range(5))
def test_a_tree_in_any_order_has_no_crossing(seed, fans_out):
    random = Random(seed)
    names = random.sample(range(60), 60)
    pairs = [(names[random.randrange(child)], names[child]) for child in range(1, 60)]
    assert crossings(laid_out(60, pairs if fans_out else [pair[::-1] for pair in pairs])) == 0


def test_a_chain_2000_deep_is_one_straight_line():
    layout = laid_out(2000, pairwise(range(2000)))
    assert len({box.y for box in layout.boxes.values()}) == 1


def test_a_source_stands_next_to_its_reader():
    layout = laid_out(5, [(0, 1), (1, 2), (2, 3), (4, 3)])
    assert layout.boxes["4"].left == layout.boxes["2"].left


def test_long_arrows_in_a_deep_graph_take_linear_room():
    pairs = [*pairwise(range(600)), *((name // 2, name) for name in range(3, 600))]
    layout = laid_out(600, pairs)
    assert len(layout.routes) == len(pairs)
    assert sum(map(len, layout.routes.values())) < 10 * len(pairs)
    [over_the_top] = layout.routes[Arrow("299", "599")]
    assert over_the_top.y < min(box.y for box in layout.boxes.values()) - BOX_HEIGHT / 2


def test_boxes_with_no_arrows_fill_rows():
    layout = laid_out(1000, [])
    assert 0.5 < layout.width / layout.height < 3


def test_a_cycle_loses_one_arrow():
    layout = laid_out(4, [(3, 0), (0, 1), (1, 2), (2, 1)])
    assert {(a.source, a.target) for a in layout.routes} == {("3", "0"), ("0", "1"), ("1", "2")}


def test_what_follows_a_cycle_stays_after_it():
    layout = laid_out(3, [(1, 2), (2, 1), (2, 0)])
    assert Arrow("2", "0") in layout.routes
