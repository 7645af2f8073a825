"""Turn advice into an edit that a tool can apply."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from etlxc.diagnostics.places import Place, Span
from etlxc.diagnostics.suggestions import Suggestion


@dataclass(frozen=True)
class Fix:
    """Replace `length` characters at a position, counted from 1, with `text`."""

    line: int
    column: int
    length: int
    text: str


class NewList(str):
    """Advice that comes with the entries which a list in YAML or JSON should have."""

    __slots__ = ("entries", "wanted")
    entries: Sequence[Place]
    wanted: Sequence[str]

    def __new__(cls, advice: str, entries: Sequence[Place], wanted: Sequence[str]) -> "NewList":
        self = super().__new__(cls, advice)
        self.entries, self.wanted = entries, wanted
        return self


def fix_of(advice: str, span: Span) -> Fix | None:
    """`span` is the diagnostic's own."""
    if isinstance(advice, Suggestion):
        return _respelling(advice, span)
    return _relisting(advice) if isinstance(advice, NewList) else None


def _respelling(suggestion: Suggestion, span: Span) -> Fix | None:
    """There is none unless the word to replace stands in the marked text exactly once."""
    word = re.compile(rf"(?<!\w){re.escape(suggestion.written)}(?!\w)")
    found = list(word.finditer(span.file.text, span.start, span.end))
    return (
        _replacing(Span(span.file, *found[0].span()), suggestion.meant) if len(found) == 1 else None
    )


def _relisting(advice: NewList) -> Fix | None:
    """The list keeps its style. There is no fix that would drop a comment."""
    first, last = advice.entries[0].locate(), advice.entries[-1].locate()
    text, span = first.file.text, first._replace(end=last.end)
    before = text[max(first.start - 200, 0) : first.start]
    opening = re.search(r":(\s*(?:(?P<flow>\[)|(?P<dash>\n *- +))?\s*)\Z", before)
    if opening is None or "#" in text[span.start : span.end]:
        return None
    is_quoted = text[first.start] == '"'
    entries = [
        json.dumps(entry, ensure_ascii=False) if is_quoted or re.search(r"[^\w.]", entry) else entry
        for entry in advice.wanted
    ]
    if opening["flow"] or (opening["dash"] and entries):
        if not entries and re.match(r"\s*,", text[span.end :]):
            return None
        return _replacing(span, (opening["dash"] or ", ").join(entries))
    if opening["dash"]:
        return _replacing(span._replace(start=span.start - len(opening[1])), " []")
    return _replacing(span, f"[{', '.join(entries)}]")


def _replacing(span: Span, text: str) -> Fix:
    return Fix(*span.file.position(span.start), span.end - span.start, text)
