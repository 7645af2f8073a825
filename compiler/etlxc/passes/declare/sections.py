"""Tell a document's sections apart: those that run, QueryDocs, and commentary."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from etlxc.cache.records import recall
from etlxc.cache.workers import turns
from etlxc.diagnostics import Report
from etlxc.ir.deferred import Deferred
from etlxc.ir.document import Document, Heading
from etlxc.ir.querydoc import CLAUSES, QueryDoc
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
_CLAUSES = frozenset(CLAUSES)


def sort_sections(
    documents: Sequence[Document], workspace: Workspace, usage: BlockUsage
) -> dict[str, list[tuple[Kind, Section]]]:
    """Put the QueryDocs in the library. Returns the sections that have a kind, by their file."""
    report = workspace.report
    active = [each for document in documents for each in _active(document, workspace, usage)]
    found: dict[str, list[tuple[Kind, Section]]] = defaultdict(list)
    querydocs = []
    for heading in active:
        with report:
            if kind := kind_of(heading):
                _check_fences(heading, usage, report)
                items = active_headings(heading.items, report)
                keys = Keys.of(heading, kind.section, workspace.javascript)
                section = Section(heading, keys, items, workspace, kind.item)
                found[heading.span.file.path].append((kind, section))
            elif heading.whole_stamp or is_querydoc(heading):
                querydocs.append(heading)
            else:
                _check_fences(heading, usage, report)
                check_commentary(heading, report)
    for heading in map(querydocs.__getitem__, turns(len(querydocs))):
        with report:
            _add_querydoc(heading, workspace, usage)
    return found


def _active(document: Document, workspace: Workspace, usage: BlockUsage) -> list[Heading]:
    """The sections that count. This reports what is wrong with the others."""
    report = workspace.report
    check_preamble(document.preamble, report)
    meaningful = [section for section in document.sections if not _is_prose(section)]
    active = active_headings(meaningful, report, repeats_matter=_matters)
    left_out = set(meaningful).difference(active)
    workspace.library.unavailable.update(each.title for each in left_out if not kind_of(each))
    for heading in set(document.sections).difference(active):
        with report:
            if heading not in left_out:
                _check_fences(heading, usage, report)
            elif not is_active(heading):
                # It would switch off the next section too.
                for problem in demoted_sections(heading, NOWHERE):
                    report.record(problem)
    return active


def _check_fences(section: Heading, usage: BlockUsage, report: Report) -> None:
    kind = kind_of(section) or (_QUERYDOC if is_querydoc(section) else None)
    problems = [*demoted_sections(section, kind.item if kind else NOWHERE)]
    if kind is None:
        problems += unread_work(section)
    elif kind.section:
        problems += misread_asides(section, kind.section)
        problems += usage.unused(section, kind.section)
    for problem in problems:
        report.record(problem)
    if kind is _QUERYDOC:  # it is recorded as a whole
        for item in section.items:
            _check_item(item, kind, usage, report)
    elif kind and kind.section:
        for item in map(section.items.__getitem__, turns(len(section.items))):
            check = partial(_check_item, item, kind, usage, report)
            recall(bool, check, bool, item.stamp, "fences", kind.item.value)


def _check_item(item: Heading, kind: Kind, usage: BlockUsage, report: Report) -> bool:
    if item.asides or not (kind is _QUERYDOC and _CLAUSES.issuperset(item.blocks)):
        with report:
            if is_active(item):
                problems = [*misread_asides(item, kind.item), *usage.unused(item, kind.item)]
            else:
                problems = [*hidden_items(item, kind.item)]
            for problem in problems:
                report.record(problem)
    return True


def _add_querydoc(section: Heading, workspace: Workspace, usage: BlockUsage) -> None:
    work = partial(_querydoc, section, usage, workspace.report)
    document, has_code = recall(bool, work, _has_code, section.whole_stamp, "querydoc")
    if _has_code(document.get()) if has_code is None else has_code:
        workspace.javascript.may_run_anywhere = True
        workspace.javascript.read_includes()
    # Its text alone says what it is, with a warning or without.
    entry = Deferred(document.get, section.whole_stamp)
    workspace.library.add(section.title, section.span.file.path, entry)


def _querydoc(section: Heading, usage: BlockUsage, report: Report) -> QueryDoc:
    _check_fences(section, usage, report)
    return declare_querydoc(section, active_headings(section.items, report), report)


def _has_code(document: QueryDoc) -> bool:
    return any(field.code for field in document.fields)


def _is_prose(section: Heading) -> bool:
    """Its `yaml` and `json` fences may be examples, which need not parse."""
    if section.stamp or section.whole_stamp:
        return False
    written = section.metadata_block.text if section.metadata_block else ""
    if section.problems and ("runs_" in written or "is_query" in written or kind_of(section)):
        return False
    has_content = any(item.metadata or item.blocks for item in section.items)
    return not (has_content or kind_of(section) or (section.metadata and not section.problems))


def _matters(section: Heading) -> bool:
    return bool(kind_of(section)) or is_querydoc(section)
