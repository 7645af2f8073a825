"""The kinds of section. Each module's `declare` turns a section into jobs or other declarations."""

from collections.abc import Callable, Iterable
from importlib import import_module
from typing import TypeVar

from etlxc.diagnostics import Place, Problem, Report, codes
from etlxc.diagnostics.suggestions import near_miss
from etlxc.ir.document import Heading
from etlxc.ir.mentions import KeyPlace
from etlxc.passes.declare.item import Item, Section

Declared = TypeVar("Declared")

IMPORTS = "imports"
_FOREIGN = "foreign"
# Each spelling of a kind, and the module that declares it.
KINDS = {
    "ETL": "etl",
    "ELT": "etl",
    "DATA_QUALITY": "quality",
    "DATAQUALITY": "quality",
    "QUALITY": "quality",
    "MULTI_QUERIES": "multi_queries",
    "STACKED_QUERIES": "multi_queries",
    "SCRIPTS": "scripts",
    "MODEL_SQL": "scripts",
    "EXPORTS": "exports",
    "LOGS": "logs",
    "OBSERVABILITY": "logs",
    "NOTIFY": "notify",
    "NOTIFICATION": "notify",
    "ACTIONS": "actions",
    "SOURCES": "sources",
    "TESTS": "tests",
    "REQUIRES": IMPORTS,
    "IMPORTS": IMPORTS,
} | dict.fromkeys(("REMOTE", "MODEL", "MODEL_DATA", "WORKFLOW", "ROLE"), _FOREIGN)
# Keys that any section of a kind may have.
_SECTION_KEYS = (
    *("runs_as", "connection", "path", "parallel", "owner", "tags"),
    *("date_ref", "depends_on", "retries", "timeout"),
)


def kind_of(section: Heading) -> str | None:
    kind = KINDS.get(_spelling(section))
    if kind is None or section.metadata_block:
        return kind
    # With no metadata anywhere, `# Logs` or `# Workflow` is a heading of prose.
    return kind if any(item.metadata_block for item in section.items) else None


def declare_section(kind: str, section: Section) -> list[object]:
    if kind == IMPORTS:
        return []
    if kind == _FOREIGN:
        label = f"etlxc does not run {_spelling(section.heading)} sections"
        advice = "remove the section, or set `active: false`"
        raise Problem(codes.UNSUPPORTED, _kind_place(section.heading), label, advice)
    section.keys.allow(*_SECTION_KEYS)
    declared = list(import_module(f"{__name__}.{kind}").declare(section))
    section.keys.remainder(section.workspace.report)
    return declared


def each_item(section: Section, declare: Callable[[Item], Declared | None]) -> Iterable[Declared]:
    """Declare a section's items one by one, so that a fault in one hides none in the next."""
    for heading in section.headings:
        with section.workspace.report:
            # A heading with neither metadata nor SQL only structures the prose.
            is_prose = heading.metadata_block is None and not heading.blocks
            if not is_prose and (declared := declare(Item(section, heading))):
                yield declared


def warn_if_meant_to_run(section: Heading, report: Report) -> None:
    """For a section of no known kind, which is commentary."""
    has_kind_key = section.metadata.get("runs_as") is not None
    items_have_keys = any(item.metadata_block for item in section.items)
    slip = next((key for key in section.metadata if near_miss(key, ["runs_as"])), None)
    meant = near_miss(_spelling(section), KINDS)
    if slip and not has_kind_key and section.metadata_block:
        place = KeyPlace(section.metadata_block, (slip,), on_key=True)
        report.add(codes.NEAR_MISS, place, "this section does not run", "did you mean `runs_as`?")
    elif meant and (section.metadata_block or items_have_keys):
        label = "this is no kind of section, so it does not run"
        report.add(codes.NEAR_MISS, _kind_place(section), label, f"did you mean `{meant}`?")
    elif has_kind_key or any(_has_sql(item) for item in section.items):
        advice = "set `runs_as` to a kind, such as ETL, SCRIPTS, DATA_QUALITY or EXPORTS"
        label = "this section is of no known kind, so it does not run"
        report.add(codes.NOTHING_TO_RUN, _kind_place(section), label, advice)


def _has_sql(item: Heading) -> bool:
    return any(key.endswith("_sql") or key in ("query", "materialize") for key in item.metadata)


def _spelling(section: Heading) -> str:
    return str(section.metadata.get("runs_as") or section.title).strip().upper()


def _kind_place(section: Heading) -> Place:
    if section.metadata_block and section.metadata.get("runs_as"):
        return KeyPlace(section.metadata_block, ("runs_as",))
    return section.span
