"""Judge the answers to conditions, validations, assertions and quality rules."""

import math
from itertools import islice

from etlx_exec.engine import messages
from etlx_exec.engine.session import Session
from etlx_exec.errors import CheckFailed, SqlError
from etlx_plan.events import Validation
from etlx_plan.operations import Guard, Rule
from etlx_plan.statement import Sql
from etlx_plan.wording import counted

_ROWS_SHOWN = 5
_LONGEST_ROW = 200
_UNMET = {
    "true": "the condition is not true",
    "rows": "the check found no rows",
    "no_rows": "the check found rows",
}


def check_guard(session: Session, guard: Guard) -> Validation:
    attempt = session.attempt
    columns: list[str] = []
    sample: list[tuple[object, ...]] = []
    count = 0
    try:
        with session.query(guard.query) as result:
            columns, sample = result.columns, list(islice(result, _ROWS_SHOWN))
            # Any row proves that there are rows; but a failure reports how many.
            count = len(sample) + (sum(1 for _ in result) if guard.expect == "no_rows" else 0)
    except SqlError as error:
        created_later = [attempt.values.fill(name) for name in guard.may_be_missing]
        if not messages.names_missing_table(error, created_later):
            raise
    if guard.expect == "true":
        passed = bool(sample) and _is_true(sample[0][0])
    else:
        passed = bool(sample) == (guard.expect == "rows")
    message = "" if passed else attempt.values.show(guard.message) or _UNMET[guard.expect]
    if guard.show_rows and not passed:
        for row in sample:
            cells = (f"{name}={_cell(value)}" for name, value in zip(columns, row, strict=True))
            message += f"\n  {attempt.mask(', '.join(cells))[:_LONGEST_ROW]}"
    return Validation(
        step=attempt.request.step.name,
        passed=passed,
        sql=attempt.values.show_lines(guard.query.sql),
        message=message,
        count=count if guard.expect == "no_rows" or not sample else None,
    )


def count_violations(session: Session, rule: Rule) -> float:
    with session.query(rule.query) as result:
        names, row = [name.lower() for name in result.columns], next(iter(result), None)
    wanted = (rule.column or (names[0] if len(names) == 1 else "total")).lower()
    if wanted not in names:
        found = session.attempt.mask(", ".join(result.columns))
        raise failure(session, rule.query, f"the rule's query has no column `{wanted}`: {found}")
    value = row[names.index(wanted)] if row else None
    try:
        count = float(value if value is not None else 0)
    except (TypeError, ValueError):
        count = math.nan
    if not math.isfinite(count):
        raise failure(session, rule.query, "the rule's count is not a number")
    return int(count) if count.is_integer() else count


def describe_violations(rule: Rule, found: float, left: float | None) -> str:
    text = counted(found, "violation")
    if left is not None:
        text += ", all repaired" if left == 0 else f", {left:,} left after the fix"
    if rule.threshold:
        text += f" (threshold {rule.threshold:g})"
    return text


def failure(session: Session, query: Sql, message: str, count: float | None = None) -> CheckFailed:
    where = messages.locate(query, session.attempt.values.show_lines(query.sql))
    if count:
        where += f"\n      = {counted(count, 'row')}"
    return CheckFailed(message, where=where)


def _is_true(value: object) -> bool:
    # SQLite hands many values back as text.
    if isinstance(value, str):
        return value.strip().lower() in ("true", "t", "yes", "y", "1")
    return bool(value)


def _cell(value: object) -> str:
    return "NULL" if value is None else str(value)
