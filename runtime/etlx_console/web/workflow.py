"""A pipeline's sections and items, and the buttons that run them."""

from collections import Counter

from flask import Blueprint, render_template
from werkzeug import Response

from etlx_console.errors import Refused
from etlx_console.plans import can_maintain, item_target
from etlx_console.registry.results import Result
from etlx_console.registry.runs import Mode, Order
from etlx_console.web import charts
from etlx_console.web.context import (
    console,
    go_to,
    number,
    optional_number,
    registry,
    run_date,
    suggested_date,
    text,
)
from etlx_console.web.runs import activity
from etlx_plan.listing import list_step
from etlx_plan.plan import Maintenance, Node
from etlx_plan.statement import Sql
from etlx_plan.text import display_lines
from etlx_plan.walk import find_all

pages = Blueprint("workflow", __name__, url_prefix="/pipelines/<int:id>")


@pages.get("")
def overview(id: int) -> str:
    pipeline, results, day = registry().pipelines.get(id), registry().results, suggested_date()
    workflow = console().workflows.latest(pipeline)
    latest = results.latest(id, workflow.nodes, "run", "clean", "drop")
    return render_template(
        "workflow.html",
        pipeline=pipeline,
        workflow=workflow,
        warnings=registry().pipelines.version(id, pipeline.version).warnings,
        date=day,
        next_step=console().orders.next_step(pipeline, day),
        results=latest,
        tallies={heading: _tally(nodes, latest) for heading, nodes in workflow.sections.items()},
        counts=results.latest(id, workflow.nodes, "rows"),
        activity=activity(id),
    )


def _tally(nodes: list[Node], latest: dict[str, Result]) -> Counter[str]:
    results = (latest[node.id] for node in nodes if node.id in latest)
    return Counter(result.status for result in results if result.mode == "run")


@pages.get("/versions/<int:number>/graph.svg")
def graph(id: int, number: int) -> Response:
    return Response(console().workflows.get(id, number).picture, mimetype="image/svg+xml")


@pages.get("/item")
def item(id: int) -> str:
    """As it is now or, with `run`, as it was in that run."""
    pipeline, results = registry().pipelines.get(id), registry().results
    run = optional_number("run")
    workflow = console().workflows.get(
        id, registry().runs.get(run).version if run else pipeline.version
    )
    [node] = workflow.select(item_target(text("node")))
    history = results.of_node(id, node.id, charts.BARS)
    shown = run or next((result.run for result in history), None)
    ran = [result for result in history if result.mode == "run" and result.duration is not None]
    return render_template(
        "item.html",
        pipeline=pipeline,
        workflow=workflow,
        node=node,
        listing="\n".join(line for step in node.steps for line in list_step(step)),
        date=suggested_date(),
        result=results.full(shown, node.id) if shown else None,
        history=history,
        charts=charts.charts(
            [charts.Point(r.run, r.at, r.status, r.duration, r.rows) for r in ran]
        ),
        activity=activity(id),
    )


@pages.get("/<any(clean, drop):mode>")
def confirm(id: int, mode: Maintenance) -> str:
    pipeline = registry().pipelines.get(id)
    nodes = console().workflows.latest(pipeline).select(text("target"))
    return render_template(
        "confirm.html",
        pipeline=pipeline,
        mode=mode,
        target=text("target"),
        date=run_date(),
        chores={node.id: _chore(node, mode) for node in nodes if can_maintain(node, mode)},
    )


def _chore(node: Node, mode: Maintenance) -> str:
    statements = find_all(Sql, (node.maintenance or {})[mode])
    return ";\n".join(display_lines(each.sql) for each in statements)


@pages.post("/<any(run, rows, clean, drop):mode>")
def start(id: int, mode: Mode) -> Response:
    if mode in ("clean", "drop") and text("confirmed") != "yes":
        raise Refused("This removes data, so it needs a confirmation.")
    version, target = number("version"), text("target")
    order = Order(pipeline=id, version=version, mode=mode, target=target, date=run_date())
    return go_to("runs.run", id=console().orders.place(order))
