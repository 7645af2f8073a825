"""The runtime's errors: a call that is refused, and a step that fails."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # `--help` need not load msgspec
    from etlx_plan.events import Cause, Question


class UsageError(Exception):
    """The call or the plan is wrong, and nothing has run. The exit status is 2.

    The fields are those of the `refusal` event.
    """

    def __init__(
        self,
        message: str,
        *,
        cause: "Cause" = "call",
        variables: tuple[str, ...] = (),
        questions: "tuple[Question, ...]" = (),
    ) -> None:
        super().__init__(message)
        self.cause = cause
        self.variables = variables
        self.questions = questions


class StepError(Exception):
    """A step failed. The message is masked before anyone sees it.

    `in_doubt` says that the work may have taken effect all the same, so it is never retried.
    """

    retryable = True
    # Whether the message holds text from outside, in which there may be a secret.
    needs_masking = True

    def __init__(self, message: str, *, where: str = "", in_doubt: bool = False) -> None:
        super().__init__(message)
        self.message = message
        # The statement and its origin, ready to print.
        self.where = where
        self.in_doubt = in_doubt


class SqlError(StepError):
    """DuckDB refused a statement. Only these can match a fallback's pattern."""


class CheckFailed(StepError):
    """The data failed a check, and would fail it again."""

    retryable = False
    needs_masking = False


class Stopped(StepError):
    """A signal or a timeout ended the step."""

    needs_masking = False
