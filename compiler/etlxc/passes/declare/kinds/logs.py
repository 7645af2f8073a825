"""LOGS: save the run's records."""

import re
from collections.abc import Iterable
from dataclasses import replace

from etlx_plan.text import ScratchHole
from etlxc.ir.jobs import Job
from etlxc.passes.declare.item import Section
from etlxc.passes.declare.steps import RunScript, single_step
from etlxc.sql import holes


def declare(section: Section) -> Iterable[Job]:
    node = section.as_item()
    name = re.sub(r"\W+", "_", section.heading.title)
    node.file = f"{holes.mark(ScratchHole())}/{name}_records.json"
    action = RunScript(node.required_script("save_log_sql"))
    step = replace(single_step(node, action, on_error="save_on_err_"), log_file=node.file)
    when = node.keys.choice("when", ("success", "failure", "always")) or "always"
    yield node.job("logs", [step], waits=True, when=when, loads=False)
