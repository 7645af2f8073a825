"""The number of edges grows with the number of items, and gates change no order."""

import pytest

from compiler.passes.link.linked import W, make, model, needs, quality, rule
from etlx_plan.graph import reachable
from etlxc.diff.compare import diff_plans
from support import etl, item, section


def titled(title, text):
    return text.replace("# S\n", f"# {title}\n")


def rules(title, *items):
    return section(title, *items, runs_as="DATA_QUALITY", connection=W)


def reader(n):
    return titled(f"M{n}", etl(model(f"m{n}", "FROM s")))


def check(n, table="s"):
    return rules(f"R{n}", rule(f"r{n}", table))


def logs(n):
    return section(f"L{n}", runs_as="LOGS", connection=W, save_log_sql="SELECT 1")


SHAPES = {
    "rules, then readers": lambda ns: ["".join([*map(check, ns), *map(reader, ns)])],
    "in turns": lambda ns: ["".join(check(n) + reader(n) for n in ns)],
    "a file each": lambda ns: [*map(reader, ns), *map(check, ns)],
    "a reader and a rule in each file": lambda ns: [reader(n) + check(n) for n in ns],
    "each rule needs a reader": lambda ns: [
        reader(n) + check(n, f"(FROM s EXCEPT FROM m{n})") for n in ns
    ],
    "another spelling": lambda ns: [
        "".join(map(check, ns)) + "".join(map(reader, ns)).replace("w.duckdb", "~/w.duckdb")
    ],
    "queries of the catalog": lambda ns: [
        "".join(map(reader, ns)) + titled("C", etl(**{f"c{n}": "SHOW TABLES" for n in ns}))
    ],
    "a glob over exports": lambda ns: [
        titled("A", etl(**{f"early{n}": "FROM 'out/*.csv'" for n in ns[::2]}))
        + titled("E", etl(**{f"e{n}": f"COPY s TO 'out/{n}.csv'" for n in ns}))
        + titled("G", etl(**{f"late{n}": "FROM 'out/*.csv'" for n in ns[::2]}))
    ],
    "waiters": lambda ns: ["".join([*map(reader, ns), *map(logs, ns)])],
}


def write(project, shape, size):
    for number, text in enumerate([etl(model("s")), *SHAPES[shape](range(size))]):
        project.write(f"definitions/{number:04}.md", text)


@pytest.mark.parametrize("shape", SHAPES)
def test_edges_grow_with_the_items(project, shape):
    write(project, shape, 100)
    nodes = project.compile().nodes
    assert sum(len(node.edges) for node in nodes) < 12 * len(nodes) < 12 * 220


@pytest.mark.parametrize("shape", SHAPES)
def test_gates_keep_the_order_that_direct_edges_give(project, monkeypatch, shape):
    def ancestors():
        found = needs(project)
        return {name: reachable(found, [name]) for name in found}

    write(project, shape, 40)
    with_gates = ancestors()
    for module in ("dag", "checks", "barriers", "possible"):
        monkeypatch.setattr(f"etlxc.passes.link.{module}.FAN", 1000)
    assert with_gates == ancestors()


def test_a_failed_rule_blocks_every_reader_through_a_gate(project):
    checks = [rule(f"r{n}", "(SELECT -1 AS v FROM s)" if n == 3 else "s") for n in range(20)]
    readers = titled(
        "T", etl(*(item(f"m{n}", load_sql=make(f"m{n}", "FROM s")) for n in range(20)))
    )
    result = project.run(etl(model("s")) + quality(*checks) + readers)
    statuses = [result.nodes[f"QUALITY.r{n}"].status for n in range(20)]
    assert statuses == ["ok"] * 3 + ["failed"] + ["ok"] * 16
    assert {result.nodes[f"T.m{n}"].status for n in range(20)} == {"blocked"}
    assert len(result.nodes) == 41
    mended = etl(model("s")) + quality(*checks).replace("-1 AS", "1 AS") + readers
    assert project.run(mended, resume=True).exit_status == 0
    assert project.query("FROM m19") == [(1,)]


def test_the_diff_names_the_readers_that_a_new_rule_stops_and_no_gate(project):
    def plan(count):
        return project.compile(etl(model("s")) + SHAPES["rules, then readers"](range(count))[0])

    changes = {change.node: change for change in diff_plans(plan(20), plan(21)).changes}
    assert sorted(changes) == ["M20.m20", "R20.r20"]
    assert any("M0.m0" in cause.text for cause in changes["R20.r20"].causes)
