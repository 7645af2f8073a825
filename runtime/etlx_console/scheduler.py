"""Queue exactly one run for each time that a job is due."""

from datetime import datetime, timedelta
from functools import lru_cache

from etlx_console import cron
from etlx_console.clock import Clock
from etlx_console.registry import Registry
from etlx_console.registry.jobs import Job
from etlx_console.registry.runs import Order

MISSES_LISTED = 100

_OVERTAKEN = "The console was not running at this time, or the clock jumped past it."
_AND_EARLIER = " Earlier times were missed too, and are not listed."
_STILL_WAITING = "An earlier run of this job, for the same date, was still waiting for its turn."
_INSTANT = timedelta(microseconds=1)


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

    def _turn_back(self, job: Job, now: datetime) -> None:
        """The clock was set back. Times that have run keep their rows, and so cannot run again."""
        self._registry.runs.forget_missed(job.id, after=now)
        self._registry.jobs.mark_handled(job.id, now)

    def _catch_up(self, job: Job, now: datetime) -> None:
        """Run the latest due time, however late it is, and record the earlier ones as missed."""
        first = _next_due(job)
        if first is None or first > now:
            return
        *missed, latest = cron.last_times(job, first - _INSTANT, now, MISSES_LISTED + 1)
        for due in missed:
            unlisted = _AND_EARLIER if due == missed[0] != first else ""
            self._add(job, due, missed=_OVERTAKEN + unlisted)
        self._add(job, latest, missed=_STILL_WAITING if self._is_waiting(job, latest) else "")
        self._registry.jobs.mark_handled(job.id, latest)

    def _is_waiting(self, job: Job, due: datetime) -> bool:
        same = ("queued", job.id, cron.run_date(job, due))
        runs = self._registry.runs.active(job.pipeline)
        return any((run.status, run.job, run.date) == same for run in runs)

    def _add(self, job: Job, due: datetime, missed: str) -> None:
        order = Order(
            pipeline=job.pipeline,
            version=self._registry.pipelines.get(job.pipeline).version,
            mode="run",
            target=job.target,
            date=cron.run_date(job, due),
        )
        self._registry.runs.add(order, due, job=job.id, missed=missed)


@lru_cache(maxsize=4096)
def _next_due(job: Job) -> datetime | None:
    return next(cron.times_after(job, job.handled_until), None)
