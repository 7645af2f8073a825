"""Put the content, the picture, the styles and the script into one file."""

from base64 import b64encode
from hashlib import sha256
from html import escape
from importlib.resources import files
from string import Template

import msgspec

from etlxc.views.docs.content import content_of
from etlxc.views.docs.documented import Documented
from etlxc.views.graph import svg
from etlxc.views.graph.dag import tidy_diagram

_STYLES = ("base.css", "parts.css", "prose.css", "pictures.css")
# They become one module, in this order, and share its top-level names.
_SCRIPTS = (
    *("dom.js", "model.js", "links.js", "parts.js", "filters.js", "prose.js", "sql.js"),
    *("viewport.js", "pipeline.js", "closeup.js", "lineage.js"),
    *("lists.js", "table.js", "job.js", "search.js", "app.js"),
)


def page(documented: Documented, title: str | None = None) -> str:
    diagram = tidy_diagram(documented.plan)
    layout = svg.layout_of(diagram)
    content = content_of(documented, layout, title)
    style = "\n".join([svg.stylesheet(), *map(_asset, _STYLES)])
    script = "\n".join(map(_asset, _SCRIPTS))
    return Template(_asset("page.html")).substitute(
        title=escape(content.title),
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
        picture=svg.draw(diagram, layout),
        # Escape `<`, so that no text can close the script element.
        content=msgspec.json.encode(content).decode().replace("<", "\\u003c"),
    )


def _asset(name: str) -> str:
    return files(__package__).joinpath("assets", name).read_text("utf-8")


def _hash(source: str) -> str:
    return f"sha256-{b64encode(sha256(source.encode()).digest()).decode()}"
