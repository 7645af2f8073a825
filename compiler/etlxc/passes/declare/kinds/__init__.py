"""The kinds of section. Each module's `declare` turns a section into jobs or other declarations."""

from collections.abc import Callable, Iterable
from importlib import import_module
from typing import NamedTuple, TypeVar

from etlxc.diagnostics import Place, Problem, Report, codes
from etlxc.diagnostics.suggestions import Suggestion, near_miss
from etlxc.ir.document import Heading
from etlxc.ir.mentions import KeyPlace
from etlxc.passes.declare.item import Item, Section
from etlxc.passes.declare.key_table import asks_for_work, keys_at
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
        raise Problem(codes.UNSUPPORTED, _kind_place(section.heading), label, advice)
    declared: list[object] = []
    with section.keys.accounted(section.workspace.report):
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
                with item.keys.accounted(report):
                    found += filter(None, [declare(item)])
    return found


def check_commentary(section: Heading, report: Report) -> None:
    """A section of no known kind is commentary, unless it was plainly meant to run."""
    written = str(section.metadata.get("runs_as") or section.title)
    has_work = any(asks_for_work(each.metadata) for each in (section, *section.items))
    wrong_key = next((key for key in section.metadata if _is_for_runs_as(key)), None)
    label = "this is no kind of section, so it does not run"
    if wrong_key and section.metadata_block and "runs_as" not in section.metadata:
        place = KeyPlace(section.metadata_block, (wrong_key,), on_key=True)
        advice = Suggestion.of(wrong_key, "runs_as")
        report.add(codes.MISSPELT, place, "this section does not run", advice)
    elif meant := near_miss(written, KINDS):
        if any(each.metadata_block for each in (section, *section.items)):
            item_keys = keys_at(KINDS[meant].item).keys() - {"name", "description"}
            has_work |= any(item_keys & item.metadata.keys() for item in section.items)
            code = codes.MISSPELT if has_work else codes.NEAR_MISS
            report.add(code, _kind_place(section), label, Suggestion.of(written, meant))
    elif has_work:
        kinds = "set `runs_as` to a kind, such as ETL, SCRIPTS, DATA_QUALITY or EXPORTS"
        help_text = f"{kinds}; or set `active: false` if the section is only an example"
        report.add(codes.NO_EFFECT, _kind_place(section), label, help_text)


def _is_for_runs_as(key: str) -> bool:
    return key == key.strip("_") and bool(near_miss(key, ["runs_as"]))


def _check_no_items(items: Iterable[Heading], report: Report) -> None:
    for item in items:
        if asks_for_work(item.metadata):
            label = "this kind of section has no items, so this one does not run"
            report.add(codes.NO_EFFECT, item.span, label, "put it under another `#` heading")


def _spelling(section: Heading) -> str:
    return str(section.metadata.get("runs_as") or section.title).strip().upper()


def _kind_place(section: Heading) -> Place:
    if section.metadata_block and section.metadata.get("runs_as"):
        return KeyPlace(section.metadata_block, ("runs_as",))
    return section.span
