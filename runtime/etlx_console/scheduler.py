"""Queue exactly one run for each time that a job is due."""

from datetime import datetime
from functools import lru_cache
from itertools import takewhile

from etlx_console import cron
from etlx_console.clock import Clock
from etlx_console.registry import Registry
from etlx_console.registry.jobs import Job
from etlx_console.registry.runs import Order, Stretch

DATES_LISTED = 100

_OVERTAKEN = "The console was not running, or the clock jumped ahead."
_STILL_WAITING = "An earlier run of this job, for the same date, was still waiting for its turn."


class Scheduler:
    def __init__(self, registry: Registry, clock: Clock) -> None:
        self._registry = registry
        self._clock = clock

    def tick(self) -> None:
        # Commit a job's runs and its `handled_until` together, so that a crash cannot repeat or
        # lose a run.
        with self._registry.database.transaction():
            now = self._clock()
            for job in self._registry.jobs.all():
                if now < job.handled_until:
                    self._turn_back(job, now)
                elif not job.paused:
                    self._catch_up(job, now)

    def order(self, job: Job, due: datetime) -> Order:
        return Order(
            pipeline=job.pipeline,
            version=self._registry.pipelines.get(job.pipeline).version,
            mode="run",
            target=job.target,
            date=cron.run_date(job, due),
        )

    def pause(self, id: int, paused: bool) -> None:
        """A paused job starts nothing, not even a run that is already waiting."""
        with self._registry.database.transaction():
            self._registry.jobs.pause(id, paused, self._clock())
            if paused:
                self._registry.runs.cancel_queued(id, "Its job was paused.")

    def delete(self, id: int) -> None:
        with self._registry.database.transaction():
            self._registry.runs.cancel_queued(id, "Its job was deleted.")
            self._registry.jobs.delete(id)

    def _turn_back(self, job: Job, now: datetime) -> None:
        """The clock was set back. Times that have run keep their rows, and so cannot run again."""
        runs = self._registry.runs
        runs.forget_missed(job.id, after=now)
        for run in runs.newest(1, job=job.id, statuses=("missed",)):
            if run.stretch and run.stretch.until > now:
                until = cron.last_time(job, run.due_at, now) or run.due_at
                runs.set_stretch(run.id, _stretch(job, run.due_at, until))
        self._registry.jobs.mark_handled(job.id, now)

    def _catch_up(self, job: Job, now: datetime) -> None:
        """Run the latest due time, however late it is, and record the earlier ones as missed."""
        first = _next_due(job)
        if first is None or first > now:
            return
        latest = cron.last_time(job, first, now) or first
        if until := cron.last_time(job, first, latest - cron.INSTANT):
            self._miss(job, first, until, _OVERTAKEN)
        if self._is_waiting(job, latest):
            self._miss(job, latest, latest, _STILL_WAITING)
        else:
            self._add(job, latest)
        self._registry.jobs.mark_handled(job.id, latest)

    def _miss(self, job: Job, first: datetime, until: datetime, why: str) -> None:
        """Times that are missed one after another, for one reason, share a row."""
        runs = self._registry.runs
        for run in runs.newest(1, job=job.id):
            if run.stretch and (run.stretch.until, run.message) == (job.handled_until, why):
                runs.set_stretch(run.id, _stretch(job, run.due_at, until))
                return
        # After the clock was set back, the first of them may have run already.
        for due in takewhile(until.__ge__, cron.times_after(job, first - cron.INSTANT)):
            if id := self._add(job, due, missed=why):
                runs.set_stretch(id, _stretch(job, due, until))
                return

    def _is_waiting(self, job: Job, due: datetime) -> bool:
        same = ("queued", job.id, cron.run_date(job, due))
        runs = self._registry.runs.active(job.pipeline)
        return any((run.status, run.job, run.date) == same for run in runs)

    def _add(self, job: Job, due: datetime, missed: str = "") -> int | None:
        return self._registry.runs.add(self.order(job, due), due, job=job.id, missed=missed)


def _stretch(job: Job, first: datetime, until: datetime) -> Stretch:
    dates = cron.last_run_dates(job, first, until, DATES_LISTED)
    return Stretch(until, tuple(dates) or (cron.run_date(job, first),))


@lru_cache(maxsize=4096)
def _next_due(job: Job) -> datetime | None:
    return next(cron.times_after(job, job.handled_until), None)
