"""When a schedule is due. cronsim knows cron's rules, daylight saving included."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from functools import cache
from itertools import islice, takewhile
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from etlx_console.errors import Refused
from etlx_console.registry.jobs import Schedule

MOST_DAYS_BACK = 366
LONGEST_CRON = 200
_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


@cache
def zones() -> list[str]:
    return sorted(available_timezones() - {"localtime", "Factory"})


def checked(typed: Schedule, now: datetime) -> Schedule:
    """Validate a schedule that a person typed, and normalise it."""
    cron = " ".join(typed.cron.split())
    cron = _NICKNAMES.get(cron.lower(), cron)
    # cronsim would take a sixth field for seconds, while other tools mean a year by it.
    if len(cron.split()) != 5 or len(cron) > LONGEST_CRON:
        raise Refused("A schedule has five fields: minute, hour, day, month and weekday.")
    wanted = typed.zone.strip().replace(" ", "_").casefold()
    zone = next((name for name in zones() if name.casefold() == wanted), None)
    if zone is None:
        raise Refused(f"“{typed.zone}” is not a time zone. Try Europe/Lisbon, or UTC.")
    if not 0 <= typed.days_back <= MOST_DAYS_BACK:
        raise Refused(f"The run date is from 0 to {MOST_DAYS_BACK} days back.")
    schedule = Schedule(cron, zone, typed.target, typed.days_back)
    try:
        if not any(times_after(schedule, now)):
            raise Refused(f"“{cron}” names a day that never comes.")
    except CronSimError as error:
        raise Refused(f"{error} in “{cron}”.") from error
    return schedule


def in_words(schedule: Schedule) -> str:
    return CronSim(schedule.cron, datetime.min).explain()


def times_after(schedule: Schedule, moment: datetime) -> Iterator[datetime]:
    """The times at which a schedule is due. They are in UTC, where no hour repeats."""
    for local in CronSim(schedule.cron, moment.astimezone(ZoneInfo(schedule.zone))):
        # During the repeated hour of daylight saving, cronsim may return a time that is already
        # past.
        if (due := local.astimezone(UTC)) > moment:
            yield due


def next_times(schedule: Schedule, moment: datetime, count: int) -> list[datetime]:
    return list(islice(times_after(schedule, moment), count))


def last_times(schedule: Schedule, after: datetime, until: datetime, most: int) -> list[datetime]:
    """The last `most` times in the period, found without walking through years of others."""
    span = timedelta(minutes=most)
    while True:
        start = max(after, until - span)
        times = list(takewhile(lambda due: due <= until, times_after(schedule, start)))
        if start == after or len(times) >= most:
            return times[-most:]
        span *= 2


def run_date(schedule: Schedule, due: datetime) -> date:
    return due.astimezone(ZoneInfo(schedule.zone)).date() - timedelta(days=schedule.days_back)
