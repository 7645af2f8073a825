"""A diagram as SVG. Its look is in graph.css, and a page that embeds it can override all of it."""

from collections.abc import Sequence
from functools import cache
from html import escape
from importlib.resources import files
from itertools import accumulate, pairwise, takewhile
from unicodedata import east_asian_width

from etlxc.views.graph.diagram import UNPRINTABLE, Arrow, Box, Diagram, one_line
from etlxc.views.graph.layout import BOX_HEIGHT, Layout, Segment, lay_out

_LABEL_SIZE, _DETAIL_SIZE = 13, 10.5
_INDENT, _PADDING = 16, 10
_NARROWEST_TEXT, _WIDEST_TEXT = 70, 230
_HEAD = 6
_DASHES = {"solid": "", "dashed": ' stroke-dasharray="6 4"', "dotted": ' stroke-dasharray="1 5"'}
# An arrow that spans more pixels than this is drawn faintly, so that it hides no nearer ones.
_FAR = 800
_WHITE_SPACE = {code: f"&#{code};" for code in b"\t\n\r"}


def stylesheet() -> str:
    return files(__package__).joinpath("graph.css").read_text("utf-8")


def svg(diagram: Diagram) -> str:
    return draw(diagram, layout_of(diagram), f"<style>\n{stylesheet()}</style>")


def layout_of(diagram: Diagram) -> Layout:
    return lay_out(diagram, {box.id: _box_width(box) for box in diagram.boxes})


def draw(diagram: Diagram, layout: Layout, style: str = "") -> str:
    """Without a style element, the page that embeds it must hold `stylesheet()`."""
    width, height = layout.width, layout.height
    # The colours here are for viewers that know no CSS variables. Any CSS overrides them.
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" class="etlx-graph" width="{width}" '
        f'height="{height}" viewBox="0 0 {width} {height}" font-family="sans-serif" '
        'role="group" aria-label="The pipeline\'s nodes, and what each needs">',
        style,
        '<g class="edges" fill="none" stroke="gray" stroke-linecap="round">',
        *(_arrow(arrow, layout) for arrow in diagram.arrows if arrow in layout.routes),
        '</g>\n<g class="nodes">',
        *(_box(box, layout.boxes[box.id]) for box in diagram.boxes),
        "</g>\n</svg>\n",
    ]
    return "\n".join(lines)


def _junction(at: Segment) -> str:
    """Its column may be as wide as a box, so a line carries the arrows across."""
    return (
        f'<g class="junction" fill="gray" stroke="gray"><path d="M{at.left} {at.y}H{at.right}"/>'
        f'<circle cx="{at.left + 4}" cy="{at.y}" r="4"/></g>'
    )


def _box(box: Box, at: Segment) -> str:
    if box.is_junction:
        return _junction(at)
    label, detail = _shorten(box.label, _LABEL_SIZE), _shorten(box.detail, _DETAIL_SIZE)
    return (
        f'<g class="node {_attribute(box.style)}" data-node="{_attribute(box.id)}" '
        f'transform="translate({at.left} {at.y - BOX_HEIGHT // 2})">'
        f"<title>{escape(one_line(box.id))}</title>"
        f'<rect class="box" width="{at.right - at.left}" height="{BOX_HEIGHT}" rx="8" '
        'fill="white" stroke="gray"/>'
        f'<rect class="mark" x="6" y="9" width="3" height="{BOX_HEIGHT - 18}" rx="1.5"/>'
        f'<text class="label" x="{_INDENT}" y="20" font-size="{_LABEL_SIZE}">{escape(label)}</text>'
        f'<text class="detail" x="{_INDENT}" y="35" font-size="{_DETAIL_SIZE}">{escape(detail)}'
        "</text></g>"
    )


def _arrow(arrow: Arrow, layout: Layout) -> str:
    runs = [layout.boxes[arrow.source], *layout.routes[arrow], layout.boxes[arrow.target]]
    far = " far" if abs(runs[0].y - runs[-1].y) > _FAR else ""
    return (
        f'<path class="edge {arrow.line}{far}" data-from="{_attribute(arrow.source)}" '
        f'data-to="{_attribute(arrow.target)}" d="{_path(runs)}"{_DASHES[arrow.line]}/>'
    )


def _path(runs: Sequence[Segment]) -> str:
    """An arrow's path: its segments joined by curves, and its head.

    It is drawn from the head backwards, so that the dashes of merging lines coincide.
    """
    target = runs[-1]
    path = f"M{target.left - 5} {target.y - 3.5}l4 3.5l-4 3.5m4-3.5"
    for after, before in pairwise(reversed(runs)):
        start = after.left - _HEAD * (after is target)
        middle = (before.right + start) // 2
        path += f"H{start}C{middle} {after.y} {middle} {before.y} {before.right} {before.y}"
    return path


def _attribute(text: str) -> str:
    """A parser would turn a bare tab or line end into a space, and then an id would not match."""
    return UNPRINTABLE.sub(" ", escape(text).translate(_WHITE_SPACE))


def _box_width(box: Box) -> int:
    if box.is_junction:
        return _PADDING
    text = max(_width(box.label) * _LABEL_SIZE, _width(box.detail) * _DETAIL_SIZE, _NARROWEST_TEXT)
    return _INDENT + round(min(text, _WIDEST_TEXT)) + _PADDING


def _shorten(text: str, size: float) -> str:
    """Cut out the middle, since long names tend to differ at their ends."""
    text = one_line(text)
    if _width(text) * size <= _WIDEST_TEXT:
        return text
    room = (_WIDEST_TEXT / size - _ems("…")) / 2
    return f"{_start_of(text, room)}…{_start_of(text[::-1], room)[::-1]}"


def _start_of(text: str, room: float) -> str:
    fitting = takewhile(lambda used: used <= room, accumulate(map(_ems, text)))
    return text[: len(list(fitting))]


def _width(text: str) -> float:
    return sum(map(_ems, text))


@cache
def _ems(character: str) -> float:
    """A character's width in ems. It errs on the wide side, because the font is not known."""
    if character in "mwMW@%…" or east_asian_width(character) in "WF":
        return 1.08
    if character in " .,:;'|!·ijlI":
        return 0.35
    return 0.77 if character.isupper() else 0.46 if character in "frt-()/" else 0.65
