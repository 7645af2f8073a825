"""A gate orders a run, and is no item in anything that people read or select."""

import json

import pytest

from compiler.passes.link.linked import W, make, model, quality, rule
from etlx_console.plans import Workflow
from etlx_exec import UsageError
from etlxc.diff.compare import diff_plans
from etlxc.views.graph.render import graph
from etlxc.views.lineage.events import as_json_lines
from etlxc.views.show import show
from runtime.parts import logs
from support import etl, item, section

RULES = [f"QUALITY.r{n}" for n in range(17)]
ITEMS = ["S.s", *RULES, *(f"T.m{n}" for n in range(17)), "LOG"]
READERS = [item(f"m{n}", load_sql=make(f"m{n}", "FROM s")) for n in range(17)]
GATED = (
    etl(model("s"))
    + quality(*(rule(f"r{n}", "s") for n in range(17)))
    + section("T", *READERS, runs_as="ETL", connection=W)
    + logs()
)


@pytest.fixture
def plan(project):
    plan = project.compile(GATED)
    assert [node.id for node in plan.nodes if node.is_gate] == ["after QUALITY.r16"]
    return plan


def test_a_run_reports_and_logs_items_alone(project, plan):
    ran = project.command("etlx-exec", "plan.json", "--json")
    events = [json.loads(line) for line in ran.stdout.splitlines()]
    assert [event["node"] for event in events if event["event"] == "node"] == ITEMS
    assert "after QUALITY" not in ran.stdout + ran.stderr + str(project.query("FROM run_log"))


def test_a_selector_passes_through_a_gate_and_never_starts_at_one(project, plan):
    def selected(selector):
        return list(project.run(only=selector, skip="LOG", dry_run=True).nodes)

    assert selected("1+m0") == ["S.s", *RULES, "T.m0"]
    assert selected("+*.r16") == ["S.s", "QUALITY.r16"]
    with pytest.raises(UsageError, match="matches no node"):
        selected("after*")


def test_the_console_lists_items_alone(plan):
    workflow = Workflow(1, 1, b"", plan, {})
    assert list(workflow.nodes) == [node.id for node in workflow.select("all")] == ITEMS
    assert list(workflow.sections) == ["S", "QUALITY", "T", "LOG"]
    assert workflow.needs_of(workflow.nodes["T.m0"]) == ["S.s", *RULES]


def test_a_catalog_is_told_of_items_alone(plan):
    events = list(as_json_lines(plan, plan.nodes, None, None, ()))
    assert len(events) == len(ITEMS)
    assert b"after QUALITY" not in b"".join(events)


def test_show_lists_the_items_behind_a_gate(plan):
    assert "after QUALITY" not in show(plan)
    assert f"-- needs S.s, {', '.join(RULES)}\n" in show(plan, {"T.m0"})


def test_show_counts_a_long_list_of_needs_unless_one_node_is_shown(project):
    plan = project.compile(etl(**{f"w{n}": make(f"w{n}") for n in range(102)}) + logs())
    assert "S.w99 and 2 more\n" in show(plan)
    assert "S.w101\n" in show(plan, {"LOG"})


@pytest.mark.parametrize(
    ("form", "dot"), [("mermaid", '((" "))'), ("dot", "[shape=point]"), ("svg", "<circle")]
)
def test_a_picture_draws_a_gate_as_a_dot_if_it_joins_selected_items(plan, form, dot):
    assert graph(plan, form).count(dot) == 1
    assert dot in graph(plan, form, {"QUALITY.r0", "T.m0"})
    assert dot not in graph(plan, form, {"S.s", "T.m0", "after QUALITY.r16"})


def test_the_diff_sees_a_node_move_behind_a_gate(project):
    writers = [item(f"w{n}", load_sql=make(f"w{n}")) for n in range(20)]
    listers = [item(f"c{n}", load_sql="SHOW TABLES") for n in range(20)]
    old = project.compile(etl(*writers[1:], *listers, writers[0]))
    new = project.compile(etl(*writers, *listers))
    assert any(node.is_gate for node in new.nodes)
    causes = {c.node: [cause.text for cause in c.causes] for c in diff_plans(old, new).changes}
    assert causes["S.c0"] == ["it now runs after `S.w0`, not before"]
