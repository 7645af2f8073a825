"""Jobs: their list, and the form that makes or changes one."""

from dataclasses import dataclass
from datetime import date, datetime

from flask import Blueprint, render_template
from werkzeug import Response

from etlx_console import cron
from etlx_console.cron_words import in_words
from etlx_console.errors import Choice, Refused, Unconfirmed
from etlx_console.registry.jobs import Job, Schedule
from etlx_console.registry.runs import Run
from etlx_console.targets import EVERYTHING, target_name
from etlx_console.web.context import answer, console, go_to, number, registry, text

pages = Blueprint("jobs", __name__)

_SUGGESTED = Schedule(cron="0 6 * * *", zone="UTC", target=EVERYTHING, days_back=1)


@dataclass(frozen=True)
class Summary:
    job: Job
    # Each time, with its run date.
    coming: dict[datetime, date]
    # Newest first.
    runs: list[Run]


@pages.get("/jobs")
@pages.get("/pipelines/<int:id>/jobs")
def index(id: int | None = None) -> str:
    summaries = [
        Summary(job, _coming(job, 3), registry().runs.newest(14, job=job.id))
        for job in registry().jobs.all(id)
    ]
    return render_template(
        "jobs.html",
        pipeline=None if id is None else registry().pipelines.get(id),
        names=registry().pipelines.names(),
        summaries=summaries,
    )


@pages.get("/pipelines/<int:id>/jobs/new")
def new(id: int) -> str:
    return _form(id, _SUGGESTED)


@pages.post("/pipelines/<int:id>/jobs/new")
def add(id: int) -> Response:
    registry().jobs.add(id, _typed_for(id), console().clock())
    return go_to(".index", id=id)


@pages.get("/jobs/<int:id>")
def edit(id: int) -> str:
    job = registry().jobs.get(id)
    return _form(job.pipeline, job)


@pages.post("/jobs/<int:id>")
def change(id: int) -> Response:
    pipeline = registry().jobs.get(id).pipeline
    registry().jobs.change(id, _typed_for(pipeline), console().clock(), revision=number("revision"))
    return go_to(".index", id=pipeline)


@pages.post("/jobs/<int:id>/<any(pause, unpause):action>")
def pause(id: int, action: str) -> Response:
    console().scheduler.pause(id, action == "pause")
    return go_to(".index", id=registry().jobs.get(id).pipeline)


@pages.post("/jobs/<int:id>/run")
def run_now(id: int) -> Response:
    job = registry().jobs.get(id)
    order = console().scheduler.order(job, console().clock())
    return go_to("runs.run", id=console().orders.place(order, answer()))


@pages.post("/jobs/<int:id>/delete")
def delete(id: int) -> Response:
    job = registry().jobs.get(id)
    if text("confirmed") != "yes":
        facts = [f"{in_words(job)}, it runs {target_name(job.target)}.", "Its past runs stay."]
        raise Unconfirmed(
            "Delete this job?", facts, [Choice("Delete it", "confirmed", "yes", True)]
        )
    console().scheduler.delete(id)
    return go_to(".index", id=job.pipeline)


@pages.get("/jobs/preview")
def preview() -> str:
    """A part of the form, drawn again as it is filled in."""
    try:
        schedule = _typed()
    except Refused as problem:
        return render_template("parts/coming.html", problem=problem)
    return render_template("parts/coming.html", schedule=schedule, coming=_coming(schedule, 5))


def _form(id: int, schedule: Schedule) -> str:
    pipeline = registry().pipelines.get(id)
    return render_template(
        "job.html",
        pipeline=pipeline,
        workflow=console().workflows.latest(pipeline),
        schedule=schedule,
        job=schedule if isinstance(schedule, Job) else None,
        coming=_coming(schedule, 5),
        zones=cron.zones(),
    )


def _typed() -> Schedule:
    typed = Schedule(text("cron"), text("zone"), text("target"), number("days_back"))
    return cron.checked(typed, console().clock())


def _typed_for(pipeline: int) -> Schedule:
    schedule = _typed()
    console().workflows.latest(registry().pipelines.get(pipeline)).select(schedule.target)
    return schedule


def _coming(schedule: Schedule, count: int) -> dict[datetime, date]:
    times = cron.next_times(schedule, console().clock(), count)
    return {due: cron.run_date(schedule, due) for due in times}
