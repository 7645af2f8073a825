"""Judge the answers to conditions, validations and quality rules."""

import math
from itertools import islice
from typing import Any, NamedTuple

from etlx_exec.engine import messages
from etlx_exec.engine.failing_rows import failing_rows
from etlx_exec.engine.session import Session
from etlx_exec.errors import CheckFailed, SqlError
from etlx_exec.executor import FailingRows
from etlx_plan.events import Validation
from etlx_plan.operations import Guard, Rule
from etlx_plan.statement import Sql
from etlx_plan.wording import counted

_HOW_TO_COUNT = (
    "`query` must give one count, as in `SELECT count(*) FROM t WHERE x < 0`. "
    "If it returns the bad rows, rename the key to `bad_rows`"
)
_UNMET = {
    "true": "the condition is not true",
    "rows": "the check found no rows",
    "no_rows": "the check found rows",
}


class Violations(NamedTuple):
    found: float
    # If the rule returns the bad rows.
    rows: FailingRows | None = None


def check_guard(session: Session, guard: Guard) -> Validation:
    attempt = session.attempt
    sample: list[tuple[object, ...]] = []
    count = 0
    try:
        with session.query(guard.query) as result:
            sample = list(islice(result, 1))
            # One row shows that there are rows, but a failure reports how many.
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
    return Validation(
        step=attempt.request.step.name,
        passed=passed,
        sql=attempt.values.show_lines(guard.query.sql),
        message=message,
        count=count if guard.expect == "no_rows" or not sample else None,
    )


def count_violations(session: Session, rule: Rule) -> Violations:
    if rule.answer == "rows":
        found = failing_rows(session, rule.query, session.attempt.request.node)
        return Violations(found.count, found)
    with session.query(rule.query) as result:
        columns, rows = result.columns, list(islice(result, 2))
    try:
        return Violations(_only_count(rule, columns, rows))
    except ValueError as error:
        message = f"the rule's query {session.attempt.mask(str(error))}\n{_HOW_TO_COUNT}"
        raise failure(session, rule.query, message) from None


def _only_count(rule: Rule, columns: list[str], rows: list[tuple[Any, ...]]) -> float:
    """Raises ValueError, which says what the query gave, if that is not one count."""
    names = [name.lower() for name in columns]
    wanted = (rule.column or (names[0] if len(names) == 1 else "total")).lower()
    if wanted not in names:
        raise ValueError(f"has no column `{wanted}`: {', '.join(columns)}")
    if names.count(wanted) > 1:
        raise ValueError(f"has several columns named `{wanted}`")
    if len(rows) > 1:
        raise ValueError("gave several rows")
    value = rows[0][names.index(wanted)] if rows else 0
    if value is None and rule.answer != "aggregate":
        raise ValueError("gave a NULL that no aggregate made")
    if isinstance(value, bool):
        # `min(x) >= 0` is false when the data is bad, and `count(*) > 0` when it is good.
        raise ValueError("gave true or false, and either could mean that the data is bad")
    try:
        count = float(value if value is not None else 0)
    except (TypeError, ValueError):
        count = math.nan
    if not math.isfinite(count):
        raise ValueError("gave a count that is not a number")
    if count < 0:
        raise ValueError("gave a negative count")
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
