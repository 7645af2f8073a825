"""Run a table's assertions together, so that one run reports all that fail.

Those that test each row by itself are counted in one scan:

    FROM t WHERE id IS NULL     ->    FROM t SELECT count_if(id IS NULL), count_if(NOT (x > 0))
    FROM t WHERE NOT (x > 0)

That scan also finds the range of an integer key. If the range is narrow, a bitmap shows that the
key is unique, which is several times faster than grouping by it.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from etlx_exec.engine.failing_rows import failing_rows, sample_of
from etlx_exec.engine.session import Session
from etlx_exec.executor import FailingRows
from etlx_plan.assertions import FAILED
from etlx_plan.events import Validation
from etlx_plan.filling import quote_identifier
from etlx_plan.operations import Guard
from etlx_plan.statement import Sql
from etlx_plan.text import Lines, Text
from etlx_plan.wording import counted

_BITS_PER_ROW = 64
_MOST_BITS = 2**29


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
    """The counts that one scan of each table gives. A guard that is left out runs by itself."""
    by_table: dict[Lines, list[Guard]] = defaultdict(list)
    for guard in guards:
        if guard.where_line:
            by_table[guard.query.sql[: guard.where_line]].append(guard)
    counts: dict[Guard, int] = {}
    for table, group in by_table.items():
        keyed = [guard for guard in guards if guard.key and guard.query.sql[:-1] == table]
        if len(group) + len(keyed) == 1:
            continue
        outputs: list[Text] = ["count(*),", *(_integer_range(guard.key) for guard in keyed)]
        for guard in group:
            outputs += "count_if(", *_condition(guard), "),"
        rows, *found = _select(session, table, outputs, group[0])
        counts |= {g: int(n or 0) for g, n in zip(group, found[len(keyed) :], strict=True)}
        for guard, (low, high) in zip(keyed, found, strict=False):
            if low is not None and high - low < min(rows * _BITS_PER_ROW, _MOST_BITS):
                bits = f"bitstring_agg({quote_identifier(guard.key)}::BIGINT, {low}, {high})"
                if _select(session, table, [f"bit_count({bits})"], guard) == (rows,):
                    counts[guard] = 0
    return counts


def _integer_range(column: str) -> str:
    name = quote_identifier(column)
    value = f"CASE WHEN typeof({name}) IN ('INTEGER', 'BIGINT') THEN TRY_CAST({name} AS BIGINT) END"
    return f"[min({value}), max({value})],"


def _condition(guard: Guard) -> Lines:
    first, *rest = guard.query.sql[guard.where_line :]
    head, *others = (first,) if isinstance(first, str) else first
    assert isinstance(head, str)
    return (head.removeprefix("WHERE "), *others), *rest


def _select(session: Session, table: Lines, outputs: list[Text], guard: Guard) -> tuple[Any, ...]:
    [row] = session.fetch(Sql((*table, "SELECT", *outputs), guard.query.origin))
    return row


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
