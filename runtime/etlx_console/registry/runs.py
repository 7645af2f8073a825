"""Runs: the queue and the history in one table."""

import datetime as dt
from collections import Counter
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict

from etlx_console.errors import NotFound
from etlx_console.registry.database import Database
from etlx_console.registry.pipelines import Pipeline
from etlx_plan.events import Refusal

Mode = Literal["run", "clean", "drop", "rows"]
Stop = Literal["cancel", "kill"]
RunStatus = Literal[
    "queued",
    "running",
    "ok",
    "warned",
    "failed",
    "refused",  # it could not start, so nothing ran
    "cancelled",  # stopped from the console
    "interrupted",  # stopped by anything else
    "missed",  # a job's time passed without a run
]
ACTIVE: tuple[RunStatus, ...] = ("queued", "running")
SUCCEEDED: tuple[RunStatus, ...] = ("ok", "warned")
FELL_SHORT: tuple[RunStatus, ...] = ("failed", "cancelled", "interrupted")
TROUBLED: tuple[RunStatus, ...] = ("failed", "refused", "interrupted", "missed")

RUNS_KEPT = 2000
# An older run stays while it is an item's last run, or its last write, for a date.
_DECIDES_A_STATE = """EXISTS (
    SELECT 1 FROM results AS own WHERE run = runs.id AND mode != 'rows' AND NOT EXISTS (
        SELECT 1 FROM results
        WHERE (pipeline, item, mode, date) = (own.pipeline, own.item, own.mode, own.date)
            AND run > own.run AND wrote >= own.wrote AND (mode = 'run' OR status = 'ok')
    )
)"""


class Resumption(Struct, frozen=True):
    run: int
    runtime_id: str
    # What the person decided about nodes whose steps are in doubt.
    assume_done: tuple[str, ...] = ()
    repeat: tuple[str, ...] = ()
    # Items whose first steps need not run again, each with the step that it starts at.
    starts: tuple[tuple[str, str], ...] = ()


class Order(Struct, frozen=True, kw_only=True):
    """What a run is asked to do."""

    pipeline: int
    version: int
    mode: Mode
    target: str
    date: dt.date
    resumes: Resumption | None = None
    # If given, only these items of the target run.
    items: tuple[str, ...] = ()
    # Items that a person chose not to repeat.
    left_out: tuple[str, ...] = ()
    # The console only recorded it. Its plan and its options are not known.
    from_terminal: bool = False

    @property
    def continues_journal(self) -> bool:
        """Whether the runtime resumes it, and so decides what is left to do."""
        return self.resumes is not None and not self.items

    @property
    def left_as_they_are(self) -> tuple[str, ...]:
        return self.left_out + (self.resumes.assume_done if self.resumes else ())


class Stretch(Struct, frozen=True):
    """A job's times that were missed one after another, from the row's `due_at` on."""

    until: dt.datetime
    # Their run dates, oldest first.
    dates: tuple[dt.date, ...]


class Run(Order, frozen=True, kw_only=True):
    id: int
    job: int | None
    # A job's time, or the moment at which a person asked.
    due_at: dt.datetime
    status: RunStatus
    message: str
    stop: Stop | None
    process: int | None
    # Its id in `etlx-exec --history`, once it has begun.
    runtime_id: str
    started_at: dt.datetime | None
    duration: float | None
    rows: int | None
    # Why `etlx-exec` would not start it.
    refusal: Refusal | None
    stretch: Stretch | None

    @property
    def dates(self) -> tuple[dt.date, ...]:
        return self.stretch.dates if self.stretch else (self.date,)

    @property
    def is_active(self) -> bool:
        return self.status in ACTIVE


class Ending(Struct, frozen=True):
    status: RunStatus
    message: str = ""
    duration: float | None = None
    rows: int | None = None
    refusal: Refusal | None = None


class Runs:
    def __init__(self, database: Database) -> None:
        self._db = database

    def get(self, id: int) -> Run:
        if found := self._db.first(Run, "SELECT * FROM runs WHERE id = :id", id=id):
            return found
        raise NotFound("There is no such run. Its pipeline may have been deleted.")

    def active(self, pipeline: int | None = None) -> list[Run]:
        """Oldest first."""
        return self._db.all(
            Run,
            "SELECT * FROM runs WHERE status IN ('queued', 'running')"
            " AND (:pipeline IS NULL OR pipeline = :pipeline) ORDER BY id",
            pipeline=pipeline,
        )

    def newest(
        self,
        limit: int,
        *,
        pipeline: int | None = None,
        job: int | None = None,
        mode: Mode | None = None,
        statuses: tuple[RunStatus, ...] | None = None,
        before: int | None = None,
        date: dt.date | None = None,
    ) -> list[Run]:
        filters = {
            "pipeline = :pipeline": pipeline,
            "job = :job": job,
            "mode = :mode": mode,
            "status IN (SELECT value FROM json_each(:statuses))": statuses,
            "id < :before": before,
            "date = :date": date,
        }
        where = " AND ".join(test for test, value in filters.items() if value is not None)
        return self._db.all(
            Run,
            f"SELECT * FROM runs WHERE {where or 'true'} ORDER BY id DESC LIMIT :limit",
            limit=limit,
            pipeline=pipeline,
            job=job,
            mode=mode,
            statuses=statuses,
            before=before,
            date=date,
        )

    def dates(self, pipeline: int, after: int = 0) -> dict[dt.date, int]:
        """Each date for which items have run, with its last run."""
        rows = self._db.execute(
            "SELECT date, max(id) FROM runs"
            " WHERE pipeline = :pipeline AND id > :after AND mode = 'run' AND runtime_id != ''"
            " GROUP BY date",
            pipeline=pipeline,
            after=after,
        )
        return {dt.date.fromisoformat(day): id for day, id in rows}

    def runtime_ids(self, pipeline: int) -> Counter[str]:
        """How often each was started or resumed."""
        sql = "SELECT runtime_id FROM runs WHERE pipeline = :pipeline"
        return Counter(id for [id] in self._db.execute(sql, pipeline=pipeline))

    def started_by_others(self, pipeline: Pipeline) -> set[str]:
        """The runtime's ids of the runs that the console started for others in the same folder."""
        rows = self._db.execute(
            "SELECT runtime_id FROM runs WHERE NOT from_terminal AND pipeline IN"
            " (SELECT id FROM pipelines WHERE folder = :folder AND id != :id)",
            folder=pipeline.folder,
            id=pipeline.id,
        )
        return {id for [id] in rows}

    def from_terminal_since(self, run: Run) -> list[Run]:
        sql = "SELECT * FROM runs WHERE pipeline = :pipeline AND id > :id AND from_terminal"
        return self._db.all(Run, sql, pipeline=run.pipeline, id=run.id)

    def last_to_change_data(self, pipeline: int) -> Run | None:
        return self._db.first(
            Run,
            "SELECT * FROM runs WHERE pipeline = :pipeline AND runtime_id != '' AND mode != 'rows'"
            " ORDER BY id DESC LIMIT 1",
            pipeline=pipeline,
        )

    def add(
        self, order: Order, due_at: dt.datetime, *, job: int | None = None, missed: str = ""
    ) -> int | None:
        """Queue a run, or note why it was missed. A job's time is taken only once."""
        row = asdict(order) | {"job": job, "due_at": due_at, "message": missed}
        row["status"] = "missed" if missed else "queued"
        id: int | None = self._db.insert("runs", "ON CONFLICT DO NOTHING", **row)
        return id

    def begin(self, id: int, now: dt.datetime) -> None:
        self._db.update("runs", {"id": id}, status="running", started_at=now)

    def put_back(self, id: int) -> None:
        self._db.update("runs", {"id": id}, status="queued", started_at=None, process=None)

    def set_process(self, id: int, process: int) -> None:
        self._db.update("runs", {"id": id}, process=process)

    def set_runtime_id(self, id: int, runtime_id: str) -> None:
        self._db.update("runs", {"id": id}, runtime_id=runtime_id)

    def ask_to_stop(self, id: int, stop: Stop) -> None:
        self._db.execute(
            "UPDATE runs SET stop = :stop, status = iif(status = 'queued', 'cancelled', status)"
            " WHERE id = :id AND status IN ('queued', 'running')",
            id=id,
            stop=stop,
        )

    def end(self, run: Run, ending: Ending) -> None:
        self._db.update("runs", {"id": run.id}, **asdict(ending))
        # By count and not by age, so that a wrong clock cannot empty the history.
        self._db.execute(
            "DELETE FROM runs WHERE status NOT IN ('queued', 'running') AND id != :id AND id IN"
            " (SELECT id FROM runs WHERE pipeline = :pipeline"
            f" ORDER BY id DESC LIMIT -1 OFFSET :kept) AND NOT {_DECIDES_A_STATE}",
            id=run.id,
            pipeline=run.pipeline,
            kept=RUNS_KEPT,
        )

    def cancel_queued(self, job: int, message: str) -> None:
        self._db.execute(
            "UPDATE runs SET stop = 'cancel', status = 'cancelled', message = :message"
            " WHERE job = :job AND status = 'queued'",
            job=job,
            message=message,
        )

    def set_stretch(self, id: int, stretch: Stretch) -> None:
        self._db.update("runs", {"id": id}, stretch=stretch, date=stretch.dates[0])

    def forget_missed(self, job: int, after: dt.datetime) -> None:
        sql = "DELETE FROM runs WHERE job = :job AND status = 'missed' AND due_at > :after"
        self._db.execute(sql, job=job, after=after)
