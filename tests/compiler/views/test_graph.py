import re
from xml.etree import ElementTree

import pytest

from etlxc.views.graph.diagram import Arrow, Box, Diagram
from etlxc.views.graph.dot import digraph
from etlxc.views.graph.mermaid import flowchart
from etlxc.views.graph.render import graph
from etlxc.views.graph.svg import svg
from support import etl, item, section

CONNECTION = "duckdb:w.duckdb"
LOGS = section("LOGS", connection=CONNECTION, save_log_sql="CREATE TABLE log AS FROM '<file>'")
PIPELINE = (
    etl(a="CREATE TABLE a AS SELECT 1 AS x", more="INSERT INTO a VALUES (2)")
    + section("QUALITY", item("sane", query="SELECT count(*) FROM a"), connection=CONNECTION)
    + section("ETL", item("b", load_sql="CREATE TABLE b AS FROM a"), connection=CONNECTION)
    + LOGS
)
HOSTILE = [
    '"]; click n0 "javascript:alert(1)',
    "<img src=x onerror=alert(1)> &amp; ]]>",
    "`**bold**` _x_ $$y$$ fa:fa-user #35;",
    "%%{init: {}}%% direction TB",
    "back\\slash\\",
    "größe 日本語",
]


def drawn(picture):
    root = ElementTree.fromstring(picture)
    nodes = {node.get("data-node"): node for node in root.findall(".//*[@data-node]")}
    edges = {
        (edge.get("data-from"), edge.get("data-to")): edge.get("class").split()[1]
        for edge in root.findall(".//*[@data-from]")
    }
    return nodes, edges


def label_of(node):
    return node.find("*[@class='label']").text


def test_mermaid_is_the_default(project):
    project.compile(PIPELINE)
    result = project.command("etlxc", "graph", "plan.json")
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.splitlines()[:13] == [
        "flowchart LR",
        '  n0["a<br>S · ETL"]',
        '  n1["more<br>S · ETL"]',
        '  n2["sane<br>QUALITY · quality rule"]',
        '  n3["b<br>ETL · ETL"]',
        '  n4["LOGS<br>logs · waits for 4"]',
        "  n0 -.-> n1",
        "  n0 --> n2",
        "  n1 --> n2",
        "  n0 --> n3",
        "  n1 --> n3",
        "  n2 -.-> n3",
        "  n3 -.- n4",
    ]


def test_dot_names_nodes_by_id(project):
    lines = graph(project.compile(PIPELINE), "dot").splitlines()
    assert '  "S.a" -> "ETL.b";' in lines
    assert '  "QUALITY.sane" -> "ETL.b" [style=dashed];' in lines
    assert '  "ETL.b" -> "LOGS" [style=dotted];' in lines


def test_svg_draws_a_table_through_its_writers(project):
    nodes, edges = drawn(graph(project.compile(PIPELINE), "svg"))
    assert list(nodes) == ["S.a", "S.more", "QUALITY.sane", "ETL.b", "LOGS"]
    assert nodes["QUALITY.sane"].get("class") == "node check"
    assert edges == {
        ("S.a", "S.more"): "dashed",
        ("S.more", "QUALITY.sane"): "solid",
        ("S.more", "ETL.b"): "solid",
        ("QUALITY.sane", "ETL.b"): "dashed",
        ("ETL.b", "LOGS"): "dotted",
    }


def test_svg_keeps_a_shortcut_that_carries_another_table(project):
    plan = project.compile(
        etl(a="CREATE TABLE a AS SELECT 1 x", b="CREATE TABLE b AS FROM a", c="FROM a, b")
    )
    assert drawn(graph(plan, "svg"))[1].keys() == {("S.a", "S.b"), ("S.a", "S.c"), ("S.b", "S.c")}


def test_many_waits_are_counted_and_not_drawn(project):
    tables = {f"t{n}": f"CREATE TABLE t{n} AS SELECT 1" for n in range(20)}
    nodes, edges = drawn(graph(project.compile(etl(**tables) + LOGS), "svg"))
    assert not edges
    assert "waits for 20" in "".join(nodes["LOGS"].itertext())


def test_only_draws_a_part(project):
    project.compile(PIPELINE)
    options = ("--format", "svg", "--only", "a,b", "-o", "out/part.svg")
    assert project.command("etlxc", "graph", "plan.json", *options).returncode == 0
    nodes, edges = drawn((project.root / "out/part.svg").read_text("utf-8"))
    assert (list(nodes), list(edges)) == (["S.a", "ETL.b"], [("S.a", "ETL.b")])


@pytest.mark.parametrize(
    ("call", "message"),
    [(["plan.json", "--only", "sanee"], "did you mean `sane`"), (["none.json"], "cannot read")],
)
def test_a_wrong_call_exits_2(project, call, message):
    project.compile(PIPELINE)
    result = project.command("etlxc", "graph", *call)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_a_chart_that_mermaid_would_refuse_gets_a_note(project):
    readers = {f"r{n}": "FROM a" for n in range(501)}
    project.compile(etl(a="CREATE TABLE a AS SELECT 1", **readers))
    result = project.command("etlxc", "graph", "plan.json")
    assert result.stdout.count("-->") == 501
    assert "too large for Mermaid" in result.stderr


def test_an_empty_diagram_is_an_empty_picture():
    assert drawn(svg(Diagram((), ()))) == ({}, {})


@pytest.mark.parametrize("text", HOSTILE)
def test_text_stays_text_in_mermaid(text):
    chart = flowchart(Diagram((Box(text, text),), (Arrow(text, text, text),)))
    label, on_arrow = re.fullmatch(
        r'flowchart LR\n  n0\["(.*)"\]\n  n0 -->\|"(.*)"\| n0\n', chart
    ).groups()
    assert label == on_arrow
    assert re.fullmatch(r"([^\W_]| |-|#\d+;)+", label)
    assert "direction TB" not in label
    assert re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label) == text


def test_text_stays_text_in_dot():
    box = Box('a"\\', '"\\N &lt;\nb')
    assert r'  "a\"\\" [label="\"\\N &amp;lt; b"];' in digraph(Diagram((box,), ()), {}).splitlines()


@pytest.mark.parametrize("text", [*HOSTILE, "tab\tand\nline"])
def test_text_stays_text_in_svg(text):
    nodes, _ = drawn(svg(Diagram((Box(text, text[:20]),), ())))
    assert label_of(nodes[text]) == " ".join(text[:20].split())


def test_a_control_character_leaves_the_svg_well_formed():
    nodes, _ = drawn(svg(Diagram((Box("a", "x\x00\x1by"),), ())))
    assert label_of(nodes["a"]) == "x y"


def test_a_long_name_loses_its_middle():
    name = "stg_" + "customer_" * 30 + "orders_v2"
    node = drawn(svg(Diagram((Box(name, name),), ())))[0][name]
    assert re.fullmatch(r"stg_customer\w*…\w*orders_v2", label_of(node))
    assert node.find("{*}title").text == name
