"""The list of pipelines, and each one's settings."""

import os
from dataclasses import dataclass
from datetime import datetime

from flask import Blueprint, render_template
from werkzeug import Response

from etlx_console import cron
from etlx_console.errors import Refused
from etlx_console.registry.pipelines import Pipeline
from etlx_console.registry.runs import Run
from etlx_console.state.states import Standing
from etlx_console.web.context import console, go_to, registry, text

pages = Blueprint("pipelines", __name__)


@dataclass(frozen=True)
class Summary:
    pipeline: Pipeline
    standing: Standing
    # Newest first.
    runs: list[Run]
    next_due: datetime | None


@pages.get("/")
def index() -> str:
    summaries = [_summary(pipeline) for pipeline in registry().pipelines.all()]
    return render_template("pipelines.html", summaries=summaries)


def _summary(pipeline: Pipeline) -> Summary:
    now = console().clock()
    jobs = [job for job in registry().jobs.all(pipeline.id) if not job.paused]
    due = [time for job in jobs for time in cron.next_times(job, now, 1)]
    runs = registry().runs.newest(14, pipeline=pipeline.id, mode="run")
    return Summary(pipeline, console().states.standing(pipeline), runs, min(due, default=None))


@pages.get("/pipelines/<int:id>/settings")
def settings(id: int) -> str:
    pipeline = registry().pipelines.get(id)
    return render_template(
        "settings.html",
        pipeline=pipeline,
        folder=console().folder.working_folder(pipeline),
        variables=_origins(pipeline),
    )


def _origins(pipeline: Pipeline) -> dict[str, str]:
    """Where each variable's value comes from. The values themselves never reach a template."""
    needed = console().workflows.latest(pipeline).plan.variables
    origins = {name: "environment" if name in os.environ else "" for name in needed}
    return origins | dict.fromkeys(registry().pipelines.variables(pipeline.id), "console")


@pages.post("/pipelines/<int:id>/name")
def rename(id: int) -> Response:
    registry().pipelines.rename(id, text("name"), was=text("was"))
    return go_to(".settings", id=id)


@pages.post("/pipelines/<int:id>/variables")
def set_variable(id: int) -> Response:
    pipeline = registry().pipelines.get(id)
    registry().pipelines.set_variable(pipeline.id, text("name").strip(), text("value"))
    return go_to(".settings", id=id)


@pages.post("/pipelines/<int:id>/variables/unset")
def unset_variable(id: int) -> Response:
    registry().pipelines.unset_variable(id, text("name"))
    return go_to(".settings", id=id)


@pages.post("/pipelines/<int:id>/delete")
def delete(id: int) -> Response:
    if text("name").strip() != registry().pipelines.get(id).name:
        raise Refused("To delete the pipeline, type its name exactly.")
    registry().pipelines.delete(id)
    return go_to(".index")
