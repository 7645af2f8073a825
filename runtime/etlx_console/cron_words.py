"""A schedule in words, made from the values that cronsim matches.

cronsim's own `explain` reads the text instead, and so calls `*/90` "every 90th minute".
"""

from collections.abc import Callable, Iterable
from datetime import datetime
from itertools import groupby, product

from cronsim import CronSim

from etlx_console.cron import parsed
from etlx_console.registry.jobs import Schedule

_MOST_TIMES_NAMED = 6


def in_words(schedule: Schedule) -> str:
    """Such as "At 06:30 on Monday to Friday"."""
    cron = parsed(schedule.cron, datetime.min)
    times = _times(sorted(cron.hours), sorted(cron.minutes))
    days = _days(cron) or ("every day" if times.startswith("At") else "")
    months = f"in {_listed(cron.months, _month)}" if len(cron.months) < 12 else ""
    return " ".join(filter(None, (times, days, months)))


def _times(hours: list[int], minutes: list[int]) -> str:
    if len(hours) * len(minutes) <= _MOST_TIMES_NAMED:
        return "At " + _joined(f"{hour:02}:{minute:02}" for hour, minute in product(hours, minutes))
    during = f"hour{'s' * (len(hours) > 1)} {_listed(hours, str)}"
    if step := _step(minutes, 60):
        every = "Every minute" if step == 1 else f"Every {step} minutes"
        return every if len(hours) == 24 else f"{every} during {during}"
    past = f"minute{'s' * (len(minutes) > 1)} {_listed(minutes, str)}"
    return f"Every hour at {past}" if len(hours) == 24 else f"At {past} of {during}"


def _step(values: list[int], cycle: int) -> int:
    """The gap between values that start at 0 and are evenly spread over the cycle, else 0."""
    step = values[1] if values[1:] else 0
    return step if step and not cycle % step and values == [*range(0, cycle, step)] else 0


def _days(cron: CronSim) -> str:
    """Empty for every day. A day must match both fields if either begins with `*`, else one."""
    of_month, of_week = _days_of_month(cron.days), _days_of_week(cron.weekdays)
    if of_month and of_week:
        return f"on {of_month}{', if it is' if cron.day_and else ', and also on'} {of_week}"
    return f"on {of_month or of_week}" if cron.day_and and (of_month or of_week) else ""


def _days_of_month(days: set[int]) -> str:
    numbered = {day for day in days if day > 0}
    if len(numbered) == 31:
        return ""
    special = {CronSim.LAST: "the last day", CronSim.LAST_WEEKDAY: "the last weekday"}
    names = [f"day{'s' * (len(numbered) > 1)} {_listed(numbered, str)}"] if numbered else []
    return (
        _joined([*names, *(name for day, name in special.items() if day in days)]) + " of the month"
    )


def _days_of_week(days: Iterable[int | tuple[int, int]]) -> str:
    """Sunday is both 0 and 7. A pair is a weekday and its number in the month."""
    plain = {day or 7 for day in days if isinstance(day, int)}
    if len(plain) == 7:
        return ""
    places = {1: "first", 2: "second", 3: "third", 4: "fourth", 5: "fifth", CronSim.LAST: "last"}
    pairs = sorted({(day[0] or 7, day[1]) for day in days if isinstance(day, tuple)})
    numbered = (f"the {places[place]} {_weekday(day)} of the month" for day, place in pairs)
    return _joined([*([_listed(plain, _weekday)] if plain else []), *numbered])


def _weekday(number: int) -> str:
    return f"{datetime(2024, 1, number):%A}"  # that year began on a Monday


def _month(number: int) -> str:
    return f"{datetime(2024, number, 1):%B}"


def _listed(values: Iterable[int], name: Callable[[int], str]) -> str:
    """Three or more values in a row are given as a range."""
    parts: list[str] = []
    for _, pairs in groupby(enumerate(sorted(values)), lambda pair: pair[1] - pair[0]):
        names = [name(value) for _, value in pairs]
        parts += [f"{names[0]} to {names[-1]}"] if len(names) > 2 else names
    return _joined(parts)


def _joined(parts: Iterable[str]) -> str:
    *others, last = parts
    return f"{', '.join(others)} and {last}" if others else last
