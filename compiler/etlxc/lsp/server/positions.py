"""Convert between offsets in a source and the editor's positions."""

from lsprotocol import types

from etlxc.diagnostics import SourceFile

# For each of the protocol's encodings: Python's codec, and the bytes in one unit.
_UNITS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class Positions:
    """pygls has such a class, but it also ends a line at a form feed or U+2028."""

    def __init__(self, file: SourceFile, encoding: str, *, has_mark: bool = False) -> None:
        """`has_mark` means that the editor's text starts with a byte-order mark."""
        self.file = file
        self._codec, self._width = _UNITS[encoding]
        self._mark = self._units("\ufeff" * has_mark)

    def offset(self, position: types.Position) -> int:
        """A position past the end of its line means that end."""
        if position.line > self.file.line_at(len(self.file.text)):
            return len(self.file.text)
        start, end = self.file.line_bounds(position.line)
        units = max(position.character - (0 if position.line else self._mark), 0)
        before = self.file.text[start:end].encode(self._codec)[: units * self._width]
        return start + len(before.decode(self._codec, "ignore"))

    def offset_of(self, line: int, column: int) -> int:
        """From a diagnostic's position, which counts from 1."""
        return self.file.line_bounds(line - 1)[0] + column - 1

    def range(self, start: int, end: int) -> types.Range:
        return types.Range(self._position(start), self._position(end))

    def _position(self, offset: int) -> types.Position:
        line = self.file.line_at(offset)
        before = self.file.text[self.file.line_bounds(line)[0] : offset]
        return types.Position(line, self._units(before) + (0 if line else self._mark))

    def _units(self, text: str) -> int:
        return len(text.encode(self._codec)) // self._width
