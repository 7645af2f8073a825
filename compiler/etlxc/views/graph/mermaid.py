"""A diagram as a Mermaid flowchart."""

import re
from collections.abc import Mapping

from etlxc.views.graph.diagram import Arrow, Box, Diagram, one_line

# Mermaid's default limits. Past either it draws an error instead.
MAX_ARROWS = 500
MAX_CHARACTERS = 50_000

_ARROWS = {"solid": "-->", "dashed": "-.->", "dotted": "-.-"}
# Labels are read as HTML and as Markdown, so punctuation is safe only inside a word. Mermaid also
# finds `direction TB` inside quotes, and Markdown makes a link of `www.`.
_MARKUP = re.compile(
    r"[^\w .,·-]|(?<![^\W_])[_.-]|[_.-](?![^\W_])|(?<=direction) |(?<=www)\.", re.IGNORECASE
)


def flowchart(diagram: Diagram, styles: Mapping[str, str] | None = None) -> str:
    """`styles` gives the look of each `Box.style`, such as `{"new": "stroke:#1a7f37"}`."""
    names = {box.id: f"n{index}" for index, box in enumerate(diagram.boxes)}
    lines = [names[box.id] + _shape(box) for box in diagram.boxes]
    lines += [f"{names[a.source]} {_arrow(a)} {names[a.target]}" for a in diagram.arrows]
    for style, look in (styles or {}).items():
        if members := [names[box.id] for box in diagram.boxes if box.style == style]:
            lines += [f"classDef {style} {look}", f"class {','.join(members)} {style}"]
    return "flowchart LR\n" + "".join(f"  {line}\n" for line in lines)


def is_too_large(chart: str) -> bool:
    arrows = re.findall(r"^  n\d+ -", chart, re.MULTILINE)
    return len(arrows) > MAX_ARROWS or len(chart) > MAX_CHARACTERS


def _shape(box: Box) -> str:
    label = _escape(box.label) + (f"<br>{_escape(box.detail)}" if box.detail else "")
    return '((" "))' if box.is_junction else f'["{label}"]'


def _arrow(arrow: Arrow) -> str:
    return _ARROWS[arrow.line] + (f'|"{_escape(arrow.label)}"|' if arrow.label else "")


def _escape(text: str) -> str:
    return _MARKUP.sub(lambda match: f"#{ord(match[0])};", one_line(text)) or " "
