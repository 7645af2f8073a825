"""Run a table's assertions together, so that one run reports all that fail.

Those that test each row by itself are counted in one scan:

    FROM t WHERE id IS NULL           FROM t SELECT
    FROM t WHERE NOT (x > 0)    ->      count(*) FILTER (WHERE id IS NULL),
                                        count(*) FILTER (WHERE NOT (x > 0))
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from etlx_exec.engine.failing_rows import failing_rows, sample_of
from etlx_exec.engine.session import Session
from etlx_exec.executor import FailingRows
from etlx_plan.assertions import FAILED
from etlx_plan.events import Validation
from etlx_plan.operations import Guard
from etlx_plan.statement import Sql
from etlx_plan.text import Lines, Text
from etlx_plan.wording import counted


class Verdict(NamedTuple):
    guard: Guard
    validation: Validation
    # `None` if it passed.
    rows: FailingRows | None


def judge(session: Session, guards: Sequence[Guard]) -> list[Verdict]:
    counts = _count_together(session, guards)
    return [_verdict(session, guard, counts.get(guard)) for guard in guards]


def describe(failed: Sequence[Verdict]) -> str:
    """The message for several failures. Errors come before warnings."""
    ordered = sorted(failed, key=lambda verdict: verdict.guard.otherwise == "warn")
    return "\n".join(verdict.validation.message for verdict in ordered)


def _count_together(session: Session, guards: Sequence[Guard]) -> dict[Guard, int]:
    by_table: dict[Lines, list[Guard]] = defaultdict(list)
    for guard in guards:
        if guard.where_line:
            by_table[guard.query.sql[: guard.where_line]].append(guard)
    counts: dict[Guard, int] = {}
    for table, group in by_table.items():
        if len(group) == 1:
            continue
        lines: list[Text] = [*table, "SELECT"]
        for guard in group:
            lines += "count(*) FILTER (", *guard.query.sql[guard.where_line :], "),"
        with session.query(Sql(tuple(lines), group[0].query.origin)) as result:
            [row] = result
        counts |= zip(group, row, strict=True)
    return counts


def _verdict(session: Session, guard: Guard, count: int | None) -> Verdict:
    values = session.attempt.values
    message, rows = values.show(guard.message), None
    if count is None or count > guard.threshold:
        rows = failing_rows(session, guard.query, message.removeprefix(FAILED), count)
        count = rows.count
    rows = rows if count > guard.threshold else None
    validation = Validation(
        step=session.attempt.request.step.name,
        passed=rows is None,
        sql=values.show_lines(guard.query.sql),
        message=_message(guard, message, rows) if rows else "",
        count=count,
        name=message.removeprefix(FAILED),
        severity="warn" if guard.otherwise == "warn" else "error",
        subject=guard.subject,
        kept=len(rows.rows) if rows else 0,
    )
    return Verdict(guard, validation, rows)


def _message(guard: Guard, message: str, rows: FailingRows) -> str:
    kind = guard.subject.kind if guard.subject else ""
    found = counted(rows.count, "key" if kind == "unique" else "row")
    found += f"; the threshold is {guard.threshold:,}" if guard.threshold else ""
    message += "" if kind == "freshness" else f" ({found})"
    return ("warning: " if guard.otherwise == "warn" else "") + message + sample_of(rows)
