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
    status: Status | Literal["queued", "running", "interrupted", "cancelled"]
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
        """Store an event. Replaying a run's events from the start gives the same rows."""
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
                if event.interrupted and run.stop:
                    self._update(run, event.node, status="interrupted")

    def abandon(self, run: int) -> None:
        """Close the results that were still queued or running when the run ended."""
        self._db.execute(
            "UPDATE results SET status = iif(status = 'running', 'interrupted', 'blocked')"
            " WHERE run = :run AND status IN ('queued', 'running')",
            run=run,
        )

    def mark_cancelled(self, run: int) -> None:
        """The runtime reports what a signal stopped as a failure. Here a person asked for it."""
        self._db.execute(
            "UPDATE results SET status = 'cancelled', message = '' WHERE run = :run"
            " AND status = 'interrupted'",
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

    def first_not_done(self, pipeline: int, nodes: Iterable[str], date: dt.date) -> str | None:
        """A node is done if it ran for the date, and was not cleaned for it or dropped since."""
        node: str | None = self._db.value(
            """
            SELECT value FROM json_each(:nodes) AS nodes
            WHERE coalesce((
                SELECT max(run) FROM results
                WHERE pipeline = :pipeline AND node = nodes.value AND date = :date
                    AND mode = 'run' AND status IN ('ok', 'warned', 'skipped')
            ), 0) <= coalesce((
                SELECT max(run) FROM results
                WHERE pipeline = :pipeline AND node = nodes.value AND mode IN ('clean', 'drop')
                    AND status = 'ok' AND (mode = 'drop' OR date = :date)
            ), 0)
            LIMIT 1
            """,
            pipeline=pipeline,
            nodes=tuple(nodes),
            date=date,
        )
        return node

    def _update(self, run: Run, node: str, **values: object) -> None:
        self._db.update("results", {"run": run.id, "node": node}, **values)
