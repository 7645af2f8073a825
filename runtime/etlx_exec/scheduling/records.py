"""The rows that a LOGS section saves."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from msgspec.structs import replace

from etlx_exec.executor import LogRecord, RunFacts, StepResult
from etlx_plan.events import NodeEnded, Validation
from etlx_plan.plan import Node


def node_record(
    run: RunFacts, node: Node, ended: NodeEnded, began: datetime, last: StepResult | None
) -> LogRecord:
    counted = _counted(ended.validations)
    return replace(
        _blank(run, node),
        start_at=_stamp(began),
        end_at=_stamp(datetime.fromisoformat(ended.at)),
        duration=ended.duration,
        success=ended.status not in ("failed", "blocked"),
        msg=last.message if last and last.status == "failed" else ended.message,
        rows=ended.rows or 0,
        nrows=round(counted.count or 0) if counted else 0,
        nrows_fixed=round(counted.fixed or 0) if counted else 0,
        fname=last.file if last else "",
        sql=";\n".join(ended.sql),
    )


def phase_records(run: RunFacts, node: Node, step: str, result: StepResult) -> Iterator[LogRecord]:
    blank = _blank(run, node)
    for phase in result.phases if node.logs_phases else ():
        is_main = phase.name == "Main"
        yield replace(
            blank,
            name=f"{blank.name}->{step}:{phase.name}",
            start_at=_stamp(phase.began),
            end_at=_stamp(phase.ended),
            duration=(phase.ended - phase.began).total_seconds(),
            success=not phase.error,
            msg=phase.error,
            rows=(result.rows or 0) if is_main else 0,
            fname=result.file,
            sql=";\n".join(phase.sql),
        )


def _stamp(moment: datetime) -> str:
    """In UTC, and with no zone, so that every DuckDB takes it for a TIMESTAMP."""
    return f"{moment:%Y-%m-%d %H:%M:%S.%f}"


def _counted(validations: Sequence[Validation]) -> Validation | None:
    return next((each for each in reversed(validations) if each.count is not None), None)


def _blank(run: RunFacts, node: Node) -> LogRecord:
    return LogRecord(
        run_id=run.run_id,
        process=node.kind.upper(),
        key=node.section,
        item_key=node.item,
        name="->".join(filter(None, (node.section, node.item))) or node.id,
        description=node.description,
        ref=run.date.date().isoformat(),
        start_at="",
        end_at="",
        duration=0.0,
        success=True,
        msg="",
        rows=0,
        nrows=0,
        nrows_fixed=0,
        fname="",
        sql="",
    )
