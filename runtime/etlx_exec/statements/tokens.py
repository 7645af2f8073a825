"""The words of a statement, from DuckDB's own tokenizer."""

import re
from collections.abc import Collection, Iterable, Iterator

import duckdb

# DuckDB says where a token starts, but not where it ends.
_TOKEN = re.compile(r""""(?:[^"]|"")*"|'(?:[^']|'')*'|[\w\x80-\U0010ffff][\w$\x80-\U0010ffff]*|.""")
_CLOSERS = {"(": ")", "[": "]", "{": "}", "CASE": "END"}

# The start and end of some text, and what replaces it.
Edit = tuple[int, int, str]


class Tokens:
    def __init__(self, sql: str) -> None:
        self.sql = sql
        # Each token in upper case; "" for a string, and for a name in quotes or after a dot.
        self.words: list[str] = []
        # Each token's value as a name; "" if it can be none.
        self.names: list[str] = []
        self.starts: list[int] = []
        self.ends: list[int] = []
        self.strings: list[int] = []
        encoded, start, previous = sql.encode(), 0, 0
        for offset, kind in duckdb.tokenize(sql):
            start, previous = start + len(encoded[previous:offset].decode()), offset
            if kind.name != "comment" and (token := _TOKEN.match(sql, start)):
                self._add(token, kind.name)

    def _add(self, token: re.Match[str], kind: str) -> None:
        text = token[0]
        is_quoted = text.startswith('"')
        is_name = kind in ("identifier", "keyword")
        is_field = is_name and self.words[-1:] == ["."]
        if kind == "string_const":
            self.strings.append(len(self))
        self.words.append("" if is_quoted or is_field or kind == "string_const" else text.upper())
        self.names.append(text[1:-1].replace('""', '"') if is_quoted else text * is_name)
        self.starts.append(token.start())
        self.ends.append(token.end())

    def __len__(self) -> int:
        return len(self.words)

    def word(self, index: int) -> str:
        return self.words[index] if 0 <= index < len(self) else ""

    def name(self, index: int) -> str:
        return self.names[index] if 0 <= index < len(self) else ""

    def offset(self, index: int) -> int:
        return self.starts[index] if index < len(self) else len(self.sql)

    def text(self, start: int, end: int) -> str:
        """The author's text from one token up to another, safe to follow with more SQL."""
        text = self.sql[self.offset(start) : self.offset(end)]
        return text + "\n" if "--" in text else text

    def follows(self, index: int, *words: str) -> bool:
        return self.words[index : index + len(words)] == [*words]

    def outer(self, start: int, end: int) -> Iterator[int]:
        """The tokens outside all brackets and CASEs, with the outermost opening ones."""
        closers: list[str] = []
        for index in range(start, end):
            word = self.words[index]
            if not closers:
                yield index
            if word in _CLOSERS:
                closers.append(_CLOSERS[word])
            elif closers and word == closers[-1]:
                closers.pop()

    def find(self, words: Collection[str], start: int, end: int) -> int:
        """The first of these words outside all brackets, or else `end`."""
        found = (i for i in self.outer(start, end) if self.words[i] in words)
        return next((i for i in found if not self.ends_comparison(i)), end)

    def ends_comparison(self, index: int) -> bool:
        """It is the FROM of IS DISTINCT FROM."""
        return self.follows(index - 1, "DISTINCT", "FROM") and self.word(index - 2) in ("IS", "NOT")

    def after(self, index: int) -> int:
        """The token after this one, or after the bracket that this one opens."""
        outer = self.outer(index, len(self))
        return next((each for each in outer if each > index), len(self))

    def split(self, start: int, end: int, separator: str = ",") -> list[tuple[int, int]]:
        cuts = [i for i in self.outer(start, end) if self.words[i] == separator]
        spans = zip([start, *(cut + 1 for cut in cuts)], [*cuts, end], strict=True)
        return [(first, last) for first, last in spans if first < last]

    def items(self, opening: int) -> list[tuple[int, int]]:
        """The items of the list in a bracket."""
        return self.split(opening + 1, self.after(opening) - 1)

    def dotted(self, index: int) -> tuple[tuple[str, ...], int]:
        """The parts of a name such as `a.b.c`, and the token after it."""
        parts = [self.name(index)]
        while self.word(index + 1) == "." and self.name(index + 2):
            index += 2
            parts.append(self.names[index])
        return tuple(parts), index + 1


def edited(sql: str, edits: Iterable[Edit]) -> str:
    pieces: list[str] = []
    done = 0
    for start, end, replacement in sorted(edits):
        pieces += (sql[done:start], replacement)
        done = end
    return "".join(pieces) + sql[done:]
