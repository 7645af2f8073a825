"""A pipeline's sections and items, and the buttons that run them."""

from collections import Counter

from flask import Blueprint, render_template, request
from werkzeug import Response

from etlx_console import tools
from etlx_console.errors import Refused
from etlx_console.plans import can_maintain
from etlx_console.registry.runs import Mode, Order
from etlx_console.state.day import ItemState
from etlx_console.targets import item_target
from etlx_console.web import charts
from etlx_console.web.context import (
    answer,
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
from etlx_plan.plan import Maintenance

pages = Blueprint("workflow", __name__, url_prefix="/pipelines/<int:id>")


@pages.get("")
def overview(id: int) -> str:
    """`pass` names the items that Next step is to pass over."""
    pipeline, date = registry().pipelines.get(id), suggested_date()
    day, passed = console().states.on(id, date, ask=True), request.args.getlist("pass")
    return render_template(
        "workflow.html",
        pipeline=pipeline,
        workflow=day.workflow,
        warnings=registry().pipelines.version(id, pipeline.version).warnings,
        date=date,
        day=day,
        next_step=day.next_step(passed),
        passed=passed,
        tallies={
            heading: Counter(day.items[node.id].status for node in nodes)
            for heading, nodes in day.workflow.sections.items()
        },
        activity=activity(id),
        unfinished=console().states.run_to_resume(id, date),
    )


@pages.get("/versions/<int:number>/graph.svg")
def graph(id: int, number: int) -> Response:
    return Response(console().workflows.get(id, number).picture, mimetype="image/svg+xml")


@pages.get("/item")
def item(id: int) -> str:
    """As it is now for the run date or, with `run`, as it was in that run."""
    pipeline, results, date = registry().pipelines.get(id), registry().results, suggested_date()
    run = optional_number("run")
    version = registry().runs.get(run).version if run else pipeline.version
    workflow = console().workflows.get(id, version)
    [node] = workflow.select(item_target(text("node")))
    if run:
        result, day = results.full(run, node.id), None
        state = ItemState(result.status, result) if result else ItemState()
    else:
        day = console().states.on(id, date, ask=True)
        state, shown = day.items[node.id], day.work(node.id)
        result = results.full(shown.run, shown.node) if shown else None
    history = results.of_item(id, result.item if run and result else node.id, charts.BARS)
    ran = [each for each in history if each.mode == "run" and each.duration is not None]
    return render_template(
        "item.html",
        pipeline=pipeline,
        workflow=workflow,
        version=version,
        node=node,
        date=date,
        day=day,
        state=state,
        result=result,
        history=history,
        charts=charts.charts(
            [charts.Point(r.run, r.at, r.status, r.duration, r.rows) for r in ran]
        ),
        activity=activity(id),
    )


@pages.get("/<any(clean, drop):mode>")
def confirm(id: int, mode: Maintenance) -> str:
    pipeline = registry().pipelines.get(id)
    workflow, date = console().workflows.latest(pipeline), run_date()
    ids = [node.id for node in workflow.select(text("target")) if can_maintain(node, mode)]
    arguments = [f"--{mode}", f"--date={date}", *tools.only(ids)]
    chores = tools.statements(workflow.json, *arguments) if ids else {}
    return render_template(
        "confirm.html",
        pipeline=pipeline,
        mode=mode,
        target=text("target"),
        date=date,
        chores=chores,
    )


@pages.post("/<any(run, rows, clean, drop):mode>")
def start(id: int, mode: Mode) -> Response:
    if mode in ("clean", "drop") and text("confirmed") != "yes":
        raise Refused("This removes data, so it needs a confirmation.")
    version, target = number("version"), text("target")
    order = Order(pipeline=id, version=version, mode=mode, target=target, date=run_date())
    return go_to("runs.run", id=console().orders.place(order, answer()))
