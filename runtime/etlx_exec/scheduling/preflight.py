"""Find, before anything runs, what would make a run fail halfway."""

import os
import re
from collections.abc import Sequence

from etlx_exec import delivery
from etlx_exec.call import parse_date
from etlx_exec.errors import UsageError
from etlx_plan.plan import Node, Plan
from etlx_plan.walk import variables_of


def check_plan(nodes: Sequence[Node]) -> None:
    """What the plan's types cannot say about its values."""
    for node in nodes:
        try:
            if node.date:
                parse_date(node.date)
            for step in node.steps:
                for work in (step.before, step.main, step.after):
                    if work and work.on_error:
                        re.compile(work.on_error.pattern)
        except (UsageError, re.error) as error:
            raise UsageError(f"not a valid plan: in {node.id}, {error}") from error
        if len({step.name for step in node.steps}) < len(node.steps):
            raise UsageError(f"not a valid plan: two steps of {node.id} have one name")


def check_machine(plan: Plan, nodes: Sequence[Node]) -> None:
    """Report every missing variable, setting and extra at once."""
    problems = [*_missing_variables(plan, nodes), *delivery.preflight(nodes)]
    if problems:
        raise UsageError("the run cannot start:" + "".join(f"\n  {line}" for line in problems))


def _missing_variables(plan: Plan, nodes: Sequence[Node]) -> list[str]:
    if all(name in os.environ for name in plan.variables):
        return []
    users: dict[str, list[str]] = {}
    for node in nodes:
        for name in variables_of(node.steps):
            if name not in os.environ:
                users.setdefault(name, []).append(node.id)
    return [
        f"{name} is not set in the environment or in .env; {first} needs it"
        + (f", and so do {len(others)} more" if others else "")
        for name, (first, *others) in sorted(users.items())
    ]
