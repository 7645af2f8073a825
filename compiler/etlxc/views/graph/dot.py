"""A diagram in Graphviz's DOT language."""

from collections.abc import Mapping

from etlxc.views.graph.diagram import Arrow, Box, Diagram, one_line

_DEFAULTS = (
    "rankdir=LR",
    'node [shape=box, style=rounded, fontname="Helvetica", fontsize=11]',
    'edge [color="#8792a2", arrowsize=0.7, fontname="Helvetica", fontsize=9]',
)


def digraph(diagram: Diagram, colours: Mapping[str, str]) -> str:
    """`colours` gives the outline of each `Box.style`."""
    lines = [
        *_DEFAULTS,
        *(_box(box, colours.get(box.style)) for box in diagram.boxes),
        *map(_arrow, diagram.arrows),
    ]
    return "digraph plan {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def _box(box: Box, colour: str | None) -> str:
    if box.is_junction:
        return f'"{_escape(box.id)}" [shape=point]'
    outline = f', color="{colour}"' if colour else ""
    return f'"{_escape(box.id)}" [label={_label(box.label, box.detail)}{outline}]'


def _arrow(arrow: Arrow) -> str:
    attributes = [f"style={arrow.line}"] if arrow.line != "solid" else []
    attributes += [f"label={_label(arrow.label)}"] if arrow.label else []
    listed = f" [{', '.join(attributes)}]" if attributes else ""
    return f'"{_escape(arrow.source)}" -> "{_escape(arrow.target)}"{listed}'


def _label(*lines: str) -> str:
    # Graphviz reads HTML entities even in a plain label.
    escaped = (_escape(one_line(line)).replace("&", "&amp;") for line in lines if line)
    return '"' + "\\n".join(escaped) + '"'


def _escape(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"')
