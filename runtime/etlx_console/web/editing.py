"""Adding a pipeline, editing it, and looking through its versions."""

from dataclasses import dataclass

from flask import Blueprint, render_template
from werkzeug import Response

from etlx_console import authoring, tools
from etlx_console.errors import Conflict, Refused
from etlx_console.registry.pipelines import Draft, Pipeline, Version
from etlx_console.web.context import (
    console,
    go_to,
    number,
    optional_number,
    registry,
    status_of,
    text,
)
from etlx_console.web.text_diff import changed_lines

pages = Blueprint("editing", __name__)

Page = tuple[str, int]
_LONGEST_NOTE = 200


@dataclass(frozen=True)
class Rival:
    """What others saved while this person was editing."""

    version: Version
    lines: list[str]


@pages.get("/pipelines/new")
def new() -> Page:
    return _editor(None, tools.example() if text("from") == "example" else "")


@pages.post("/pipelines/new")
def add() -> Page | Response:
    folder, entry = "", text("entry").strip()
    try:
        if text("from") == "folder":
            folder = authoring.project_folder(text("folder"), entry)
        draft = authoring.draft(text("source"), folder, entry)
        if draft.plan is None or text("check"):
            return _editor(None, text("source"), draft=draft)
        now = console().clock()
        pipeline = registry().pipelines.add(text("name"), draft, now, folder=folder, entry=entry)
    except Refused as error:
        return _editor(None, text("source"), problem=error)
    return go_to("workflow.overview", id=pipeline.id)


@pages.get("/pipelines/<int:id>/edit")
def edit(id: int) -> Page:
    pipeline = registry().pipelines.get(id)
    source = registry().pipelines.source(id, optional_number("restore") or pipeline.version)
    return _editor(pipeline, source, base=pipeline.version)


@pages.post("/pipelines/<int:id>/edit")
def save(id: int) -> Page | Response:
    pipelines, typed = registry().pipelines, text("source")
    pipeline, base = pipelines.get(id), optional_number("replace") or number("base")
    try:
        previous = pipelines.plan(id, pipeline.version)
        draft = authoring.draft(typed, pipeline.folder, pipeline.entry, previous)
        if draft.plan is None or text("check"):
            return _editor(pipeline, typed, base=base, draft=draft)
        if (draft.source, draft.plan) == (pipelines.source(id, pipeline.version), previous):
            raise Refused(
                f"There is nothing to save: it is the same as version {pipeline.version}."
            )
        note = text("note").strip()[:_LONGEST_NOTE]
        saved = pipelines.add_version(id, draft, console().clock(), after=base, note=note)
    except Refused as error:
        return _editor(pipelines.get(id), typed, base=base, problem=error)
    return go_to(".version", id=id, number=saved.version)


def _editor(
    pipeline: Pipeline | None,
    source: str,
    *,
    base: int = 0,
    draft: Draft | None = None,
    problem: Refused | None = None,
) -> Page:
    page = render_template(
        "editor.html",
        pipeline=pipeline,
        source=source,
        base=base,
        draft=draft,
        problem=problem,
        rival=_rival(pipeline, base) if pipeline and isinstance(problem, Conflict) else None,
    )
    return page, status_of(problem) if problem else 422 if draft and not draft.plan else 200


def _rival(pipeline: Pipeline, base: int) -> Rival:
    theirs = registry().pipelines.version(pipeline.id, pipeline.version)
    return Rival(theirs, _text_changes(pipeline.id, base, theirs.number))


@pages.get("/pipelines/<int:id>/versions")
def versions(id: int) -> str:
    pipelines = registry().pipelines
    return render_template(
        "versions.html", pipeline=pipelines.get(id), versions=pipelines.versions(id)
    )


@pages.get("/pipelines/<int:id>/versions/<int:number>")
def version(id: int, number: int) -> str:
    pipelines = registry().pipelines
    return render_template(
        "version.html",
        pipeline=pipelines.get(id),
        version=pipelines.version(id, number),
        lines=_text_changes(id, number - 1, number) if number > 1 else [],
    )


def _text_changes(id: int, old: int, new: int) -> list[str]:
    return changed_lines(*(registry().pipelines.source(id, each) for each in (old, new)))
