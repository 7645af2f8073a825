"""Find, before anything runs, what would make a run fail halfway."""

import os
import re
import shlex
from collections.abc import Sequence

from etlx_exec import delivery
from etlx_exec.call import parse_date
from etlx_exec.errors import UsageError
from etlx_plan.plan import Node, Plan
from etlx_plan.walk import variables_of


def check_plan(nodes: Sequence[Node]) -> None:
    """Check the dates, patterns and step names, which the plan's types take as any text."""
    for node in nodes:
        try:
            if node.date:
                parse_date(node.date)
            for step in node.steps:
                for work in (step.before, step.main, step.after):
                    if work and work.on_error:
                        re.compile(work.on_error.pattern)
        except (UsageError, re.error) as error:
            raise UsageError(f"not a valid plan: in {node.id}, {error}", cause="plan") from error
        if len({step.name for step in node.steps}) < len(node.steps):
            raise UsageError(
                f"not a valid plan: two steps of {node.id} have one name", cause="plan"
            )


def check_translated(nodes: Sequence[Node], *, can_skip: bool = True) -> None:
    """An Airflow DAG runs the whole plan, so it cannot leave a node out."""
    blocked = [node for node in nodes if node.untranslated]
    if not blocked:
        return
    lines = "".join(f"\n  {node.id}: {', '.join(node.untranslated)}" for node in blocked)
    flags = " ".join(f"--skip {shlex.quote(f'id:{node.id}+')}" for node in blocked)
    advice = (
        f"to leave out these nodes and those that depend on them, add: {flags}"
        if can_skip
        else "rewrite or disable these nodes, and compile again"
    )
    raise UsageError(
        f"the run cannot start, since this SQL has no translation to DuckDB:{lines}\n{advice}"
    )


def check_machine(plan: Plan, nodes: Sequence[Node]) -> None:
    """Report every missing variable, setting and extra at once."""
    users = _users_of_unset_variables(plan, nodes)
    problems = [
        f"{name} is not set in the environment or in .env; {first} needs it"
        + (f", and so do {len(others)} more" if others else "")
        for name, (first, *others) in users.items()
    ]
    if problems := [*problems, *delivery.preflight(nodes)]:
        message = "the run cannot start:" + "".join(f"\n  {line}" for line in problems)
        raise UsageError(message, cause="environment", variables=tuple(users))


def _users_of_unset_variables(plan: Plan, nodes: Sequence[Node]) -> dict[str, list[str]]:
    users: dict[str, list[str]] = {}
    for node in nodes if any(name not in os.environ for name in plan.variables) else ():
        for name in variables_of(node.steps):
            if name not in os.environ:
                users.setdefault(name, []).append(node.id)
    return dict(sorted(users.items()))
