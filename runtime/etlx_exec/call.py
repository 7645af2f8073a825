"""What a run is asked to do. It is kept with the run, so that `--resume` does the same."""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from etlx_exec.errors import UsageError
from etlx_plan.plan import Maintenance
from etlx_plan.secrets import masked_address

Every = Literal["day", "month"]
Day = str | date


class Call(Struct, frozen=True, kw_only=True, omit_defaults=True):
    # The first and the last run date; the same, unless this is a range.
    first: datetime | None = None
    last: datetime | None = None
    every: Every | None = None
    only: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    # If not None, only these nodes run: those that `--changed-since` chose for maintenance.
    changed: tuple[str, ...] | None = None
    # The answers that came with `--changed-since`, which hold for each date of a range.
    assume_done: tuple[str, ...] = ()
    repeat: tuple[str, ...] = ()
    steps: tuple[str, ...] = ()
    # Each is `ID=STEP`: that node's earlier steps are left out.
    start_at: tuple[str, ...] = ()
    file: str | None = None
    maintenance: Maintenance | None = None
    full_refresh: bool = False
    # Skip the nodes that are fresh. With `force`, run them, and only record what they give.
    stale: bool = False
    force: bool = False

    def without_secrets(self) -> "Call":
        """The call as it may be stored: `--file` can be a URL with a password or a signature."""
        return replace(self, file=self.file and masked_address(self.file))

    def dates_after(self, moment: datetime) -> Iterator[datetime]:
        while self.last and moment.date() < self.last.date():
            if self.every == "month":
                moment = (moment + timedelta(days=31)).replace(day=1)
            else:
                moment += timedelta(days=1)
            yield moment


def date_range(
    day: Day | None, start: Day | None, end: Day | None, every: str | None
) -> tuple[datetime | None, datetime | None]:
    """The first and last run date, if the call gives any."""
    if start is None and end is None:
        if every:
            raise UsageError("--every needs --from and --to")
        return (None, None) if day is None else (parse_date(day), parse_date(day))
    if day is not None:
        raise UsageError("give either --date, or --from and --to")
    if start is None or end is None:
        raise UsageError("a range needs both --from and --to")
    first, last = parse_date(start), parse_date(end)
    if first > last:
        raise UsageError(f"--from {show_date(first)} is after --to {show_date(last)}")
    if every not in (None, "day", "month"):
        raise UsageError("--every is `day` or `month`")
    return (first.replace(day=1), last.replace(day=1)) if every == "month" else (first, last)


def parse_date(day: Day) -> datetime:
    try:
        return datetime.fromisoformat(str(day)).replace(tzinfo=None)
    except ValueError as error:
        raise UsageError(f"{day!r} is not a date; write it as YYYY-MM-DD") from error


def show_date(moment: datetime) -> str:
    return (moment.date() if moment.time() == time() else moment).isoformat()


def yesterday(now: datetime) -> datetime:
    return datetime.combine(now.date() - timedelta(days=1), time())
