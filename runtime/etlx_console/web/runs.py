"""The dashboard of past runs, and one run's page."""

from dataclasses import dataclass
from datetime import date
from statistics import median

from flask import Blueprint, g, render_template, request
from werkzeug import Response

from etlx_console.registry.results import Result
from etlx_console.registry.runs import SUCCEEDED, TROUBLED, Run
from etlx_console.web import charts
from etlx_console.web.context import (
    answer,
    console,
    go_to,
    optional_number,
    registry,
    run_date,
    text,
)

pages = Blueprint("runs", __name__)

_PAGE_SIZE = 25


@dataclass(frozen=True)
class Progress:
    run: Run
    results: list[Result]
    can_resume: bool
    # How many runs are queued behind it.
    waiting: int

    @property
    def ended(self) -> int:
        return sum(result.status not in ("queued", "running") for result in self.results)


@dataclass(frozen=True)
class Figures:
    runs: int
    succeeded: int
    troubled: int
    usual_duration: float | None


def activity(pipeline: int) -> Progress | None:
    """The run that is going or next in line, or else the last one."""
    runs = registry().runs.active(pipeline) or registry().runs.newest(1, pipeline=pipeline)
    return _progress(runs[0], waiting=len(runs) - 1) if runs else None


def _progress(run: Run, waiting: int = 0) -> Progress:
    results = registry().results.of_run(run.id)
    return Progress(run, results, console().states.can_resume(run), waiting)


@pages.app_template_global()
def made_up(run: Run) -> dict[date, int]:
    """A page may show one run several times, so this is worked out once for each request."""
    known: dict[int, dict[date, int]] = g.setdefault("made_up", {})
    if run.id not in known:
        known[run.id] = console().states.made_up(run)
    return known[run.id]


@pages.app_template_filter()
def shown_status(run: Run) -> str:
    is_made_up = run.status == "missed" and len(made_up(run)) == len(run.dates)
    return "made-up" if is_made_up else run.status


@pages.get("/runs")
@pages.get("/pipelines/<int:id>/runs")
def dashboard(id: int | None = None) -> str:
    runs = registry().runs
    recent = [run for run in runs.newest(charts.BARS, pipeline=id, mode="run") if not run.is_active]
    listed = runs.newest(
        _PAGE_SIZE + 1,
        pipeline=id,
        statuses=TROUBLED if text("show") == "failures" else None,
        before=optional_number("before"),
    )
    points = [
        charts.Point(
            run.id, run.started_at or run.due_at, shown_status(run), run.duration, run.rows
        )
        for run in recent
    ]
    return render_template(
        "dashboard.html",
        pipeline=None if id is None else registry().pipelines.get(id),
        names=registry().pipelines.names(),
        figures=_figures(recent),
        charts=charts.charts(points),
        runs=listed[:_PAGE_SIZE],
        has_older=len(listed) > _PAGE_SIZE,
    )


def _figures(runs: list[Run]) -> Figures:
    succeeded = [run.duration or 0 for run in runs if run.status in SUCCEEDED]
    troubled = sum(shown_status(run) in TROUBLED for run in runs)
    return Figures(len(runs), len(succeeded), troubled, median(succeeded) if succeeded else None)


@pages.get("/runs/<int:id>")
def run(id: int) -> str:
    found = registry().runs.get(id)
    return render_template(
        "run.html",
        pipeline=registry().pipelines.get(found.pipeline),
        progress=_progress(found),
        in_doubt=found.refusal.questions if found.refusal and found.resumes else (),
    )


@pages.post("/runs/<int:id>/cancel")
def cancel(id: int) -> Response:
    registry().runs.ask_to_stop(id, "kill" if text("force") else "cancel")
    return go_to(".run", id=id)


@pages.post("/runs/<int:id>/repeat")
def repeat(id: int) -> Response:
    """A row for a missed stretch has several dates, and `date` says which."""
    found = registry().runs.get(id)
    day = run_date() if text("date") else found.date
    return go_to(".run", id=console().orders.repeat(found, day, answer()))


@pages.post("/runs/<int:id>/resume")
def resume(id: int) -> Response:
    """A field for each node in doubt holds the decision about it."""
    done = [node for node, decision in request.form.items() if decision == "assume-done"]
    again = [node for node, decision in request.form.items() if decision == "repeat"]
    return go_to(".run", id=console().orders.resume(registry().runs.get(id), answer(), done, again))
