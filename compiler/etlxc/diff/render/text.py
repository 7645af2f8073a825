"""A diff in a terminal."""

from collections.abc import Iterator

import click
from msgspec import UNSET

from etlxc.diff.render.measured import measured_lines
from etlxc.diff.render.sentences import MEANINGS, bystanders, effect, remarks, tally
from etlxc.diff.result import Change, Class, Diff
from etlxc.diff.words import printable

_COLOURS: dict[Class, str] = {
    "cosmetic": "cyan",
    "docs": "cyan",
    "additive": "green",
    "data": "yellow",
    "unknown": "magenta",
    "breaking": "red",
}
_LINE_COLOURS = {"+": "green", "-": "red"}


def as_text(diff: Diff) -> str:
    if diff.class_ is None and not diff.affected:
        return "No changes.\n"
    class_ = diff.class_ or "docs"
    lines = [f"{_label(class_)}: {MEANINGS[class_]}", tally(diff), *remarks(diff)]
    for change in diff.changes:
        lines += ["", *_change(change)]
    if impacts := bystanders(diff):
        lines += ["", click.style("Affected", bold=True)]
        lines += [f"  * {printable(impact.node)}: {effect(impact)}" for impact in impacts]
    if diff.data is not UNSET:
        lines += ["", click.style("Measured", bold=True), *measured_lines(diff)]
    return "\n".join(lines) + "\n"


def _label(class_: Class) -> str:
    return click.style(class_, fg=_COLOURS[class_], bold=True)


def _change(change: Change) -> Iterator[str]:
    owner = f", owner {printable(change.owner)}" if change.owner else ""
    name = click.style(printable(change.node), bold=True)
    yield f"{_label(change.class_)} {name} ({change.status}, {printable(change.file)}{owner})"
    yield from (f"  * {cause.text}" for cause in change.causes)
    if change.class_ not in ("cosmetic", "docs") and change.status != "removed":
        for line in change.sql:
            yield "    | " + click.style(printable(line), fg=_LINE_COLOURS.get(line[:1]))
