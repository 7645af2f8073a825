"""ETL: items of up to three steps, written by hand."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from etlx_plan.operations import ByExtension
from etlx_plan.plan import Work
from etlx_plan.text import FileHole, TmpHole
from etlxc.diagnostics import Problem, codes
from etlxc.ir.document import Heading
from etlxc.ir.jobs import Action, Check, Job, Lowering, Script, StepSpec
from etlxc.ir.sources import GivenFile
from etlxc.ir.targets import Target
from etlxc.passes.declare.item import Item, Section
from etlxc.passes.declare.key_table import STEPS
from etlxc.passes.declare.kinds import declare_items
from etlxc.passes.declare.sites import Site
from etlxc.passes.declare.steps import RunScript, condition, hook, recovery
from etlxc.sql import holes
from etlxc.sql.placeholders import Style

_EXPECTATIONS: dict[str, Literal["rows", "no_rows"]] = {
    "throw_if_empty": "rows",
    "throw_if_not_empty": "no_rows",
    "trow_if_empty": "rows",
    "trow_if_not_empty": "no_rows",
}


@dataclass(frozen=True)
class RunByExtension(Action):
    file: str
    cases: dict[str, Script]
    otherwise: Script | None

    def scripts(self) -> Sequence[Script]:
        return [*self.cases.values(), *([self.otherwise] if self.otherwise else [])]

    def lower(self, sql: Lowering) -> Work:
        cases = {extension: sql.operations(script) for extension, script in self.cases.items()}
        otherwise = sql.operations(self.otherwise) if self.otherwise else ()
        return Work(operations=(ByExtension(holes.to_text(self.file), cases, otherwise),))


def declare(section: Section) -> list[object]:
    _check_schema_is_used(section)
    return declare_items(section, _job_and_file)


def _job_and_file(item: Item) -> Iterator[Job | GivenFile]:
    if job := _job(item):
        yield job
        if item.file and item.keys.site is Site.ETL and item.keys.values.get("file"):
            yield GivenFile(job.id, item.file, item.keys.place.child("file", on_key=True))


def _job(item: Item) -> Job | None:
    item.file = holes.mark(FileHole(holes.to_text(_file(item))))
    if item.keys.entry("materialize"):
        return _model(item)
    steps: list[StepSpec] = []
    to_csv = item.keys.flag("to_csv")
    for name in STEPS:
        if action := _action(item, name, into_csv=to_csv and name == "extract"):
            follows_csv = to_csv and bool(steps) and steps[0].name == "extract"
            steps.append(_step(item, name, action, "extract" if follows_csv else ""))
    _allow_redundant_keys(item, steps)
    job = item.job(
        "etl", steps, logs_phases=True, maintenance=item.maintenance(), query_doc=item.query_doc()
    )
    if steps and steps[-1].connection and "." not in item.table:
        place, title = item.heading.span, item.heading.title
        target = Target(item.table, place, "", steps[-1].connection, "", job.id, title, True)
        item.offers.append(target)
    if not steps:
        advice = "add `extract_sql`, `transform_sql` or `load_sql`"
        item.report.add(codes.NOTHING_TO_RUN, item.heading.span, "this item has no SQL", advice)
    return job if steps else None


def _model(item: Item) -> Job:
    from etlxc.passes.declare.models.declare import DEFAULT_CONNECTION, declare_markdown_model

    item.keys.site = Site.MODEL
    for name, usual in (("connection", DEFAULT_CONNECTION), ("schema", "main")):
        if item.inherited(name) is None:
            with item.report:
                item.workspace.settings.check_reaches(name, usual)
    return declare_markdown_model(item)


def _allow_redundant_keys(item: Item, steps: Sequence[StepSpec]) -> None:
    """Keys that nothing reads, but that cannot have misled the author."""
    keys = item.keys
    if all(keys.values.get(f"{step.name}_conn") for step in steps):
        keys.allow(*(f"{name}_conn" for name in STEPS))
    if _spells_out(keys.values.get("schema"), item.heading):
        keys.allow("schema")


def _check_schema_is_used(section: Section) -> None:
    """A section's `schema` is for its models. Hand-written SQL goes where it says."""
    schema, items = section.keys.values.get("schema"), section.heading.items
    if not schema or any("materialize" in item.metadata for item in items):
        return
    if section.headings and not any(_spells_out(schema, h) for h in (section.heading, *items)):
        place = section.keys.place.child("schema", on_key=True)
        label = "`schema` applies only to models, and this section has none"
        advice = "name the schema in the SQL; if it is only metadata, put it under `meta`"
        section.workspace.report.add(codes.NO_EFFECT, place, label, advice)


def _spells_out(schema: object, heading: Heading) -> bool:
    """A schema that the SQL names is documentation."""
    if not schema:
        return False
    texts = (*map(str, heading.metadata.values()), *(b.text for b in heading.blocks.values()))
    return any(re.search(rf'(?i)\b{re.escape(str(schema))}"?\.', text) for text in texts)


def _file(item: Item) -> str:
    path = item.text("file", style=Style.PATH)
    if item.keys.flag("tmp") and path:
        return f"{holes.mark(TmpHole())}/{posixpath.basename(path)}"
    return path or item.default_file


def _action(item: Item, name: str, *, into_csv: bool) -> Action | None:
    main = item.script(f"{name}_sql")
    if main and into_csv:
        file = holes.string_literal(item.scope.placeholders["file"])
        main = replace(main, wrap=("COPY (\n", f"\n) TO {file} (FORMAT csv, HEADER)"))
    if item.keys.entry(f"{name}_from_file") is None:
        return RunScript(main) if main else None
    cases = {}
    for extension, value in item.keys.pairs(f"{name}_from_file"):
        if "_" in extension.text:
            label = f"this is no file's extension, so it has no effect under `{name}_from_file`"
            raise Problem(codes.NO_EFFECT, extension, label, "check the indentation")
        if value.value and (script := item.script_of(value.entries())):
            cases[extension.text.lower().lstrip(".")] = replace(script, alternative=True)
    main = main and replace(main, alternative=True)
    otherwise, file = cases.pop("others", main), item.scope.placeholders["file"]
    if main and not item.keys.entry("file"):
        # The main SQL runs unless `--file` is given: the default has the empty extension.
        file = holes.mark(FileHole("."))
        cases |= {} if otherwise is main else {"": main}
    return RunByExtension(file, cases, otherwise)


def _step(item: Item, name: str, action: Action, skipped_with: str) -> StepSpec:
    return StepSpec(
        name,
        action,
        item.connection(f"{name}_conn"),
        hook(item, f"{name}_before"),
        (*condition(item, f"{name}_condition"), *_validations(item, name)),
        recovery(item, f"{name}_on_err_match_"),
        hook(item, f"{name}_after"),
        skipped_with,
        file=item.scope.placeholders["file"] if item.keys.values.get("file") else "",
    )


def _validations(item: Item, name: str) -> Iterator[Check]:
    for entry in item.keys.entries(f"{name}_validation"):
        keys = item.keys.nested(entry)
        if not keys.flag("active", default=True):
            continue
        kind, query = keys.choice("type", list(_EXPECTATIONS)), item.script("sql", keys=keys)
        if kind is None or query is None:
            raise keys.missing("type" if kind is None else "sql")
        otherwise = keys.choice("on_fail", ("fail", "skip"))
        message = item.text("msg", keys=keys)
        yield Check(query, _EXPECTATIONS[kind], "skip" if otherwise == "skip" else "fail", message)
