"""What became of each node in each run."""

import datetime as dt
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from etlx_console.registry.database import Database
from etlx_console.registry.runs import Mode, Run
from etlx_console.targets import Renames
from etlx_plan.events import NodeEnded, NodeStarted, RunStarted, Status, Validation

ResultStatus = Status | Literal["queued", "running", "interrupted", "cancelled"]
DONE: tuple[ResultStatus, ...] = ("ok", "warned", "fresh", "skipped")

_COLUMNS = (
    "run, pipeline, version, node, item, mode, date, status, at, duration, rows, message,"
    " rolled_back"
)
_LEFT_AS_IT_IS = "Left as it is, by choice"


class Result(Struct, frozen=True):
    run: int
    pipeline: int
    version: int
    # The node's id in that version, and in the latest one.
    node: str
    item: str
    mode: Mode
    date: dt.date
    status: ResultStatus
    at: dt.datetime
    duration: float | None
    rows: int | None
    message: str
    # The step that failed, if its main part had no effect.
    rolled_back: str

    @property
    def headline(self) -> str:
        return self.message.partition("\n")[0]


class FullResult(Result, frozen=True):
    validations: tuple[Validation, ...]
    sql: tuple[str, ...]


class Results:
    """Recording a run's events again from the start gives the same rows."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def begin_run(self, run: Run, event: RunStarted, renamed_since: list[Renames]) -> None:
        statuses = dict.fromkeys(event.nodes, "queued")
        left = dict.fromkeys((id for id in run.left_as_they_are if id not in statuses), "skipped")
        # To leave an item as it is does not finish a step that is known to have had no effect.
        for load in self.latest(run.pipeline, [(id, run.date) for id in left], wrote=True):
            if load.rolled_back:
                del left[load.item]
        for node, status in (left | statuses).items():
            item = node
            for renames in renamed_since:
                item = renames.items.get(item, item)
            self._db.insert(
                "results",
                "ON CONFLICT DO NOTHING",
                run=run.id,
                pipeline=run.pipeline,
                version=run.version,
                mode=run.mode,
                date=run.date,
                node=node,
                item=item,
                status=status,
                at=event.at,
                message=_LEFT_AS_IT_IS if node in left else "",
            )

    def begin_node(self, run: Run, event: NodeStarted) -> None:
        """If the process dies now, there is no telling whether the node has committed."""
        self._update(run, event.node, status="running", at=event.at, wrote=True)

    def end_node(self, run: Run, event: NodeEnded, *, wrote: bool, rolled_back: str) -> None:
        fields = ("status", "at", "duration", "rows", "message", "validations", "sql")
        told = {name: getattr(event, name) for name in fields}
        self._update(run, event.node, wrote=wrote, rolled_back=rolled_back, **told)
        if event.interrupted and run.stop:
            self._update(run, event.node, status="interrupted")

    def follow(self, pipeline: int, renames: Renames) -> None:
        self._db.execute(
            "UPDATE results SET item = new.value FROM json_each(:names) AS new"
            " WHERE pipeline = :pipeline AND item = new.key",
            pipeline=pipeline,
            names=renames.items,
        )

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

    def of_item(self, pipeline: int, item: str, limit: int) -> list[Result]:
        """Newest first."""
        return self._db.all(
            Result,
            f"SELECT {_COLUMNS} FROM results WHERE pipeline = :pipeline AND item = :item"
            " ORDER BY run DESC LIMIT :limit",
            pipeline=pipeline,
            item=item,
            limit=limit,
        )

    def latest(
        self,
        pipeline: int,
        wanted: Iterable[tuple[str, dt.date | None]],
        *,
        mode: Mode = "run",
        wrote: bool = False,
    ) -> list[Result]:
        """The last result of each item for a date, or for any. Oldest first.

        With `wrote`, only results that took effect count, and those that may have.
        """
        last = f"""
            SELECT rowid FROM results
            WHERE pipeline = :pipeline AND item = json_extract(wanted.value, '$[0]')
                AND mode = :mode {"AND wrote" if wrote else ""}
        """
        return self._db.all(
            Result,
            f"""
            SELECT {_COLUMNS} FROM results WHERE rowid IN (
                SELECT iif(
                    json_extract(wanted.value, '$[1]') IS NULL,
                    ({last} ORDER BY run DESC LIMIT 1),
                    ({last} AND date = json_extract(wanted.value, '$[1]') ORDER BY run DESC LIMIT 1)
                )
                FROM json_each(:wanted) AS wanted
            )
            ORDER BY run
            """,
            pipeline=pipeline,
            wanted=tuple(wanted),
            mode=mode,
        )

    def undos(self, pipeline: int) -> list[Result]:
        """The cleans and drops that succeeded, newest first."""
        return self._db.all(
            Result,
            f"SELECT {_COLUMNS} FROM results WHERE status = 'ok' AND run IN"
            " (SELECT id FROM runs WHERE pipeline = :pipeline AND mode IN ('clean', 'drop'))"
            " ORDER BY run DESC",
            pipeline=pipeline,
        )

    def _update(self, run: Run, node: str, **values: object) -> None:
        self._db.update("results", {"run": run.id, "node": node}, **values)
