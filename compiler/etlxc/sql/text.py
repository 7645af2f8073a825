"""SQL text that remembers where each part of it was written."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple, Protocol

from msgspec import Struct

from etlxc.diagnostics import Span


class Written(Protocol):
    """Text in one of the author's files: a block, or a metadata value."""

    @property
    def text(self) -> str: ...
    @property
    def origin(self) -> str: ...
    def span(self, start: int, end: int) -> Span: ...
    def locate(self) -> Span: ...


class Piece(Struct, frozen=True):
    text: str
    source: Written
    offset: int
    # `Doc.field`, in a QueryDoc.
    field: str = ""
    # For text that the compiler inserted: the length of the author's text that it replaced.
    stands_for: int | None = None

    def cut(self, start: int, end: int) -> "Piece":
        offset = self.offset + start if self.stands_for is None else self.offset
        return Piece(self.text[start:end], self.source, offset, self.field, self.stands_for)


class Edit(NamedTuple):
    start: int
    end: int
    new: "str | SqlText"


class SqlText:
    __slots__ = ("_starts", "pieces", "text")

    def __init__(self, pieces: Sequence[Piece]) -> None:
        """There is always a piece, though it may be empty."""
        self.pieces = pieces
        self.text = pieces[0].text if len(pieces) == 1 else "".join([p.text for p in pieces])
        self._starts: list[int] | None = None

    @staticmethod
    def of(source: Written, field: str = "") -> "SqlText":
        return SqlText((Piece(source.text, source, 0, field),))

    @staticmethod
    def join(separator: str, parts: Iterable["SqlText"]) -> "SqlText":
        pieces: list[Piece] = []
        for part in parts:
            if pieces:
                last = pieces[-1]
                pieces.append(Piece(separator, last.source, last.offset, "", 0))
            pieces += part.pieces
        return SqlText(pieces)

    def piece_at(self, offset: int) -> tuple[int, int]:
        """The index of the piece that holds an offset, and how far into it that is."""
        if len(self.pieces) == 1:
            return 0, offset
        if self._starts is None:
            self._starts = [0, *accumulate([len(piece.text) for piece in self.pieces[:-1]])]
        index = bisect_right(self._starts, offset) - 1
        return index, offset - self._starts[index]

    def slice(self, start: int, end: int) -> "SqlText":
        if start == 0 and end >= len(self.text):
            return self
        if len(self.pieces) == 1:
            return SqlText((self.pieces[0].cut(start, end),))
        first, head = self.piece_at(start)
        last, tail = self.piece_at(max(end - 1, start))
        if first == last:
            return SqlText((self.pieces[first].cut(head, head + end - start),))
        opening = self.pieces[first].cut(head, len(self.pieces[first].text))
        return SqlText(
            (opening, *self.pieces[first + 1 : last], self.pieces[last].cut(0, tail + 1))
        )

    def strip(self) -> "SqlText":
        end = len(self.text.rstrip())
        return self.slice(min(len(self.text) - len(self.text.lstrip()), end), end)

    def edit(self, edits: Sequence[Edit]) -> "SqlText":
        """Apply edits that do not overlap. New plain text takes the place of what it replaces."""
        if not edits:
            return self
        pieces: list[Piece] = []
        done = 0
        for start, end, new in sorted(edits, key=lambda edit: (edit.start, edit.end)):
            if start > done:
                pieces += self.slice(done, start).pieces
            if isinstance(new, SqlText):
                pieces += new.pieces
            else:
                index, inside = self.piece_at(start)
                old = self.pieces[index].cut(inside, inside)
                pieces.append(Piece(new, old.source, old.offset, old.field, end - start))
            done = end
        if done < len(self.text):
            pieces += self.slice(done, len(self.text)).pieces
        return SqlText(pieces)

    def wrap(self, before: str, after: str) -> "SqlText":
        end = len(self.text)
        return self.edit([Edit(0, 0, before), Edit(end, end, after)])

    def field_at(self, offset: int) -> str:
        return self.pieces[self.piece_at(offset)[0]].field

    def span(self, start: int, end: int) -> Span:
        """Where a stretch of the text was written. `end` is one past its last character."""
        index, inside = self.piece_at(start)
        piece = self.pieces[index].cut(inside, inside + end - start)
        length = len(piece.text) if piece.stands_for is None else piece.stands_for
        return piece.source.span(piece.offset, piece.offset + length)

    def locate(self) -> Span:
        return self.span(len(self.text) - len(self.text.lstrip()), len(self.text))

    def fields_by_line(self) -> tuple[str, ...]:
        """For each line, the first QueryDoc field that has text on it; nothing if none has."""
        fields = [""]
        for piece in self.pieces:
            text, field = piece.text, piece.field
            if field and not fields[-1]:
                fields[-1] = field
            fields += [field] * text.count("\n")
            if text[-1:] == "\n":
                fields[-1] = ""
        return tuple(fields) if any(fields) else ()
