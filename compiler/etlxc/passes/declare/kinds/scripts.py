"""SCRIPTS: items that run SQL, and nothing else."""

from collections.abc import Iterable

from etlxc.ir.jobs import Job
from etlxc.passes.declare.item import Item, Section
from etlxc.passes.declare.kinds import each_item
from etlxc.passes.declare.steps import RunScript, single_step


def declare(section: Section) -> Iterable[Job]:
    return each_item(section, _job)


def _job(item: Item) -> Job:
    action = RunScript(item.required_script("script_sql"))
    return item.job("scripts", [single_step(item, action, on_error="on_err_")])
