"""A plan's DAG in each format."""

from collections.abc import Container

from etlx_plan.plan import Plan
from etlxc.views.graph.dag import COLOURS, dag_diagram, tidy_diagram
from etlxc.views.graph.dot import digraph
from etlxc.views.graph.mermaid import flowchart
from etlxc.views.graph.svg import svg


def graph(plan: Plan, form: str = "mermaid", only: Container[str] | None = None) -> str:
    if form == "svg":
        return svg(tidy_diagram(plan, only))
    diagram = dag_diagram(plan, only)
    if form == "dot":
        return digraph(diagram, COLOURS)
    return flowchart(diagram, {role: f"stroke:{colour}" for role, colour in COLOURS.items()})
