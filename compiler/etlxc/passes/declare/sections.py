"""Tell a document's sections apart: those that run, QueryDocs, and commentary."""

from etlxc.diagnostics import Report
from etlxc.ir.document import Document, Heading
from etlxc.ir.querydoc import CLAUSES
from etlxc.passes.declare.commentary import (
    check_commentary,
    check_preamble,
    demoted_sections,
    unread_work,
)
from etlxc.passes.declare.headings import active_headings
from etlxc.passes.declare.item import Section, Workspace
from etlxc.passes.declare.keys import Keys, is_active
from etlxc.passes.declare.kinds import Kind, kind_of
from etlxc.passes.declare.querydoc import declare_querydoc, is_querydoc
from etlxc.passes.declare.sites import NOWHERE, Site
from etlxc.passes.declare.unused_blocks import BlockUsage, hidden_items, misread_asides

_QUERYDOC = Kind("", Site.QUERYDOC, Site.FIELD)


def sort_sections(
    document: Document, workspace: Workspace, usage: BlockUsage
) -> list[tuple[Kind, Section]]:
    """Put the document's QueryDocs in the library, and return its sections that have a kind."""
    report = workspace.report
    check_preamble(document.preamble, report)
    meaningful = [section for section in document.sections if not _is_prose(section)]
    active = active_headings(meaningful, report, repeats_matter=_matters)
    left_out = set(meaningful).difference(active)
    workspace.library.unavailable.update(each.title for each in left_out if not kind_of(each))
    for heading in document.sections:
        with report:
            if heading not in left_out:
                _check_fences(heading, usage, report)
            elif not is_active(heading):
                # It would switch off the next section too.
                for problem in demoted_sections(heading, NOWHERE):
                    report.record(problem)
    found = []
    for heading in active:
        with report:
            if kind := kind_of(heading):
                items = active_headings(heading.items, report)
                keys = Keys.of(heading, kind.section, workspace.javascript)
                found.append((kind, Section(heading, keys, items, workspace, kind.item)))
            elif is_querydoc(heading):
                _add_querydoc(heading, workspace)
            else:
                check_commentary(heading, report)
    return found


def _check_fences(section: Heading, usage: BlockUsage, report: Report) -> None:
    kind = kind_of(section) or (_QUERYDOC if is_querydoc(section) else None)
    problems = [*demoted_sections(section, kind.item if kind else NOWHERE)]
    if kind is None:
        problems += unread_work(section)
    elif kind.section:
        problems += misread_asides(section, kind.section)
        problems += usage.unused(section, kind.section)
        expected = frozenset(CLAUSES if kind is _QUERYDOC else ())
        for item in section.items:
            if not item.asides and expected.issuperset(item.blocks):
                continue
            if is_active(item):
                problems += misread_asides(item, kind.item)
                problems += usage.unused(item, kind.item)
            else:
                problems += hidden_items(item, kind.item)
    for problem in problems:
        report.record(problem)


def _add_querydoc(section: Heading, workspace: Workspace) -> None:
    fields = active_headings(section.items, workspace.report)
    if section.code or any(field.code for field in fields):
        workspace.javascript.may_run_anywhere = True
        workspace.javascript.read_includes()
    document = declare_querydoc(section, fields, workspace.report)
    workspace.library.add(section.title, section.span.file.path, document)


def _is_prose(section: Heading) -> bool:
    """Its `yaml` and `json` fences may be examples, which need not parse."""
    written = section.metadata_block.text if section.metadata_block else ""
    if section.problems and ("runs_" in written or "is_query" in written or kind_of(section)):
        return False
    has_content = any(item.metadata or item.blocks for item in section.items)
    return not (has_content or kind_of(section) or (section.metadata and not section.problems))


def _matters(section: Heading) -> bool:
    return bool(kind_of(section)) or is_querydoc(section)
