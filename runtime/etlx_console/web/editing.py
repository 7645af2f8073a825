"""Adding a pipeline, editing it, and looking through its versions."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from flask import Blueprint, render_template
from werkzeug import Response

from etlx_console import authoring, review, tools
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
        if held := _held(None, draft, text("source"), base=0):
            return held
        now = console().clock()
        pipeline = registry().pipelines.add(text("name"), draft, now, folder=folder, entry=entry)
    except Refused as error:
        return _editor(None, text("source"), problem=error)
    return go_to("workflow.overview", id=pipeline.id)


@pages.get("/pipelines/<int:id>/edit")
def edit(id: int) -> Page:
    pipeline, restored = registry().pipelines.get(id), optional_number("restore")
    source = registry().pipelines.source(id, restored or pipeline.version)
    return _editor(pipeline, source, base=pipeline.version)


@pages.post("/pipelines/<int:id>/edit")
def save(id: int) -> Page | Response:
    pipelines, typed = registry().pipelines, text("source")
    pipeline, base = pipelines.get(id), optional_number("replace") or number("base")
    try:
        if not text("check"):
            pipelines.check_latest(id, base)
        draft = _draft(pipeline, typed)
        in_use = (pipelines.source(id, pipeline.version), pipelines.plan(id, pipeline.version))
        if (draft.source, draft.plan) == in_use and not text("check"):
            raise Refused(
                f"There is nothing to save: it is the same as version {pipeline.version}."
            )
        draft = review.compared(console(), pipeline, draft)
        if held := _held(pipeline, draft, typed, base):
            return held
        note = text("note").strip()[:_LONGEST_NOTE]
        saved = registry().save(id, draft, console().clock(), after=base, note=note)
    except Refused as error:
        return _editor(pipelines.get(id), typed, base=base, problem=error)
    return go_to(".version", id=id, number=saved.version)


def _draft(pipeline: Pipeline, typed: str) -> Draft:
    """A folder's files are not kept, so its earlier version is restored from the plan."""
    if pipeline.folder and (restored := optional_number("restore")):
        pipelines = registry().pipelines
        warnings = pipelines.version(pipeline.id, restored).warnings
        return Draft("", pipelines.plan(pipeline.id, restored), warnings)
    return authoring.draft(typed, pipeline.folder, pipeline.entry)


def _held(pipeline: Pipeline | None, draft: Draft, typed: str, base: int) -> Page | None:
    """The editor again, if the draft is not to be saved yet."""
    if draft.plan is None or text("check"):
        return _editor(pipeline, typed, base=base, draft=draft)
    concerns = review.concerns(console(), pipeline, draft)
    # "Save anyway" holds only for the draft that was shown, so a later edit is reviewed too.
    seal = hashlib.sha256(repr((base, concerns)).encode() + draft.plan).hexdigest()
    if concerns and text("anyway") != seal:
        return _editor(pipeline, typed, base=base, draft=draft, concerns=concerns, seal=seal)
    return None


def _editor(
    pipeline: Pipeline | None,
    source: str,
    *,
    base: int = 0,
    draft: Draft | None = None,
    problem: Refused | None = None,
    concerns: Sequence[str] = (),
    seal: str = "",
) -> Page:
    page = render_template(
        "editor.html",
        pipeline=pipeline,
        source=source,
        base=base,
        draft=draft,
        problem=problem,
        concerns=concerns,
        seal=seal,
        rival=_rival(pipeline, base) if pipeline and isinstance(problem, Conflict) else None,
    )
    if problem:
        return page, status_of(problem)
    return page, 409 if concerns else 422 if draft and not draft.plan else 200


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


@pages.get("/pipelines/<int:id>/versions/<int:number>/sql")
def version_sql(id: int, number: int) -> str:
    workflow = console().workflows.get(id, number)
    return render_template(
        "version_sql.html", pipeline=registry().pipelines.get(id), workflow=workflow
    )


def _text_changes(id: int, old: int, new: int) -> list[str]:
    return changed_lines(*(registry().pipelines.source(id, each) for each in (old, new)))
