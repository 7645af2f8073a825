"""Values as people read them. These are the templates' filters."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters.html import HtmlFormatter
from pygments.lexers.sql import SqlLexer

from etlx_console import cron_words, targets
from etlx_console.registry.runs import Order
from etlx_plan.listing import list_step
from etlx_plan.plan import Node
from etlx_plan.wording import counted

_CODE_SPAN = re.compile(r"(?<!`)(`+)(?!`)(.+?)(?<!`)\1(?!`)")
_LONGEST_COLOURED = 100_000
_STATUSES = {
    "": "not run",
    "ok": "succeeded",
    "fresh": "up to date",
    "stale": "out of date",
    "partial": "partly run",
    "refused": "did not start",
    "made-up": "made up",
}
_VERBS = {"run": "Run", "clean": "Clean", "drop": "Drop", "rows": "Count rows of"}


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 59.95:
        return f"{round(seconds, 1):g} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {rest} s".removesuffix(" 0 s")
    return f"{minutes // 60} h {minutes % 60} min".removesuffix(" 0 min")


def count(number: float | None, noun: str = "") -> str:
    if number is None:
        return ""
    number = round(number, 6)
    number = int(number) if float(number).is_integer() else number
    return counted(number, noun) if noun else f"{number:,}"


def moment(at: datetime | None, style: str = "relative") -> Markup:
    """The page's script respells it for the reader's own time zone."""
    if at is None:
        return Markup()
    at = at.astimezone(UTC)
    return Markup('<time datetime="{}" data-style="{}">{}</time>').format(
        at.isoformat(timespec="seconds"), style, f"{at:%Y-%m-%d %H:%M} UTC"
    )


def in_zone(at: datetime, zone: str) -> str:
    local = at.astimezone(ZoneInfo(zone))
    return f"{local:%a} {local.day} {local:%b %Y, %H:%M %Z}"


def status_name(status: str) -> str:
    return _STATUSES.get(status, status)


def order_name(order: Order) -> str:
    if order.from_terminal:
        return f"{_VERBS[order.mode]} from a terminal"
    return (
        f"{'Resume' if order.resumes else _VERBS[order.mode]} {targets.target_name(order.target)}"
    )


def with_code(message: str) -> Markup:
    """The compiler puts names in Markdown's code spans."""
    return Markup(_CODE_SPAN.sub(r"<code>\2</code>", str(escape(message))))


def listing(node: Node) -> str:
    return "\n".join(line for step in node.steps for line in list_step(step))


def coloured(sql: str) -> str:
    if len(sql) > _LONGEST_COLOURED:
        return sql
    return Markup(highlight(sql, SqlLexer(), HtmlFormatter(nowrap=True)))


FILTERS: dict[str, Callable[..., object]] = {
    function.__name__: function
    for function in (
        *(duration, count, moment, in_zone, status_name, order_name, with_code, listing, coloured),
        *(cron_words.in_words, targets.target_name, targets.section_target, targets.item_target),
    )
}
