"""Run a hook or a main part, with its transaction and its fallback."""

import re
from contextlib import suppress

import msgspec

from etlx_exec.engine import relations
from etlx_exec.engine.interpreter import Interpreter, Undo
from etlx_exec.engine.session import CommitError
from etlx_exec.errors import SqlError
from etlx_plan.operations import IfExists, Operations
from etlx_plan.plan import Work
from etlx_plan.statement import Sql


def run_work(interpreter: Interpreter, work: Work) -> None:
    interpreter.run(run_until_closing(interpreter, work, atomic=False))


def run_until_closing(
    interpreter: Interpreter, work: Work, *, atomic: bool, earlier: Operations = ()
) -> Operations:
    """Run all but `closing`, and return the `closing` that is due: the work's or its fallback's."""
    interpreter.run(work.opening)
    try:
        if atomic:
            _commit(interpreter, earlier + work.operations)
        else:
            interpreter.run(work.operations)
    except SqlError as error:
        fallback = work.on_error
        if isinstance(error, CommitError) or not (
            fallback and re.search(fallback.pattern, error.message)
        ):
            raise
        interpreter.session.outputs.discard()
        if fallback.retry:
            run_work(interpreter, fallback.work)
            once_more = msgspec.structs.replace(work, on_error=None)
            return run_until_closing(interpreter, once_more, atomic=atomic, earlier=earlier)
        # DuckDB has no SAVEPOINT: what the rollback took is run again.
        lost = tuple(interpreter.succeeded) if atomic else ()
        return run_until_closing(interpreter, fallback.work, atomic=atomic, earlier=lost)
    return work.closing


def _commit(interpreter: Interpreter, operations: Operations) -> None:
    checked = len(interpreter.validations)
    # A choice that comes first can be made before BEGIN, where it costs far less.
    while operations and isinstance(first := operations[0], IfExists):
        operations = relations.branch(interpreter.session, first, may_fail=True) + operations[1:]

    def transaction() -> None:
        interpreter.rows = None
        interpreter.succeeded.clear()
        del interpreter.validations[checked:]
        with suppress(Undo), interpreter.session.transaction():
            interpreter.run(operations)

    match operations:
        case ():
            pass
        # One statement is its own transaction. Its commit can be interrupted, leaving the outcome
        # unknown, which matters only if it is unsafe to repeat.
        case (Sql(),) if interpreter.attempt.request.step.repeatable:
            interpreter.succeeded.clear()
            interpreter.run(operations)
        case _:
            interpreter.session.retry_while_locked(transaction)
