"""Tell a document's sections apart: those that run, QueryDocs, and commentary."""

from etlxc.ir.document import Document, Heading
from etlxc.passes.declare.headings import active_headings
from etlxc.passes.declare.item import Section, Workspace
from etlxc.passes.declare.keys import Keys
from etlxc.passes.declare.kinds import Kind, check_commentary, kind_of
from etlxc.passes.declare.querydoc import declare_querydoc, is_querydoc


def sort_sections(document: Document, workspace: Workspace) -> list[tuple[Kind, Section]]:
    """Put the document's QueryDocs in the library, and return its sections that have a kind."""
    report = workspace.report
    meaningful = [section for section in document.sections if not _is_prose(section)]
    active = active_headings(meaningful, report, repeats_matter=_matters)
    left_out = set(meaningful).difference(active)
    workspace.library.unavailable.update(each.title for each in left_out if not kind_of(each))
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


def _add_querydoc(section: Heading, workspace: Workspace) -> None:
    fields = active_headings(section.items, workspace.report)
    if section.code or any(field.code for field in fields):
        workspace.javascript.is_in_querydocs = True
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
