"""A diff as a pull-request comment: the summary first, the SQL folded, and never too long."""

from collections.abc import Iterable, Iterator

from etlx_plan.wording import counted
from etlxc.diff.render.measured import measured_notes, measured_rows
from etlxc.diff.render.sentences import MEANINGS, bystanders, effect, remarks, tally
from etlxc.diff.result import Change, Diff
from etlxc.diff.words import code, cut, fence_for, printable
from etlxc.views.graph.diagram import Arrow, Box, Diagram
from etlxc.views.graph.mermaid import flowchart

# GitHub takes 65,536 characters. These budgets are bytes, and leave room for the rest.
_CHANGES_BUDGET, _SQL_BUDGET, _AFFECTED_BUDGET, _REMARKS_BUDGET = 18_000, 22_000, 10_000, 4_000
_DATA_BUDGET, _DATA_NOTES_BUDGET = 4_000, 2_500
_CAUSES, _SQL_LINES, _LINE_LENGTH, _UNFOLDED = 8, 60, 200, 8
_BOXES, _ARROWS, _LABEL_LENGTH = 16, 30, 48
# A bot can find its own comment by this, to update it.
MARKER = "<!-- etlxc diff -->"
_STYLES = {
    "breaking": "stroke:#cf222e,stroke-width:3px",
    "unknown": "stroke:#8250df,stroke-width:3px",
    "data": "stroke:#bf8700,stroke-width:3px",
    "additive": "stroke:#1a7f37,stroke-width:3px",
}


def as_markdown(diff: Diff) -> str:
    if diff.class_ is None and not diff.affected:
        return f"{MARKER}\n### Plan diff: no changes\n"
    class_ = diff.class_ or "docs"
    blocks = [
        f"{MARKER}\n### Plan diff: {class_}",
        "\n".join(_within(_DATA_BUDGET, measured_rows(diff), "table")),
        "\n".join(_within(_DATA_NOTES_BUDGET, measured_notes(diff), "line")),
        f"{MEANINGS[class_].capitalize()}. {tally(diff)}",
        *_within(_REMARKS_BUDGET, remarks(diff), "note"),
        "\n".join(_within(_CHANGES_BUDGET, list(map(_change, diff.changes)), "change")),
        _graph(diff),
        _affected(diff),
        _sql(diff),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _within(budget: int, blocks: list[str], noun: str) -> Iterator[str]:
    for index, block in enumerate(blocks):
        budget -= len(block.encode()) + 2
        if budget < 0:
            yield f"\n_And {counted(len(blocks) - index, f'more {noun}')}: run `etlxc diff`._"
            return
        yield block


def _change(change: Change) -> str:
    owner = f" (owner {code(change.owner)})" if change.owner else ""
    causes = [cause.text for cause in change.causes[:_CAUSES]]
    if len(change.causes) > _CAUSES:
        causes.append(f"and {len(change.causes) - _CAUSES:,} more")
    head = f"- **{change.class_}** {code(change.node)}{owner}"
    return f"{head}: {causes[0]}" if len(causes) == 1 else "\n  - ".join([head, *causes])


def _affected(diff: Diff) -> str:
    impacts = sorted(bystanders(diff), key=lambda impact: not impact.breaks)
    lines = [f"- {code(impact.node)}: {effect(impact)}" for impact in impacts]
    body = "\n".join(_within(_AFFECTED_BUDGET, lines, "node"))
    title = f"Affected: {counted(len(lines), 'node')}"
    return body and (_folded(title, [body]) if len(lines) > _UNFOLDED else f"**{title}**\n\n{body}")


def _sql(diff: Diff) -> str:
    blocks = [_listing(change) for change in diff.changes if change.sql]
    return _folded("SQL", _within(_SQL_BUDGET, blocks, "listing")) if blocks else ""


def _listing(change: Change) -> str:
    lines = [cut(printable(line), _LINE_LENGTH) for line in change.sql[:_SQL_LINES]]
    if len(change.sql) > _SQL_LINES:
        lines.append(f"@@ and {counted(len(change.sql) - _SQL_LINES, 'more line')}")
    return f"Node {code(change.node)}\n\n" + _fenced("diff", "\n".join(lines) + "\n")


def _graph(diff: Diff) -> str:
    """The changes that reach other nodes, and the nearest of those."""
    classes = {change.node: change.class_ for change in diff.changes}
    shown: dict[str, str] = {}
    arrows: list[Arrow] = []
    for impact in diff.impacts:
        for source in impact.via[:3]:
            fits = len(shown.keys() | {source, impact.node}) <= _BOXES and len(arrows) < _ARROWS
            if fits and (source in classes or source in shown):
                shown.setdefault(source, classes.get(source, ""))
                shown[impact.node] = "breaking" if impact.breaks else classes.get(impact.node, "")
                arrows.append(Arrow(source, impact.node))
    if not arrows:
        return ""
    details = {"breaking": "would break"}
    boxes = [
        Box(name, cut(name, _LABEL_LENGTH), classes.get(name) or details.get(style, ""), style)
        for name, style in shown.items()
    ]
    chart = flowchart(Diagram(tuple(boxes), tuple(arrows)), _STYLES)
    left_out = sum(impact.via != () and impact.node not in shown for impact in diff.impacts)
    rest = f"\n\n_The graph leaves out {counted(left_out, 'affected node')}._" if left_out else ""
    return _fenced("mermaid", chart) + rest


def _folded(title: str, blocks: Iterable[str]) -> str:
    return "\n\n".join([f"<details><summary>{title}</summary>", *blocks, "</details>"])


def _fenced(language: str, text: str) -> str:
    fence = fence_for(text, shortest=3)
    return f"{fence}{language}\n{text}{fence}"
