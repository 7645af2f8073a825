"""A source's `freshness` and `assertions`: one node, which comes before the source's readers."""

import re
from collections.abc import Iterator
from dataclasses import replace

from etlx_plan.assertions import FAILED
from etlxc.diagnostics import Problem, codes
from etlxc.ir.jobs import SOURCE_CHECK, Job, StepSpec
from etlxc.ir.targets import Target
from etlxc.passes.declare.item import Item
from etlxc.passes.declare.keys import Entry, Keys
from etlxc.passes.declare.models import statements
from etlxc.passes.declare.models.actions import AssertAll, Assertion
from etlxc.passes.declare.models.assertions import composed, read_assertions

_NOW = "timezone('UTC', now())"
_SECONDS = {
    spelling: seconds
    for spellings, seconds in {
        "s sec second seconds": 1,
        "m min minute minutes": 60,
        "h hour hours": 3600,
        "d day days": 86400,
        "w week weeks": 7 * 86400,
    }.items()
    for spelling in spellings.split()
}


def source_checks(item: Item, source: Target) -> list[Job]:
    if (entry := item.keys.entry("freshness", "assertions")) is None:
        return []
    if not (source.file or source.connection):
        label = "a table can be checked only where it is stored"
        raise Problem(codes.MISSING_KEY, entry.place, label, "add `connection`")
    item.target = source
    action = AssertAll(assertions=(*_freshness(item, source), *read_assertions(item)))
    step = StepSpec("main", action, source.connection)
    return [item.job(SOURCE_CHECK, [step], managed=True, checks_data=True, loads=False)]


def _freshness(item: Item, source: Target) -> Iterator[Assertion]:
    if (entry := item.keys.entry("freshness")) is None:
        return
    keys = item.keys.nested(entry)
    column = keys.text("column") if source.file else keys.required("column").text
    if column:
        time, rows = statements.key_expression(column), source.sql()
    else:
        time, rows = "last_modified", f"read_blob({source.sql()})"
    # One row dated 9999-12-31 would keep the source fresh for ever. A day allows for time zones.
    times = f"(SELECT {statements.in_utc(time)} AS utc FROM {rows})"
    plausible = f"{times} WHERE utc < {_NOW} + INTERVAL 1 DAY"
    newest = f"FROM (SELECT max(utc) AS newest_utc FROM {plausible})"
    for limit, seconds, warns in _limits(keys):
        is_old = f"newest_utc < {_NOW} - INTERVAL {seconds} SECONDS"
        query = composed(item, limit.place, f"{newest}\nWHERE newest_utc IS NULL OR {is_old}")
        what = f"no {column} in" if column else "no file written in"
        message = f"{FAILED}the source is stale, with {what} the last {limit.value}"
        yield Assertion(
            replace(query, is_fixed=not column),
            message,
            "freshness",
            column,
            is_per_row=True,
            warns=warns,
        )


def _limits(keys: Keys) -> list[tuple[Entry, int, bool]]:
    """Each limit, its seconds, and whether it only warns."""
    given = ((keys.entry("error_after"), False), (keys.entry("warn_after"), True))
    limits = [(entry, _seconds(entry), warns) for entry, warns in given if entry]
    if not limits:
        raise keys.missing("error_after")
    if len(limits) == 2 and limits[0][1] < limits[1][1]:
        raise limits[1][0].wrong("a shorter time than `error_after`")
    return limits


def _seconds(entry: Entry) -> int:
    found = re.fullmatch(r"([0-9]{1,5}(?:\.[0-9]+)?) ?([a-z]+)", str(entry.value))
    if not found or found[2] not in _SECONDS:
        raise entry.wrong("a number and a unit", "write, for example, `30m`, `12h` or `2d`")
    return round(float(found[1]) * _SECONDS[found[2]])
