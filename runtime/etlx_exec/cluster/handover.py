"""Recreate the local file that a step needs, when its node continues on another machine."""

from msgspec.structs import replace

from etlx_exec.errors import StepError
from etlx_exec.executor import StepRequest, StepResult
from etlx_plan.placement import file_makers, is_local_file
from etlx_plan.plan import Node, Step
from etlx_plan.statement import Sql
from etlx_plan.walk import find_all


def needs_file(node: Node, request: StepRequest) -> bool:
    return not request.hooks_only and bool(file_makers(node, request.step.name))


def remake(node: Node, request: StepRequest) -> StepRequest:
    """The request that writes the step's file again. Raises a StepError if that is unsafe."""
    maker, *others = file_makers(node, request.step.name)
    # A step in between may have changed what the maker reads.
    adjacent = node.steps[node.steps.index(maker) + 1].name == request.step.name
    if (
        others
        or not adjacent
        or not maker.repeatable
        or _may_have_changed_input(node, request.step)
    ):
        raise StepError(
            f"the local file that step {maker.name} wrote is not at hand, and that step is unsafe "
            "to repeat; look at the data, and then run the node anew, from its first step"
        )
    # The scheduler holds no locks for this extra step, so give it its own DuckDB instance.
    return replace(request, step=replace(maker, private=True))


def _may_have_changed_input(node: Node, step: Step) -> bool:
    """Whether an earlier attempt at the step may have changed what the step before it reads."""
    statements = find_all(Sql, (step.before, step.after))
    # If a worker dies, the commit of a repeatable step is not recorded, so assume that it happened.
    may_last = step.repeatable or not all(statement.transient for statement in statements)
    return may_last and any(not is_local_file(id) for id in {*node.reads} & {*node.writes})


def not_remade(result: StepResult) -> StepResult:
    """The outcome of a step whose file could not be written again."""
    message = f"cannot write this step's local file again: {result.message}"
    return replace(result, progress="untouched", message=message, phases=(), validations=())
