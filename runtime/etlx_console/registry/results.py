"""What became of each node in each run."""

import datetime as dt
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from etlx_console.registry.database import Database
from etlx_console.registry.runs import Mode, Run
from etlx_plan.events import Event, NodeEnded, NodeStarted, RunStarted, Status, Validation

_COLUMNS = "run, node, mode, date, status, at, duration, rows, message"


class Result(Struct, frozen=True):
    run: int
    node: str
    mode: Mode
    date: dt.date
    status: Status | Literal["queued", "running", "interrupted"]
    at: dt.datetime
    duration: float | None
    rows: int | None
    message: str

    @property
    def headline(self) -> str:
        return self.message.partition("\n")[0]


class FullResult(Result, frozen=True):
    validations: tuple[Validation, ...]
    sql: tuple[str, ...]


class Results:
    def __init__(self, database: Database) -> None:
        self._db = database

    def record(self, run: Run, event: Event) -> None:
        """Recording a run's events again, from the first, ends in the same rows."""
        match event:
            case RunStarted():
                self._db.execute(
                    "INSERT OR IGNORE INTO results (run, node, pipeline, mode, date, status, at)"
                    " SELECT :run, value, :pipeline, :mode, :date, 'queued', :at"
                    " FROM json_each(:nodes)",
                    run=run.id,
                    pipeline=run.pipeline,
                    mode=run.mode,
                    date=run.date,
                    at=event.at,
                    nodes=event.nodes,
                )
            case NodeStarted():
                self._update(run, event.node, status="running", at=event.at)
            case NodeEnded():
                fields = ("status", "at", "duration", "rows", "message", "validations", "sql")
                self._update(run, event.node, **{name: getattr(event, name) for name in fields})

    def abandon(self, run: int) -> None:
        """The run is over: what has not ended never will."""
        self._db.execute(
            "UPDATE results SET status = iif(status = 'running', 'interrupted', 'blocked')"
            " WHERE run = :run AND status IN ('queued', 'running')",
            run=run,
        )

    def of_run(self, run: int) -> list[Result]:
        """In the document's order."""
        sql = f"SELECT {_COLUMNS} FROM results WHERE run = :run ORDER BY rowid"
        return self._db.all(Result, sql, run=run)

    def full(self, run: int, node: str) -> FullResult | None:
        sql = "SELECT * FROM results WHERE run = :run AND node = :node"
        return self._db.first(FullResult, sql, run=run, node=node)

    def of_node(self, pipeline: int, node: str, limit: int) -> list[Result]:
        """Newest first."""
        return self._db.all(
            Result,
            f"SELECT {_COLUMNS} FROM results WHERE pipeline = :pipeline AND node = :node"
            " ORDER BY run DESC LIMIT :limit",
            pipeline=pipeline,
            node=node,
            limit=limit,
        )

    def latest(self, pipeline: int, nodes: Iterable[str], *modes: Mode) -> dict[str, Result]:
        """Each node's last result in any of the modes."""
        found = self._db.all(
            Result,
            f"""
            SELECT {_COLUMNS} FROM results WHERE rowid IN (
                SELECT (
                    SELECT rowid FROM results
                    WHERE pipeline = :pipeline AND node = nodes.value AND mode = modes.value
                    ORDER BY run DESC LIMIT 1
                )
                FROM json_each(:nodes) AS nodes, json_each(:modes) AS modes
            )
            ORDER BY run
            """,
            pipeline=pipeline,
            nodes=tuple(nodes),
            modes=modes,
        )
        return {result.node: result for result in found}

    def done_for(self, pipeline: int, date: dt.date) -> set[str]:
        """The nodes that have run for the date, and were not cleaned for it or dropped since."""
        rows = self._db.execute(
            """
            SELECT node FROM results AS ran
            WHERE pipeline = :pipeline AND date = :date AND mode = 'run'
                AND status IN ('ok', 'warned', 'skipped')
                AND NOT EXISTS (
                    SELECT 1 FROM results
                    WHERE pipeline = :pipeline AND node = ran.node AND mode IN ('clean', 'drop')
                        AND run > ran.run AND status = 'ok' AND (mode = 'drop' OR date = :date)
                )
            """,
            pipeline=pipeline,
            date=date,
        )
        return {node for (node,) in rows}

    def _update(self, run: Run, node: str, **values: object) -> None:
        assignments = ", ".join(f"{name} = :{name}" for name in values)
        sql = f"UPDATE results SET {assignments} WHERE run = :run AND node = :node"
        self._db.execute(sql, run=run.id, node=node, **values)
