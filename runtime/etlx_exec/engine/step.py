"""Run one step: connect, before hook, guards, main part, and the after hook even if those fail."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime
from typing import Literal

from etlx_exec.engine.attempt import Attempt
from etlx_exec.engine.context import Deliver
from etlx_exec.engine.interpreter import Interpreter, Skip
from etlx_exec.engine.session import Session
from etlx_exec.engine.stores import Stores
from etlx_exec.engine.work import run_until_closing, run_work
from etlx_exec.errors import StepError
from etlx_exec.executor import Phase, Progress, StepResult
from etlx_exec.stopping import Stop
from etlx_plan.delivery import Delivery
from etlx_plan.events import Status
from etlx_plan.plan import Work


def run_step(
    attempt: Attempt,
    connection: AbstractContextManager[Session],
    deliver: Deliver,
    interpreter: type[Interpreter] = Interpreter,
) -> StepResult:
    """Run a step on a connection that is not open yet. A failure to open it is a result too."""
    step = _StepRun(attempt)
    with step.catching(), connection as session:
        stores = Stores(session, private=attempt.request.step.private)
        try:
            step.run(interpreter(session, stores, deliver))
        finally:
            session.close()
            stores.release_all()
    return step.result()


class _StepRun:
    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._step = attempt.request.step
        self._interpreter: Interpreter | None = None
        self._progress: Progress = "committed" if attempt.request.hooks_only else "untouched"
        self._retryable = True
        self._skipped: Skip | None = None
        self._errors: list[StepError] = []
        self._phases: list[Phase] = []
        self._rows: int | None = None

    def run(self, interpreter: Interpreter) -> None:
        self._interpreter = interpreter
        step = self._step
        interpreter.run(step.connect)
        with self.catching():
            self._before_and_main(interpreter)
        if self._errors:
            interpreter.session.roll_back()
        if step.after:
            if self._attempt.stop.reason:
                self._attempt.stop = Stop(timeout=self._attempt.request.timeout)
            with self.catching(), self._phase("After"):
                run_work(interpreter, step.after)
        if (step.private or not step.atomic) and interpreter.session.roll_back():
            self._progress = "in_doubt"
            raise StepError("the step left a transaction open, which was rolled back; add COMMIT")

    @contextmanager
    def catching(self) -> Iterator[None]:
        try:
            yield
        except Skip as skip:
            self._skipped = skip
        except Exception as error:
            self._errors.append(self._masked(error))

    def result(self) -> StepResult:
        interpreter = self._interpreter
        status: Status = "warned" if interpreter and interpreter.warned else "ok"
        progress: Progress = "done"
        message = interpreter.remark if interpreter else ""
        if self._errors:
            status, progress, message = "failed", self._progress, self._failure_message()
            # Part of the after hook has committed, so running the hook again may repeat it.
            if progress == "committed" and interpreter and interpreter.changed:
                progress = progress if self._step.repeatable else "in_doubt"
        elif self._skipped:
            status, progress, message = "skipped", "skipped", str(self._skipped)
        return StepResult(
            status=status,
            progress=progress,
            retryable=self._retryable
            and progress == "untouched"
            and all(error.retryable for error in self._errors),
            rows=self._rows,
            message=message,
            where=self._errors[0].where if self._errors else "",
            file=self._attempt.values.show(self._step.file),
            phases=tuple(self._phases),
            validations=tuple(interpreter.validations) if interpreter else (),
            failures=tuple(interpreter.failures.values()) if interpreter else (),
        )

    def _before_and_main(self, interpreter: Interpreter) -> None:
        step, hooks_only = self._step, self._attempt.request.hooks_only
        if step.before:
            with self._phase("Before"):
                # After the commit, a DELETE in the hook would undo the main part.
                run_work(interpreter, step.before.without_writes() if hooks_only else step.before)
        if hooks_only:
            run_work(interpreter, Work(opening=step.main.opening).without_writes())
            interpreter.run(step.main.closing)
            return
        if step.guards:
            with self._phase("Valid"):
                interpreter.run(step.guards)
        with self._phase("Main"):
            self._main(interpreter)

    def _main(self, interpreter: Interpreter) -> None:
        main = self._step.main
        # A delivery cannot be rolled back. It says itself whether its failure is in doubt.
        delivers = any(isinstance(operation, Delivery) for operation in main.operations)
        whole = self._step.atomic or delivers
        self._retryable = whole
        interpreter.changed, interpreter.rows = False, None
        try:
            closing = run_until_closing(interpreter, main, atomic=whole and not delivers)
        except Exception as error:
            if getattr(error, "in_doubt", False) or (interpreter.changed and not whole):
                self._progress = "in_doubt"
            raise
        self._rows, interpreter.changed = interpreter.rows, False
        # A main that is not atomic may be inside a transaction that its after hook commits.
        self._progress = "committed" if whole else "in_doubt"
        if whole:
            self._attempt.note_commit()
        interpreter.run(closing)

    @contextmanager
    def _phase(self, name: Literal["Before", "Valid", "Main", "After"]) -> Iterator[None]:
        began, error = datetime.now(UTC), ""
        try:
            yield
        except Skip:
            raise
        except Exception as raised:
            error = self._masked(raised).message
            raise
        finally:
            sql = tuple(self._attempt.statements)
            self._attempt.statements.clear()
            ended = datetime.now(UTC)
            self._phases.append(Phase(name=name, began=began, ended=ended, error=error, sql=sql))

    def _masked(self, error: Exception) -> StepError:
        if not isinstance(error, StepError):
            return StepError(self._attempt.mask(_describe(error)))
        if not error.needs_masking:
            return error
        safe = StepError(self._attempt.mask(error.message), where=error.where)
        safe.retryable = error.retryable
        return safe

    def _failure_message(self) -> str:
        first, *later = self._errors
        message = first.message
        if self._progress == "committed":
            message += "\n(main is committed; what failed came after it)"
        # When the before hook failed, the after hook has nothing to undo and often fails too.
        if later and not any(phase.name == "Before" and phase.error for phase in self._phases):
            message += f"\nCleaning up failed too: {later[0].message}"
        return message


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error) or type(error).__name__
