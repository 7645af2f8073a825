"""Jobs: what to run of a pipeline, and when."""

from datetime import datetime

from msgspec import Struct
from msgspec.structs import asdict

from etlx_console.errors import Conflict, NotFound
from etlx_console.registry.database import Database
from etlx_console.targets import Renames


class Schedule(Struct, frozen=True):
    cron: str
    zone: str
    target: str
    # The run date is this many days before the day on which the run is due, in `zone`.
    days_back: int


class Job(Schedule, frozen=True):
    id: int
    pipeline: int
    paused: bool
    # Grows with each edit.
    revision: int
    # Every time that was due up to this moment has its row in `runs`.
    handled_until: datetime


class Jobs:
    def __init__(self, database: Database) -> None:
        self._db = database

    def all(self, pipeline: int | None = None) -> list[Job]:
        sql = "SELECT * FROM jobs WHERE :pipeline IS NULL OR pipeline = :pipeline ORDER BY id"
        return self._db.all(Job, sql, pipeline=pipeline)

    def get(self, id: int) -> Job:
        if found := self._db.first(Job, "SELECT * FROM jobs WHERE id = :id", id=id):
            return found
        raise NotFound("There is no such job. It may have been deleted.")

    def add(self, pipeline: int, schedule: Schedule, now: datetime) -> Job:
        return self.get(
            self._db.insert("jobs", pipeline=pipeline, handled_until=now, **asdict(schedule))
        )

    def change(self, id: int, schedule: Schedule, now: datetime, *, revision: int) -> None:
        with self._db.transaction():
            if self.get(id).revision != revision:
                raise Conflict("Someone changed this job while you were editing it. Open it again.")
            self._db.update(
                "jobs", {"id": id}, revision=revision + 1, handled_until=now, **asdict(schedule)
            )

    def pause(self, id: int, paused: bool, now: datetime) -> None:
        """Pause or unpause a job. Times that pass during a pause are skipped."""
        self._db.execute(
            "UPDATE jobs SET paused = :paused, handled_until = :now"
            " WHERE id = :id AND paused != :paused",
            id=id,
            paused=paused,
            now=now,
        )

    def follow(self, pipeline: int, renames: Renames) -> None:
        for job in self.all(pipeline):
            if (target := renames.target(job.target)) != job.target:
                self._db.update("jobs", {"id": job.id}, target=target, revision=job.revision + 1)

    def mark_handled(self, id: int, until: datetime) -> None:
        self._db.update("jobs", {"id": id}, handled_until=until)

    def delete(self, id: int) -> None:
        self._db.execute("DELETE FROM jobs WHERE id = :id", id=id)
