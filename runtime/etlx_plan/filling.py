"""Put a run's values into holes, so that each stays a value."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import assert_never

from etlx_plan.escaping import escape, objection
from etlx_plan.text import (
    Context,
    CredentialHole,
    DateHole,
    EnvHole,
    FileHole,
    Hole,
    NowHole,
    OutputHole,
    ScratchHole,
    Text,
    TmpHole,
    display_hole,
)
from etlx_plan.urls import is_web_url

DATE_FIELDS = {
    "YYYY": "%Y",
    "AAAA": "%Y",
    "YY": "%y",
    "AA": "%y",
    "MM": "%m",
    "DD": "%d",
    "HH": "%H",
    "mm": "%M",
    "SS": "%S",
}
DATE_FIELD = "|".join(DATE_FIELDS)


class UnfitValueError(ValueError):
    """A value cannot stand where its hole is. The message never holds the value."""


@dataclass(frozen=True)
class RunValues:
    date: datetime
    started: datetime
    environment: Mapping[str, str]
    tmp: str
    scratch: str
    file: str | None = None
    # Lets a step send an output to a hidden place until it commits.
    redirect: Callable[[OutputHole, str], str] = lambda hole, path: path

    def fill(self, text: Text) -> str:
        if isinstance(text, str):
            return text
        parts = []
        # In `'@ENV.BASE/@ENV.NAME.csv'`, only BASE's value tells a URL from a path.
        in_url = False
        for part in text:
            if isinstance(part, str):
                parts.append(part)
                in_url = in_url and "'" not in part and "$$" not in part
                continue
            contexts = self.contexts_of(part)
            if in_url:
                contexts = tuple("url_path" if each == "glob" else each for each in contexts)
            parts.append(self._escaped(part, contexts))
            in_url = in_url or ("glob" in contexts and is_web_url(parts[-1]))
        return "".join(parts)

    def _escaped(self, hole: Hole, contexts: tuple[Context, ...]) -> str:
        value = self._value(hole)
        for context in contexts:
            if reason := objection(value, context):
                raise UnfitValueError(f"{display_hole(hole)} {reason}")
            # After a minus sign, a negative number would start a comment.
            is_negative = context == "bare" and value.startswith("-")
            value = f" {value}" if is_negative else escape(value, context)
        return value

    def contexts_of(self, hole: Hole) -> tuple[Context, ...]:
        """`--file` names one file, but the globs in the author's own `file` stay globs."""
        if isinstance(hole, FileHole) and self.file is None:
            return tuple(context for context in hole.contexts if context != "glob")
        return hole.contexts

    def _value(self, hole: Hole) -> str:
        match hole:
            case DateHole():
                return format_date(self.date, hole.format)
            case NowHole():
                return f"{self.started:%Y%m%d%H%M%S}"
            case EnvHole():
                return self.environment[hole.name]
            case CredentialHole():
                return hole.value
            case TmpHole():
                return self.tmp
            case ScratchHole():
                return self.scratch
            case FileHole():
                return self.fill(hole.default) if self.file is None else self.file
            case OutputHole():
                return self.redirect(hole, self.fill(hole.path))
        assert_never(hole)


def quote_string(value: str) -> str:
    return f"'{escape(value, 'string')}'"


def quote_identifier(name: str) -> str:
    return f'"{escape(name, "identifier")}"'


def quote_name(*parts: str) -> str:
    return ".".join(map(quote_identifier, parts))


def format_date(moment: datetime, pattern: str) -> str:
    return re.sub(DATE_FIELD, lambda field: moment.strftime(DATE_FIELDS[field[0]]), pattern)
