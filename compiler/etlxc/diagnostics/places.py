"""Positions in the author's files."""

from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple, Protocol


@dataclass(frozen=True, eq=False)
class SourceFile:
    # From the project's folder, with forward slashes.
    path: str
    text: str
    # The project's folder.
    root: str = ""

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self.text.split("\n"))]

    def line_at(self, offset: int) -> int:
        """The index, from 0, of the line that holds an offset."""
        return bisect_right(self._line_starts, min(offset, len(self.text))) - 1

    def position(self, offset: int) -> tuple[int, int]:
        """The line and the column, each counted from 1."""
        index = self.line_at(offset)
        return index + 1, min(offset, len(self.text)) - self._line_starts[index] + 1

    def line_bounds(self, index: int) -> tuple[int, int]:
        index = min(index, len(self._line_starts) - 2)
        return self._line_starts[index], self._line_starts[index + 1] - 1


class Span(NamedTuple):
    file: SourceFile
    start: int = 0
    end: int = 0

    def locate(self) -> "Span":
        return self

    def describe(self) -> str:
        return f"{self.file.path}:{self.file.line_at(self.start) + 1}"


class Place(Protocol):
    """A position that is computed only when there is a problem to report."""

    def locate(self) -> Span: ...


def find_in_yaml(text: str, path: tuple[str | int, ...], on_key: bool) -> Any:
    """The YAML node at a path, or its nearest parent if there is none."""
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        key = node = YAML(typ="safe").compose(text)
    except YAMLError:
        return None
    for step in path:
        children = node.value if node is not None and isinstance(node.value, list) else []
        pairs = [child if isinstance(child, tuple) else (child, child) for child in children]
        found = [pair for i, pair in enumerate(pairs) if step in (i, pair[0].value)]
        key, node = found[0] if found else (key, node)
    return key if on_key else node
