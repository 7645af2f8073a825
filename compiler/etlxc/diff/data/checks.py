"""Make a plan's checks only warn, so that a table that fails one can still be compared."""

from collections.abc import Iterator

from msgspec.structs import replace

from etlx_plan.events import NodeEnded
from etlx_plan.operations import Assert, Guard, Operation, Rule, Write
from etlx_plan.plan import Node, Plan, Step
from etlxc.diff.result import FailedCheck


def with_checks_as_warnings(plan: Plan) -> Plan:
    """Conditions and validations stay, since they decide whether a step may run at all."""

    def step_of(step: Step) -> Step:
        operations = tuple(map(_warning, step.main.operations))
        return replace(step, main=replace(step.main, operations=operations))

    def node_of(node: Node) -> Node:
        return replace(node, steps=tuple(map(step_of, node.steps)))

    return replace(plan, nodes=tuple(map(node_of, plan.nodes)))


def failed_checks(node: NodeEnded) -> Iterator[FailedCheck]:
    for result in node.validations:
        if not result.passed and result.severity == "warn":
            rows = None if result.count is None else int(result.count - (result.fixed or 0))
            yield FailedCheck(node.node, result.name, rows)


def _warning(operation: Operation) -> Operation:
    match operation:
        case Write():
            return replace(operation, checks=tuple(map(_warning_guard, operation.checks)))
        case Assert():
            return Assert(tuple(map(_warning_guard, operation.assertions)))
        case Guard():
            return _warning_guard(operation)
        case Rule():
            return replace(operation, severity="warn")
    return operation


def _warning_guard(guard: Guard) -> Guard:
    return replace(guard, otherwise="warn") if guard.show_rows else guard
