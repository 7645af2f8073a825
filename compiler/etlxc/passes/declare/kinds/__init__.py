"""The kinds of section. Each module's `declare` turns a section into jobs or other declarations."""

from collections.abc import Callable, Iterable
from functools import partial
from importlib import import_module
from typing import NamedTuple, TypeVar, cast

from etlxc.cache.workers import turns
from etlxc.diagnostics import Place, Problem, Report, codes
from etlxc.ir.document import Heading
from etlxc.ir.jobs import Job
from etlxc.ir.mentions import KeyPlace
from etlxc.ir.questions import UNRECORDABLE
from etlxc.passes.declare.accounting import Accounting
from etlxc.passes.declare.item import Item, Section
from etlxc.passes.declare.key_table import asks_for_work
from etlxc.passes.declare.reuse import Declared, declare_once
from etlxc.passes.declare.sites import NOWHERE, Site

Found = TypeVar("Found")


class Kind(NamedTuple):
    # The module that declares it, if it has one.
    module: str
    section: Site
    item: Site


IMPORTS = Kind("", Site.IMPORTS, Site.IMPORT)
_UNSUPPORTED = Kind("", NOWHERE, NOWHERE)
_SPELLINGS = {
    "ETL ELT": Kind("etl", Site.ETL_SECTION, Site.ETL),
    "DATA_QUALITY DATAQUALITY QUALITY": Kind("quality", Site.RULES, Site.RULE),
    "MULTI_QUERIES STACKED_QUERIES": Kind("multi_queries", Site.STACK, Site.STACKED_QUERY),
    "SCRIPTS MODEL_SQL": Kind("scripts", Site.SCRIPTS, Site.SCRIPT),
    "EXPORTS": Kind("exports", Site.EXPORTS, Site.EXPORT),
    "LOGS OBSERVABILITY": Kind("logs", Site.LOGS, NOWHERE),
    "NOTIFY NOTIFICATION": Kind("notify", Site.MAILS, Site.MAIL),
    "ACTIONS": Kind("actions", Site.ACTIONS, Site.ACTION),
    "SOURCES": Kind("sources", Site.SOURCES, Site.SOURCE),
    "TESTS": Kind("tests", Site.TESTS, Site.TEST),
    "REQUIRES IMPORTS": IMPORTS,
    "REMOTE REMOTE_EXEC MODEL C7MODEL MODEL_DATA WORKFLOW ROLE": _UNSUPPORTED,
}
KINDS = {name: kind for names, kind in _SPELLINGS.items() for name in names.split()}


def kind_of(section: Heading) -> Kind | None:
    kind = KINDS.get(_spelling(section))
    if kind is None or section.metadata_block:
        return kind
    # With no metadata anywhere, `# Logs` or `# Workflow` is a heading of prose.
    return kind if any(item.metadata_block for item in section.items) else None


def declare_section(kind: Kind, section: Section) -> list[object]:
    if kind == _UNSUPPORTED:
        label = f"etlxc does not run {_spelling(section.heading)} sections"
        advice = "remove the section, or set `active: false`"
        raise Problem(codes.UNSUPPORTED, kind_place(section.heading), label, advice)
    declared: list[object] = []
    with Accounting(section.keys, section.workspace.report):
        if kind.module:
            declared += import_module(f"{__name__}.{kind.module}").declare(section)
    if not kind.item:
        _check_no_items(section.headings, section.workspace.report)
    return declared


def each_item(section: Section, declare: Callable[[Item], Found | None]) -> list[Found]:
    """Declare a section's items one by one, so that a fault in one hides none in the next."""
    found: list[Found] = []
    for heading in section.headings:
        declared = _declare_item(section, heading, lambda item: filter(None, [declare(item)]))
        section.workspace.javascript.targets += declared.targets
        found += cast(list[Found], declared.found)
    return found


def each_job(section: Section, declare: Callable[[Item], Job | None]) -> list[object]:
    return declare_items(section, lambda item: filter(None, [declare(item)]))


def declare_items(section: Section, declare: Callable[[Item], Iterable[object]]) -> list[object]:
    """As `each_item`, for a kind that only passes its items' results on. It uses records."""
    workspace, own = section.workspace, section.heading.stamp
    results: dict[int, Declared] = {}
    for position in turns(len(section.headings)):
        heading = section.headings[position]
        work = partial(_declare_item, section, heading, declare)
        stamp = workspace.stamp and own and heading.stamp
        results[position] = declared = declare_once(work, stamp, workspace.stamp, own)
        workspace.javascript.targets += declared.targets
        section.keys.allow(*declared.section_keys)
    return [each for position in sorted(results) for each in results[position].found]


def _declare_item(
    section: Section, heading: Heading, declare: Callable[[Item], Iterable[object]]
) -> Declared:
    # A heading with neither metadata nor SQL only structures the prose.
    if not (heading.metadata_block or heading.blocks):
        return Declared([])
    report = section.workspace.report
    with report, section.keys.reading() as section_keys:
        item, found = Item(section, heading), []
        with Accounting(item.keys, report):
            found = list(declare(item))
        if any(section.keys.inner()):
            section.workspace.project.questions.note(UNRECORDABLE)  # it has read keys within a key
        return Declared(found, item.offers, section_keys)
    return Declared([])


def _check_no_items(items: Iterable[Heading], report: Report) -> None:
    for item in items:
        if asks_for_work(item.metadata):
            label = "this kind of section has no items, so this one does not run"
            report.add(codes.NO_EFFECT, item.span, label, "put it under another `#` heading")


def _spelling(section: Heading) -> str:
    return (section.runs_as or section.title).strip().upper()


def kind_place(section: Heading) -> Place:
    if section.metadata_block and section.metadata.get("runs_as"):
        return KeyPlace(section.metadata_block, ("runs_as",))
    return section.span
