"""Make a plan's checks only warn, so that a table that fails one can still be compared."""

from collections.abc import Iterator

from msgspec.structs import replace

from etlx_plan.events import NodeEnded
from etlx_plan.operations import Guard, Operation, Rule, Write
from etlx_plan.plan import Node, Plan, Step
from etlx_plan.text import display
from etlxc.diff.result import FailedCheck

# A rule's result has its SQL, but no name. So the last line of the SQL holds that.
_NAMED = "-- check: "


def with_checks_as_warnings(plan: Plan) -> Plan:
    """Conditions and validations stay, since they decide whether a step may run at all."""

    def step_of(step: Step) -> Step:
        operations = tuple(new for old in step.main.operations for new in _warning(old))
        return replace(step, main=replace(step.main, operations=operations))

    def node_of(node: Node) -> Node:
        return replace(node, steps=tuple(map(step_of, node.steps)))

    return replace(plan, nodes=tuple(map(node_of, plan.nodes)))


def failed_checks(node: NodeEnded) -> Iterator[FailedCheck]:
    for result in node.validations:
        if not result.passed and node.status == "warned":
            _, is_named, name = result.sql.rpartition(_NAMED)
            rows = None if result.count is None else int(result.count - (result.fixed or 0))
            yield FailedCheck(node.node, name if is_named else "", rows)


def _warning(operation: Operation) -> Iterator[Operation]:
    match operation:
        case Write():
            assertions = [each for each in operation.checks if _is_assertion(each)]
            yield replace(
                operation, checks=tuple(c for c in operation.checks if c not in assertions)
            )
            yield from (rule for each in assertions for rule in _warning(each))
        case Guard() if _is_assertion(operation):
            name = _NAMED + " ".join(display(operation.message).split())
            query = replace(operation.query, sql=(*operation.query.sql, name))
            yield Rule(query, severity="warn", answer="rows")
        case Rule():
            yield replace(operation, severity="warn")
        case _:
            yield operation


def _is_assertion(guard: Guard) -> bool:
    return (guard.expect, guard.otherwise) == ("no_rows", "fail") and not guard.may_be_missing
