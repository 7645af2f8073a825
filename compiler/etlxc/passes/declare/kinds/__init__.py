"""The kinds of section. Each module's `declare` turns a section into jobs or other declarations."""

from collections.abc import Callable, Iterable
from importlib import import_module
from typing import NamedTuple, TypeVar

from etlxc.diagnostics import Place, Problem, Report, codes
from etlxc.ir.document import Heading
from etlxc.ir.mentions import KeyPlace
from etlxc.passes.declare.accounting import Accounting
from etlxc.passes.declare.item import Item, Section
from etlxc.passes.declare.key_table import asks_for_work
from etlxc.passes.declare.sites import NOWHERE, Site

Declared = TypeVar("Declared")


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


def each_item(section: Section, declare: Callable[[Item], Declared | None]) -> list[Declared]:
    """Declare a section's items one by one, so that a fault in one hides none in the next."""
    found: list[Declared] = []
    report = section.workspace.report
    for heading in section.headings:
        # A heading with neither metadata nor SQL only structures the prose.
        if heading.metadata_block or heading.blocks:
            with report:
                item = Item(section, heading)
                with Accounting(item.keys, report):
                    found += filter(None, [declare(item)])
    return found


def _check_no_items(items: Iterable[Heading], report: Report) -> None:
    for item in items:
        if asks_for_work(item.metadata):
            label = "this kind of section has no items, so this one does not run"
            report.add(codes.NO_EFFECT, item.span, label, "put it under another `#` heading")


def _spelling(section: Heading) -> str:
    return str(section.metadata.get("runs_as") or section.title).strip().upper()


def kind_place(section: Heading) -> Place:
    if section.metadata_block and section.metadata.get("runs_as"):
        return KeyPlace(section.metadata_block, ("runs_as",))
    return section.span
