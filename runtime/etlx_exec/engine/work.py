"""Run a hook or a main part, with its transaction and its fallback."""

import re
from contextlib import nullcontext, suppress

import msgspec

from etlx_exec.engine.interpreter import Interpreter, Undo
from etlx_exec.engine.session import CommitError
from etlx_exec.errors import SqlError
from etlx_plan.operations import Operations, Write
from etlx_plan.plan import Work


def run_work(interpreter: Interpreter, work: Work) -> None:
    interpreter.run(run_until_closing(interpreter, work, atomic=False))


def run_until_closing(
    interpreter: Interpreter, work: Work, *, atomic: bool, earlier: Operations = ()
) -> Operations:
    """Run the work, but return its `closing` operations, or its fallback's if that ran instead."""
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
        # DuckDB has no SAVEPOINT: the statements that the rollback undid run again.
        lost = tuple(interpreter.succeeded) if atomic else ()
        return run_until_closing(interpreter, fallback.work, atomic=atomic, earlier=lost)
    return work.closing


def _commit(interpreter: Interpreter, operations: Operations) -> None:
    checked = len(interpreter.validations)

    def transaction() -> None:
        interpreter.rows = None
        interpreter.succeeded.clear()
        del interpreter.validations[checked:]
        # A model's adapter begins and commits its own.
        is_own = isinstance(operations[0], Write)
        with suppress(Undo), nullcontext() if is_own else interpreter.session.transaction():
            interpreter.run(operations)

    if interpreter.session.needs_no_begin(operations):
        interpreter.succeeded.clear()
        interpreter.run(operations)
    elif operations:
        interpreter.session.retry_while_locked(transaction)
