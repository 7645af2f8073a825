"""Put the author's text into a sentence, so that it stays text in a terminal and in Markdown."""

import re
from collections.abc import Iterable, Sequence

from etlxc.sql import holes


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text.expandtabs(4))


def cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."


def code(text: str, longest: int | None = 100) -> str:
    """A short code span on one line. Marked holes are spelt as placeholders."""
    line = " ".join(printable(holes.display(text)).split()) or " "
    line = cut(line, longest) if longest else line
    if "`" not in line:
        return f"`{line}`"
    fence = fence_for(line, shortest=2)
    return f"{fence} {line} {fence}"


def fence_for(text: str, shortest: int) -> str:
    """More backticks than any run in the text has."""
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])


def listed(names: Iterable[str], most: int = 6) -> str:
    every = list(names)
    shown = [code(name) for name in every[:most]]
    return joined([*shown, f"{len(every) - most:,} more"] if len(every) > most else shown)


def joined(parts: Sequence[str]) -> str:
    return f"{', '.join(parts[:-1])} and {parts[-1]}" if len(parts) > 1 else "".join(parts)


def now_and_before(subject: str, old: str, new: str) -> str:
    if not old or not new:
        return f"{subject} is now {code(new)}" if new else f"{subject} {code(old)} is removed"
    if code(old) == code(new):
        return f"{subject} changed"
    return f"{subject} is now {code(new)}, was {code(old)}"
