"""Declare every section of every document."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

from etlxc.diagnostics import Report, Span, codes
from etlxc.diagnostics.redaction import redact_values
from etlxc.ir.code import Code
from etlxc.ir.deferred import Deferred, DeferredList
from etlxc.ir.document import Document, ParsedFile
from etlxc.ir.jobs import SOURCE_CHECK, Job, Pipeline
from etlxc.ir.questions import digest
from etlxc.ir.scope import Library, Scope
from etlxc.ir.sources import OutsideSource
from etlxc.ir.targets import Target
from etlxc.load.project import Project
from etlxc.passes.declare.conf import build_conf
from etlxc.passes.declare.imports import follow_imports
from etlxc.passes.declare.item import OtherPasses, Workspace
from etlxc.passes.declare.kinds import declare_section
from etlxc.passes.declare.outside import as_target, with_declarations_merged
from etlxc.passes.declare.reuse import DeferredJob
from etlxc.passes.declare.sections import sort_sections
from etlxc.passes.declare.settings import check_variables_are_used, read_settings
from etlxc.passes.declare.sites import Site
from etlxc.passes.declare.sqlx.declare import SqlxFrontEnd
from etlxc.passes.declare.unused_blocks import BlockUsage
from etlxc.sql.names import fold


def declare(
    files: Sequence[ParsedFile],
    project: Project,
    variables: Mapping[str, str],
    now: datetime | None,
    passes: OtherPasses,
    report: Report,
) -> Pipeline:
    documents = [file for file in files if isinstance(file, Document)]
    settings, host = read_settings(project, documents, variables, now, report)
    workspace = Workspace(project, Library(project.questions), host, report, passes, settings)
    running, imported = follow_imports(documents, workspace)
    if any(_may_interpolate(each.file.text) for each in (*running, *imported)):
        host.may_run_anywhere = True
        host.read_includes()
    # Every QueryDoc goes into the library before any item looks one up.
    sections = sort_sections([*running, *imported], workspace, BlockUsage(project))
    for document in imported:
        sections.pop(document.file.path, None)
    actions = [file for file in files if not isinstance(file, Document)]
    with report:
        if actions and settings.is_dataform:
            host.run_includes()
        elif actions:
            host.read_includes()
    workspace.stamp = (seen := host.digest()) and digest(seen, repr(settings.keys.values))

    sqlx = SqlxFrontEnd(workspace, actions)
    declared: list[object] = []
    for file in files:
        declared += sqlx.declared.get(file.file.path, ())
        for kind, section in sections.get(file.file.path, ()):
            with report:
                declared += (own := declare_section(kind, section))
                if kind.item is not Site.SOURCE and any(
                    isinstance(o, Job | DeferredJob) for o in own
                ):
                    settings.check_no_affixes()
    declared = [DeferredJob.of(each) if isinstance(each, Job) else each for each in declared]
    if not declared and not report.diagnostics:
        advice = "give a section a kind, such as `runs_as: ETL`, and items under `##` headings"
        report.add(codes.NOTHING_TO_RUN, Span(files[0].file), "the plan is empty", advice)
    declared += filter(None, [sqlx.warehouse])
    check_variables_are_used(variables, project.files, report)
    _check_one_builder(host.targets, report)
    sources = with_declarations_merged([s for s in declared if isinstance(s, OutsideSource)])
    host.targets += (as_target(source) for source in sources if source.is_referable)
    host.tables.close()
    jobs = _distinct((job for job in declared if isinstance(job, DeferredJob)), report)
    return Pipeline(
        # A source's checks precede its readers, wherever it is described.
        jobs=DeferredList(
            each.job for each in sorted(jobs, key=lambda job: job.kind != SOURCE_CHECK)
        ),
        others=(*sources, *(o for o in declared if not isinstance(o, DeferredJob | OutsideSource))),
        dormant=Deferred(lambda: frozenset([*_names([*running, *imported]), *sqlx.dormant])),
        front_matter=_front_matter(running),
        conf=build_conf([*running, *imported]) if workspace.needs_conf else None,
        scope=Scope("query", "", workspace.library, Code(host, is_on=True), ()),
    )


def _may_interpolate(text: str) -> bool:
    """A `.sql` file is read only once its item has a scope, so assume that it has `${` too."""
    # A search for one character is much faster than one for two.
    return ("$" in text and "${" in text) or ".sql" in text


def _check_one_builder(targets: Iterable[Target], report: Report) -> None:
    """Two models of one table would each undo the other's work."""
    seen: dict[tuple[str, ...], Target] = {}
    for target in targets:
        if target.node and not target.is_hand_written and (attachment := target.attachment):
            store = attachment.store.id if attachment.store else attachment.alias
            first = seen.setdefault((store, fold(target.stored_schema), fold(target.name)), target)
            if first.node != target.node:
                label = f"the model at {first.place.locate().describe()} builds this table too"
                advice = "give one of them another `table`, or make them one model"
                report.add(codes.BAD_MODEL, target.place, label, advice)


def _distinct(jobs: Iterable[DeferredJob], report: Report) -> tuple[DeferredJob, ...]:
    seen: dict[str, DeferredJob] = {}
    for job in jobs:
        if (first := seen.setdefault(job.id, job)) is not job:
            label = f"the node `{job.id}` is already declared at {first.job.get().place.describe()}"
            report.add(codes.REPEATED, job.job.get().place, label, "rename one of them")
    return tuple(seen.values())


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
