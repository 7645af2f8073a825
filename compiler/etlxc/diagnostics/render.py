"""Print diagnostics for people, programs and GitHub."""

import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import click
import orjson

from etlxc.diagnostics.report import Diagnostic

_EXCERPT_WIDTH = 160


def render(diagnostics: Sequence[Diagnostic], form: str) -> str:
    """`form` is `text`, `json` or `github`."""
    if form == "json":
        return orjson.dumps(list(map(_as_record, diagnostics))).decode() + "\n"
    if form == "github":
        return "".join(map(_workflow_command, diagnostics))
    return "\n".join(map(_paragraph, diagnostics))


def _as_record(diagnostic: Diagnostic) -> dict[str, object]:
    return {key: value for key, value in asdict(diagnostic).items() if key != "root"}


def _paragraph(diagnostic: Diagnostic) -> str:
    colour = "red" if diagnostic.severity == "error" else "yellow"
    gutter = " " * len(str(diagnostic.line))
    source, indent = _excerpt(diagnostic)
    carets = "^" * max(min(diagnostic.length, len(source) - indent), 1)
    lines = [
        click.style(f"{diagnostic.severity}[{diagnostic.code}]", fg=colour, bold=True)
        + click.style(f": {diagnostic.headline}", bold=True),
        f"{gutter}--> {diagnostic.file}:{diagnostic.line}:{diagnostic.column}",
        f"{diagnostic.line} | {source}".rstrip(),
        f"{gutter} | {' ' * indent}" + click.style(f"{carets} {diagnostic.label}", fg=colour),
    ]
    if diagnostic.help:
        lines.append(f"help: {diagnostic.help}")
    return "\n".join(lines) + "\n"


def _excerpt(diagnostic: Diagnostic) -> tuple[str, int]:
    """The part of the line around the problem, and where in it the problem starts."""
    cut = max(diagnostic.column - 1 - _EXCERPT_WIDTH // 2, 0)
    source = diagnostic.source[cut : cut + _EXCERPT_WIDTH]
    return "".join(c if c.isprintable() else " " for c in source), diagnostic.column - 1 - cut


def _workflow_command(diagnostic: Diagnostic) -> str:
    # GitHub wants a path from the repository's root.
    path = Path(diagnostic.root, diagnostic.file)
    folders = (Path(os.environ.get("GITHUB_WORKSPACE", ".")).resolve(), Path.cwd())
    base = next((folder for folder in folders if path.is_relative_to(folder)), None)
    properties = {
        "file": path.relative_to(base).as_posix() if base else diagnostic.file,
        "line": str(diagnostic.line),
        "col": str(diagnostic.column),
        "title": f"{diagnostic.code} {diagnostic.headline}",
    }
    listed = ",".join(f"{key}={_escape(value, ':,')}" for key, value in properties.items())
    message = "\n".join(filter(None, [diagnostic.label, diagnostic.help]))
    return f"::{diagnostic.severity} {listed}::{_escape(message)}\n"


def _escape(text: str, also: str = "") -> str:
    return text.translate({ord(c): f"%{ord(c):02X}" for c in "%\r\n" + also})
