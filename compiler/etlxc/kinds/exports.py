"""EXPORTS: files for people outside the database."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from etlx_plan.delivery import RenderTemplate
from etlx_plan.plan import Work
from etlxc.declare.item import Item, Section
from etlxc.declare.jobs import Action, FileUse, Job, Lowering, Script
from etlxc.declare.paths import under_section_path
from etlxc.declare.steps import RunScript, single_step
from etlxc.declare.templates import Template, declare_template
from etlxc.diagnostics import Place, Problem, codes
from etlxc.kinds import each_item
from etlxc.sql import holes

_ESCAPED_SUFFIXES = (".html", ".htm", ".xml")


@dataclass(frozen=True)
class WriteText(Action):
    path: str
    place: Place
    template: Template

    def scripts(self) -> Sequence[Script]:
        return list(self.template.queries.values())

    def files(self) -> Sequence[FileUse]:
        return (FileUse(self.path, True, self.place),)

    def lower(self, sql: Lowering) -> Work:
        operation = RenderTemplate(
            path=holes.to_text(self.path),
            template=tuple(self.template.text.split("\n")),
            html=self.path.lower().endswith(_ESCAPED_SUFFIXES),
            queries={name: sql.query(query) for name, query in self.template.queries.items()},
            data=self.template.data,
        )
        return Work(operations=(operation,))


def declare(section: Section) -> Iterable[Job]:
    return each_item(section, _job)


def _job(item: Item) -> Job:
    named = item.keys.mention("path", "fname", "file")
    if named and named.text.lower().endswith(".pdf"):
        advice = "export HTML, and print that to PDF"
        raise Problem(codes.UNSUPPORTED, named, "etlxc does not write PDF files", advice)
    item.file = under_section_path(item, named) if named else item.default_file
    action: Action
    if item.keys.flag("text_template"):
        template = declare_template(item, "template")
        action = WriteText(item.file, item.keys.required("path", "fname", "file"), template)
    else:
        action = RunScript(item.required_script("export_sql"))
    prefix = item.text("tmp_prefix")
    logged = f"{prefix.rstrip('/')}/{item.file}" if prefix else item.file
    return item.job("exports", [single_step(item, action, file=logged if named else "")])
