"""When a schedule is due. cronsim knows cron's rules, daylight saving included."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from itertools import islice, takewhile
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from etlx_console.errors import Refused
from etlx_console.registry.jobs import Schedule

MOST_DAYS_BACK = 366
LONGEST_CRON = 200
INSTANT = timedelta(microseconds=1)
_WEEKDAYS = {str(day): day for day in range(8)} | {
    name: day for day, name in enumerate(("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"))
}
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


def parsed(cron: str, moment: datetime) -> CronSim:
    """cronsim refuses a range of weekdays that passes the end of the week, such as SAT-SUN."""
    *others, weekdays = cron.upper().split()
    return CronSim(
        " ".join((*others, ",".join(map(_within_the_week, weekdays.split(","))))), moment
    )


def _within_the_week(term: str) -> str:
    span, slash, step = term.partition("/")
    ends = [_WEEKDAYS.get(end) for end in span.split("-")]
    match ends:
        case [int(first), int(last)] if first > last and (
            not slash or (step.isdecimal() and int(step))
        ):
            return ",".join(str(day % 7) for day in range(first, last + 8, int(step or 1)))
    return term


def times_after(schedule: Schedule, moment: datetime) -> Iterator[datetime]:
    """The times at which a schedule is due. They are in UTC, where no hour repeats."""
    for local in parsed(schedule.cron, moment.astimezone(ZoneInfo(schedule.zone))):
        # During the repeated hour of daylight saving, cronsim may return a time that is already
        # past.
        if (due := local.astimezone(UTC)) > moment:
            yield due


def next_times(schedule: Schedule, moment: datetime, count: int) -> list[datetime]:
    return list(islice(times_after(schedule, moment), count))


def last_time(schedule: Schedule, first: datetime, until: datetime) -> datetime | None:
    """The last time in the period, found without walking through years of others."""
    span = timedelta(minutes=1)
    while True:
        start = max(first - INSTANT, until - span)
        times = list(takewhile(until.__ge__, times_after(schedule, start)))
        if times or start < first:
            return max(times, default=None)
        span *= 2


def last_run_dates(schedule: Schedule, first: datetime, until: datetime, most: int) -> list[date]:
    """The last `most` run dates of the times in the period, oldest first."""
    dates: list[date] = []
    while len(dates) < most and (due := last_time(schedule, first, until)):
        dates.append(run_date(schedule, due))
        until = _start_of_day(schedule, due) - INSTANT
    return dates[::-1]


def dates_beside(schedule: Schedule, due: datetime) -> list[date]:
    """The run dates of the time before this one, and of the time after it."""
    before = last_time(schedule, due - timedelta(days=366), due - INSTANT)
    times = (before, *next_times(schedule, due, 1))
    return [run_date(schedule, each) for each in times if each]


def _start_of_day(schedule: Schedule, moment: datetime) -> datetime:
    zone = ZoneInfo(schedule.zone)
    return datetime.combine(moment.astimezone(zone).date(), time(), zone).astimezone(UTC)


def run_date(schedule: Schedule, due: datetime) -> date:
    return due.astimezone(ZoneInfo(schedule.zone)).date() - timedelta(days=schedule.days_back)
