"""EXPORTS: files for people outside the database."""

from collections.abc import Sequence
from dataclasses import dataclass

from etlx_plan.delivery import RenderTemplate
from etlx_plan.plan import Work
from etlx_plan.urls import is_url
from etlxc.diagnostics import Problem, codes
from etlxc.ir.jobs import Action, FileUse, Job, Lowering, Script
from etlxc.passes.declare.item import Item, Section
from etlxc.passes.declare.kinds import each_job
from etlxc.passes.declare.kinds.delivery import workbook
from etlxc.passes.declare.kinds.delivery.templates import Template, declare_template
from etlxc.passes.declare.paths import under_section_path
from etlxc.passes.declare.steps import RunScript, single_step
from etlxc.sql import holes

_ESCAPED_SUFFIXES = (".html", ".htm", ".xml")


@dataclass(frozen=True)
class WriteText(Action):
    output: FileUse
    template: Template

    def scripts(self) -> Sequence[Script]:
        return list(self.template.queries.values())

    def files(self) -> Sequence[FileUse]:
        return (self.output,)

    def lower(self, sql: Lowering) -> Work:
        path = self.output.path
        template = self.template.lower(sql, html=path.lower().endswith(_ESCAPED_SUFFIXES))
        return Work(operations=(RenderTemplate(holes.to_text(path), template),))


def declare(section: Section) -> list[object]:
    return each_job(section, _job)


def _job(item: Item) -> Job:
    named = item.keys.mention("path")
    if named and named.text.lower().endswith(".pdf"):
        advice = "export HTML, and print that to PDF"
        raise Problem(codes.UNSUPPORTED, named, "etlxc does not write PDF files", advice)
    item.file = under_section_path(item, named) if named else item.default_file
    action = _action(item, item.file)
    prefix = item.text("tmp_prefix")
    logged = f"{prefix.rstrip('/')}/{item.file}" if prefix else item.file
    return item.job("exports", [single_step(item, action, file=logged if named else "")])


def _action(item: Item, path: str) -> Action:
    keys = item.keys
    is_text = keys.flag("text_template")
    is_workbook = keys.entry("mapping") or keys.text("template").lower().endswith(workbook.SUFFIXES)
    script = item.script("export_sql")
    if not (is_text or is_workbook):
        if script is None and (template := keys.mention("template")):
            advice = "add `text_template: true`, or for a workbook `mapping`"
            raise Problem(codes.MISSING_KEY, template, "nothing says how to fill this", advice)
        return RunScript(script or item.required_script("export_sql"))
    if script:
        label = "an item exports with SQL or with a template, not both"
        raise Problem(codes.BAD_VALUE, script.place, label, "move it to `before_sql` or an item")
    output = FileUse(path, True, keys.required("path"))
    if is_url(path):
        advice = "write a local file, and upload it in an ACTIONS section"
        raise Problem(codes.BAD_VALUE, output.place, "a template cannot write to a URL", advice)
    if is_text:
        return WriteText(output, declare_template(item, "template"))
    return workbook.declare_workbook(item, output)
