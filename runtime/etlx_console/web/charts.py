"""Compute the bar charts of duration and rows, with one bar for each run."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

from etlx_console.web import formats

BARS = 60
_GRID_LINES = 4
_ROUND_DURATIONS = (15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 21600)


@dataclass(frozen=True)
class Point:
    run: int
    at: datetime
    status: str
    duration: float | None
    rows: int | None


@dataclass(frozen=True)
class Bar:
    point: Point
    label: str
    # As a share of the plot's height.
    height: float


@dataclass(frozen=True)
class Chart:
    title: str
    bars: list[Bar]
    # From the top line down to zero.
    scale: list[str]


def charts(points: Sequence[Point]) -> list[Chart]:
    """The points are newest first, as the registry gives them."""
    shown = points[:BARS][::-1]
    durations = {point: point.duration for point in shown}
    rows = {point: point.rows for point in shown}
    return [
        _chart("Duration", dict(durations), formats.duration, _duration_step),
        _chart("Rows", dict(rows), formats.count, lambda least: _round_step(max(least, 1))),
    ]


def _chart(
    title: str,
    values: dict[Point, float | None],
    spell: Callable[[float | None], str],
    round_step: Callable[[float], float],
) -> Chart:
    highest = max((value or 0 for value in values.values()), default=0)
    step = round_step(highest / _GRID_LINES)
    lines = max(math.ceil(highest / step), 1)
    bars = [
        Bar(point, spell(value) or "none", max(value or 0, 0) / (step * lines))
        for point, value in values.items()
    ]
    return Chart(title, bars, [*(spell(step * line) for line in range(lines, 0, -1)), "0"])


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)


def _duration_step(least: float) -> float:
    if least <= 10:
        return _round_step(max(least, 0.001))
    whole_hours = math.ceil(least / 3600) * 3600
    return next((step for step in _ROUND_DURATIONS if step >= least), whole_hours)
