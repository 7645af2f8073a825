"""The workbook form of EXPORTS: a template, and a mapping of queries to its cells."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from etlx_plan.delivery import ColumnFormula, FillWorkbook, Placement
from etlx_plan.operations import Generate
from etlx_plan.plan import Work
from etlx_plan.statement import Sql
from etlxc.diagnostics import Problem, codes
from etlxc.ir.document import Block
from etlxc.ir.jobs import Action, FileUse, Generator, Lowering, Script
from etlxc.passes.declare.item import Item
from etlxc.passes.declare.keys import Keys
from etlxc.passes.declare.paths import under_section_path
from etlxc.sql import holes
from etlxc.sql.placeholders import Style
from etlxc.sql.text import SqlText
from etlxc.sql.tokens import starts_query, tokenize

SUFFIXES = (".xlsx", ".xlsm")
# A placeholder for a placement's query, until `lower` has the real one.
_PENDING = Sql(())


@dataclass(frozen=True)
class WriteWorkbook(Action):
    output: FileUse
    # Where the template is looked for: in the working folder, then under the section's `path`.
    templates: list[FileUse]
    placements: list[tuple[Placement, Script | None]]
    # A query that gives the placements, and the blocks that its rows may name.
    mapping: Script | None
    blocks: dict[str, Script]

    def scripts(self) -> Sequence[Script]:
        listed = [script for _, script in self.placements]
        return [script for script in (*listed, self.mapping, *self.blocks.values()) if script]

    def files(self) -> Sequence[FileUse]:
        return [*self.templates, self.output]

    def lower(self, sql: Lowering) -> Work:
        generating = sql.operations(self.mapping) if self.mapping else ()
        template, other, *_ = [*(holes.to_text(use.path) for use in self.templates), "", ""]
        operation = FillWorkbook(
            holes.to_text(self.output.path),
            template,
            tuple(
                replace(placement, sql=sql.query(script)) if script else placement
                for placement, script in self.placements
            ),
            next((each.query for each in generating if isinstance(each, Generate)), None),
            {name: sql.query(script) for name, script in self.blocks.items()},
            other,
        )
        return Work(operations=(operation,))


def declare_workbook(item: Item, output: FileUse) -> WriteWorkbook:
    if not output.path.lower().endswith((*SUFFIXES, holes.CLOSE)):
        raise Problem(codes.BAD_VALUE, output.place, "a workbook's name ends in .xlsx or .xlsm")
    templates = []
    if source := item.keys.mention("template"):
        paths = dict.fromkeys([item.resolve(source, Style.PATH), under_section_path(item, source)])
        # Last run's output is the template only if the author says so exactly.
        first, *others = paths
        wanted = [first, *(path for path in others if path != output.path)]
        templates = [FileUse(path, False, source) for path in wanted]
    if (mapping := item.keys.entry("mapping")) is None:
        raise item.keys.missing("mapping")
    if isinstance(mapping.value, str):
        return WriteWorkbook(output, templates, [], _generating(item), dict(_query_blocks(item)))
    placements = []
    for entry in item.keys.entries("mapping"):
        with item.report:
            keys = item.keys.nested(entry)
            if keys.flag("active", default=True):
                placements.append(_placement(item, keys))
    return WriteWorkbook(output, templates, placements, None, {})


def _placement(item: Item, keys: Keys) -> tuple[Placement, Script | None]:
    script = item.script("sql", keys=keys)
    area = keys.text("clear_range")
    try:
        placement = Placement(
            sheet=holes.to_text(item.resolve(keys.required("sheet"), Style.TEXT)),
            range=keys.text("range") or "A1",
            type=keys.choice("type", ("range", "value", "formula")) or "range",
            sql=_PENDING if script else None,
            key=keys.text("key"),
            formula=holes.to_text(item.text("formula", keys=keys)),
            header=keys.flag("header"),
            table=keys.text("table"),
            table_style=keys.text("table_style"),
            if_exists=keys.choice("if_exists", ("keep", "delete")) or "keep",
            clear_sheet=keys.flag("clear_sheet"),
            clear_range=area if ":" in area else keys.flag("clear_range"),
            formulas=tuple(_formulas(item, keys)),
        )
    except ValueError as error:
        raise Problem(codes.BAD_MAPPING, keys.place, str(error)) from None
    return placement, script


def _formulas(item: Item, placement: Keys) -> Iterator[ColumnFormula]:
    for keys in map(placement.nested, placement.entries("formulas")):
        if keys.flag("active", default=True):
            formula = item.resolve(keys.required("formula"), Style.TEXT)
            yield ColumnFormula(keys.required("column").text, holes.to_text(formula))


def _generating(item: Item) -> Script:
    """The `mapping` query, as a generator: its rows hold SQL that the compiler cannot analyse."""
    script = item.required_script("mapping")
    sources = [s if isinstance(s, Generator) else Generator("mapping", s) for s in script.sources]
    return Script(tuple(sources), script.scope, script.place)


def _query_blocks(item: Item) -> Iterator[tuple[str, Script]]:
    mapping = item.keys.required("mapping")
    for name, block in (item.section.heading.blocks | item.heading.blocks).items():
        if name != mapping.text.strip() and _is_query(block):
            yield name, Script((block,), item.scope, block)


def _is_query(block: Block) -> bool:
    if block.language != "sql":
        return False
    return block.text.lstrip().startswith("[[") or starts_query(tokenize(SqlText.of(block)))
