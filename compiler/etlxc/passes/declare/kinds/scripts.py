"""SCRIPTS: items that run SQL, and nothing else."""

from etlxc.ir.jobs import Job
from etlxc.passes.declare.item import Item, Section
from etlxc.passes.declare.kinds import each_job
from etlxc.passes.declare.steps import RunScript, single_step


def declare(section: Section) -> list[object]:
    return each_job(section, _job)


def _job(item: Item) -> Job:
    action = RunScript(item.required_script("script_sql"))
    return item.job("scripts", [single_step(item, action, on_error="on_err_")])
