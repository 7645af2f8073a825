"""Text with typed holes for the values that belong to a run."""

from collections.abc import Callable
from typing import Literal, assert_never

import msgspec

from etlx_plan.record import Record

MASK = "***"

# Where a hole stands, which decides how its value is escaped. docs/plan.md describes each.
# fmt: off
Context = Literal[
    "text", "string", "escape_string", "dollar_string", "identifier", "bare", "plain", "glob",
    "postgres_value", "postgres_quoted", "mysql_value", "mysql_quoted",
    "url_login", "url_host", "url_base", "url_path", "url_part",
]
# fmt: on


class BaseHole(Record, frozen=True, kw_only=True, tag_field="hole"):
    # Several are innermost first: a password in a URL in a SQL string is ("url_part", "string").
    context: Context | tuple[Context, ...] = msgspec.field(default="text", name="in")

    @property
    def contexts(self) -> tuple[Context, ...]:
        if isinstance(self.context, tuple):
            return self.context
        return () if self.context == "text" else (self.context,)


class DateHole(BaseHole, frozen=True, tag="date"):
    """The run date, in a format such as `YYYY-MM`."""

    format: str


class NowHole(BaseHole, frozen=True, tag="now"):
    """The run's start, as 14 digits."""


class EnvHole(BaseHole, frozen=True, tag="env"):
    """An environment variable."""

    name: str


class CredentialHole(BaseHole, frozen=True, tag="credential"):
    """A password that the author typed in. It is a hole so that everything that prints masks it."""

    value: str


class TmpHole(BaseHole, frozen=True, tag="tmp"):
    """`ETL_TMPDIR`, else the system's temporary folder."""


class ScratchHole(BaseHole, frozen=True, tag="scratch"):
    """A folder that is private to the project and the run date."""


class FileHole(BaseHole, frozen=True, tag="file"):
    """`--file`, else the default."""

    default: "Text"


class OutputHole(BaseHole, frozen=True, tag="output"):
    """Where a COPY writes. Missing folders are created.

    `replace` and `create` write beside the path and rename after the commit; `create` refuses a
    folder that is not empty. `in_place` writes to the path itself.
    """

    path: "Text"
    publish: Literal["replace", "create", "in_place"]


Hole = DateHole | NowHole | EnvHole | CredentialHole | TmpHole | ScratchHole | FileHole | OutputHole
Text = str | tuple[str | Hole, ...]
Lines = tuple[Text, ...]


def substitute(text: Text, value_of: Callable[[Hole], str]) -> str:
    if isinstance(text, str):
        return text
    return "".join(part if isinstance(part, str) else value_of(part) for part in text)


def display(text: Text) -> str:
    """The text with its holes unfilled, spelt as placeholders. Safe to print."""
    return substitute(text, display_hole)


def display_lines(lines: Lines) -> str:
    return "\n".join(map(display, lines))


def display_hole(hole: Hole) -> str:
    match hole:
        case DateHole():
            return f"{{{hole.format}}}"
        case NowHole():
            return "{TSTAMP}"
        case EnvHole():
            return f"@ENV.{hole.name}"
        case CredentialHole():
            return MASK
        case TmpHole():
            return "<tmp>"
        case ScratchHole():
            return "<scratch>"
        case FileHole():
            return display(hole.default)
        case OutputHole():
            return display(hole.path)
    assert_never(hole)
