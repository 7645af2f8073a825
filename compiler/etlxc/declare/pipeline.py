"""Declare every section of every document."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from etlxc.declare.conf import build_conf
from etlxc.declare.headings import active_headings
from etlxc.declare.imports import follow_imports
from etlxc.declare.item import Section, Workspace
from etlxc.declare.jobs import Job, Pipeline
from etlxc.declare.keys import Keys
from etlxc.declare.querydoc import declare_querydoc, is_querydoc
from etlxc.declare.scope import Library
from etlxc.diagnostics import Report, Span, codes
from etlxc.javascript.host import Host
from etlxc.kinds import declare_section, kind_of, warn_if_meant_to_run
from etlxc.kinds.sources import OutsideSource
from etlxc.load.project import Project
from etlxc.models.targets import Target
from etlxc.parse.document import Document, Heading
from etlxc.secrets import redact_values
from etlxc.sqlx.parse import SqlxFile
from etlxc.sqlx.settings import read_settings

if TYPE_CHECKING:
    from etlxc.sqlx.declare import SqlxFrontEnd


def declare(
    files: Sequence[Document | SqlxFile],
    project: Project,
    variables: Mapping[str, str],
    report: Report,
) -> Pipeline:
    documents = [file for file in files if isinstance(file, Document)]
    settings = read_settings(project, report)
    host = Host(project, _project_config(settings, documents, variables))
    workspace = Workspace(project, Library(), host, report)
    running, imported = follow_imports(documents, workspace)
    # Every QueryDoc goes into the library before any item looks one up.
    sections = {document.file.path: _sections(document, workspace) for document in running}
    for document in imported:
        _sections(document, workspace)

    declared: list[object] = []
    sqlx = cache(lambda: _sqlx_front_end(workspace, settings))
    for file in files:
        if isinstance(file, SqlxFile):
            with report:
                declared += sqlx().declare(file)
        for heading, kind in sections.get(file.file.path, ()):
            with report:
                items = active_headings(heading.items, report)
                declared += declare_section(
                    kind, Section(heading, Keys.of(heading), items, workspace)
                )
    if not declared and not report.diagnostics:
        advice = "give a section a kind, such as `runs_as: ETL`, and items under `##` headings"
        report.add(codes.NOTHING_TO_RUN, Span(files[0].file), "the plan is empty", advice)
    host.targets += (_as_target(each) for each in declared if isinstance(each, OutsideSource))
    jobs = _distinct((job for job in declared if isinstance(job, Job)), report)
    dormant = {*_names([*running, *imported])} if _has_depends_on(jobs) else set()
    return Pipeline(
        jobs=jobs,
        others=tuple(other for other in declared if not isinstance(other, Job)),
        dormant=frozenset(dormant | (sqlx().dormant if len(files) > len(documents) else set())),
        front_matter=_front_matter(running),
        conf=build_conf([*running, *imported]) if workspace.needs_conf else None,
    )


def _sqlx_front_end(workspace: Workspace, settings: Keys) -> "SqlxFrontEnd":
    from etlxc.sqlx.declare import SqlxFrontEnd

    return SqlxFrontEnd(workspace, settings)


def _project_config(
    settings: Keys, documents: Sequence[Document], variables: Mapping[str, str]
) -> dict[str, Any]:
    """`dataform.projectConfig`. Later `vars` win: the settings, front matter, then `--var`."""
    merged: dict[str, Any] = {}
    for holder in (settings.values, *(document.front_matter for document in documents)):
        if isinstance(holder.get("vars"), dict):
            merged |= holder["vars"]
    schema = settings.values.get("defaultDataset") or "main"
    return {"vars": merged | dict(variables), "defaultSchema": schema}


def _as_target(source: OutsideSource) -> Target:
    title = source.title
    return Target(
        source.table or title,
        source.place,
        source.schema,
        source.connection,
        source.file,
        "",
        title,
    )


def _sections(document: Document, workspace: Workspace) -> list[tuple[Heading, str]]:
    """Put the document's QueryDocs in the library, and return its sections that have a kind."""
    report, path = workspace.report, document.file.path
    meaningful = [section for section in document.sections if not _is_prose(section)]
    active = active_headings(meaningful, report, repeats_matter=_matters)
    for section in set(meaningful).difference(active):
        if not kind_of(section):
            workspace.library.unavailable.add(section.title)
    found = []
    for section in active:
        with report:
            if kind := kind_of(section):
                found.append((section, kind))
            elif is_querydoc(section):
                fields = active_headings(section.items, report)
                if section.code or any(field.code for field in fields):
                    workspace.javascript.is_in_querydocs = True
                    workspace.javascript.read_includes()
                workspace.library.add(
                    section.title, path, declare_querydoc(section, fields, report)
                )
            else:
                warn_if_meant_to_run(section, report)
    return found


def _is_prose(section: Heading) -> bool:
    """Its `yaml` and `json` fences may be examples, which need not parse."""
    written = section.metadata_block.text if section.metadata_block else ""
    if section.problems and ("runs_" in written or "is_query" in written or kind_of(section)):
        return False
    has_content = any(item.metadata or item.blocks for item in section.items)
    return not (has_content or kind_of(section) or (section.metadata and not section.problems))


def _matters(section: Heading) -> bool:
    return bool(kind_of(section)) or is_querydoc(section)


def _distinct(jobs: Iterable[Job], report: Report) -> tuple[Job, ...]:
    seen: dict[str, Job] = {}
    for job in jobs:
        if (first := seen.setdefault(job.id, job)) is not job:
            label = f"the node `{job.id}` is already declared at {first.place.describe()}"
            report.add(codes.REPEATED, job.place, label, "rename one of them")
    return tuple(seen.values())


def _has_depends_on(jobs: Iterable[Job]) -> bool:
    return any(job.depends_on for job in jobs)


def _names(documents: Iterable[Document]) -> Iterable[str]:
    for document in documents:
        for section in document.sections:
            for heading in (section, *section.items):
                yield from (heading.id.lower(), heading.title.lower())


def _front_matter(documents: Iterable[Document]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for document in documents:
        for key, value in document.front_matter.items():
            merged.setdefault(key, redact_values(value, key))
    return merged
