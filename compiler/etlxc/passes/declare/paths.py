"""Paths that stand under a section's `path`."""

import re

from etlx_plan.text import EnvHole, TmpHole
from etlx_plan.urls import is_url
from etlxc.ir.mentions import Mention
from etlxc.passes.declare.item import Item
from etlxc.sql import holes
from etlxc.sql.placeholders import Style

_ROOTED = re.compile(r"[/\\~]|[A-Za-z]:[/\\]")


def under_section_path(item: Item, mention: Mention) -> str:
    """With holes marked."""
    folder = item.text("path", style=Style.PATH, keys=item.section.keys)
    return under(folder, item.resolve(mention, Style.PATH))


def under(folder: str, path: str) -> str:
    """A URL, an absolute path or one that starts with a folder's hole stays as it is."""
    text = holes.to_text(path)
    starts_at_folder = not isinstance(text, str) and (
        isinstance(text[0], TmpHole) or (isinstance(text[0], EnvHole) and "/" in path)
    )
    if not folder or starts_at_folder or is_url(path) or _ROOTED.match(path):
        return path
    return f"{folder.rstrip('/')}/{path}"
