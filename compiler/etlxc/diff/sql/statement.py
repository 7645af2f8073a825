"""One statement of a plan, taken apart into select lists and the clauses around them."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

from sqlglot import exp
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token, TokenType

from etlx_plan.text import Lines
from etlxc.diff.sql.selects import Place, keys_of, places_in
from etlxc.diff.sql.spelling import names_a_column, spell
from etlxc.sql import holes
from etlxc.sql.names import fold_case
from etlxc.sql.parsing import parse_tree
from etlxc.sql.tokens import CLOSERS, OPENERS, starts_query, tokens_of, word
from etlxc.sql.typed_files import abridged

_CLAUSES = frozenset(
    {"FROM", "WHERE", "GROUP BY", "HAVING", "WINDOW", "QUALIFY", "ORDER BY", "LIMIT", "OFFSET"}
    | {"UNION", "EXCEPT", "INTERSECT", "RETURNING", "SELECT"}
)
_LIST_ENDS = _CLAUSES | {"ON"}
_JOIN_WORDS = frozenset(
    {"JOIN", "LEFT", "RIGHT", "FULL", "INNER", "OUTER", "CROSS", "NATURAL", "SEMI", "ANTI"}
    | {"ASOF", "POSITIONAL"}
)


class Stretch(NamedTuple):
    """A select item or a clause."""

    words: tuple[str, ...]
    # As written, without comments, and safe to print.
    text: str


class Item(NamedTuple):
    key: str
    node: exp.Expr
    stretch: Stretch


class SelectList(NamedTuple):
    select: exp.Select
    place: Place
    items: list[Item]


def _words(spelling: list[str]) -> list[str]:
    """A token may be spelt as no word, or as two."""
    return [word for each in spelling if each for word in each.split(" ")]


class Statement:
    def __init__(
        self,
        lines: Lines,
        tokenize: Callable[[str], list[Token]] = tokens_of,
        parse: Callable[[str, list[Token]], exp.Expr | None] = parse_tree,
    ) -> None:
        self._text = abridged(holes.from_lines(lines))
        try:
            self._tokens = tokenize(self._text)
        except TokenError:
            self._tokens = [Token(TokenType.STRING, self._text, end=len(self._text))]
        self._tokens = [token for token in self._tokens if token.token_type != TokenType.HINT]
        # sqlglot keeps no position for a SELECT, but it does keep the comments of its first token.
        for index, token in enumerate(self._tokens):
            token.comments = [str(index)] if token.token_type == TokenType.SELECT else []
        self.tree = parse(self._text, self._tokens) if self._tokens else None

    @property
    def verb(self) -> str:
        return self.tree.key if self.tree else word(self._tokens, 0)

    @cached_property
    def whole(self) -> Stretch:
        return self._stretch(range(len(self._tokens)))

    @cached_property
    def lists(self) -> dict[tuple[str | None, int], SelectList]:
        """The lists that make columns, in the order of the text. Others are part of a clause."""
        lists, seen = {}, Counter[str | None]()
        for select, ranges in self._open_lists:
            parts = zip(keys_of(select), select.expressions, ranges, strict=True)
            items = [Item(key, node, self._stretch(tokens)) for key, node, tokens in parts]
            place = self._places[id(select)]
            name = place.within and fold_case(place.within)
            lists[name, seen[name]] = SelectList(select, place, items)
            seen[name] += 1
        return lists

    @cached_property
    def clauses(self) -> list[Stretch]:
        """All but the items of `lists`."""
        spans = [range(items[0].start, items[-1].stop) for _, items in self._open_lists]
        listed = {index for span in spans for index in span}
        starts = {0, *self._clause_starts(), *(span.stop for span in spans)}
        groups: list[list[int]] = []
        for index in range(len(self._tokens)):
            if index not in listed:
                groups += [[]] if index in starts else []
                groups[-1].append(index)
        stretches = (self._stretch(range(group[0], group[-1] + 1)) for group in groups)
        return [stretch for stretch in stretches if stretch.words]

    @cached_property
    def outline(self) -> list[str]:
        """The statement's spelling, with `1` in place of each of `lists`."""
        spelling = list(self._spelling)
        for _, items in self._open_lists:
            span = range(items[0].start, items[-1].stop)
            spelling[span.start : span.stop] = ["1"] + [""] * (len(span) - 1)
        return _words(spelling)

    def _stretch(self, indexes: range) -> Stretch:
        tokens = self._tokens[indexes.start : indexes.stop]
        if not tokens:
            return Stretch((), "")
        text, end = [], tokens[0].start
        for token in tokens:
            text.append(" " * (token.start > end) + self._text[token.start : token.end + 1])
            end = token.end + 1
        words = tuple(_words(self._spelling[indexes.start : indexes.stop]))
        return Stretch(words, holes.display("".join(text)))

    @cached_property
    def _spelling(self) -> list[str]:
        verbatim = [
            tokens
            for select, ranges in self._split_lists
            for item, tokens in zip(select.expressions, ranges, strict=True)
            if names_a_column(item)
        ]
        selects = self.tree.find_all(exp.Select) if self.tree else ()
        is_all_split = sum(bool(select.comments) for select in selects) == len(self._split_lists)
        return spell(self._text, self._tokens, self.tree if is_all_split else None, verbatim)

    @cached_property
    def _places(self) -> dict[int, Place]:
        return places_in(self.tree) if self.tree else {}

    @cached_property
    def _open_lists(self) -> list[tuple[exp.Select, list[range]]]:
        return [
            (select, items) for select, items in self._split_lists if id(select) in self._places
        ]

    @cached_property
    def _split_lists(self) -> list[tuple[exp.Select, list[range]]]:
        """Each select with the tokens of its items."""
        lists = []
        for select in self.tree.find_all(exp.Select) if self.tree else ():
            if select.comments:
                ranges = list(self._items_after(int(select.comments[0])))
                if ranges and len(ranges) == len(select.expressions):
                    lists.append((select, ranges))
        return sorted(lists, key=lambda each: each[1][0].start)

    def _items_after(self, select: int) -> Iterator[range]:
        tokens = self._tokens
        start = select + 1 + (word(tokens, select + 1) in ("DISTINCT", "ALL"))
        skips_keys = word(tokens, start) == "ON"
        depth, end = 0, len(tokens)
        for index in range(start + skips_keys, len(tokens)):
            kind = tokens[index].token_type
            depth += (kind in OPENERS) - (kind in CLOSERS)
            if depth < 0 or (depth == 0 and self._keyword(index) in _LIST_ENDS):
                end = index
                break
            if depth == 0 and (skips_keys or kind == TokenType.COMMA):
                yield from () if skips_keys else [range(start, index)]
                start, skips_keys = index + 1, False
        if start < end:
            yield range(start, end)

    def _keyword(self, index: int) -> str:
        """The word at an index, unless what stands before it makes it a name or an operator."""
        this, before = word(self._tokens, index), word(self._tokens, index - 1)
        is_name = before == "." or (before == "AS" and not starts_query(self._tokens, index))
        return "" if is_name or (before, this) == ("DISTINCT", "FROM") else this

    def _clause_starts(self) -> Iterator[int]:
        tokens = self._tokens
        in_query = [True]
        for index, token in enumerate(tokens):
            keyword = self._keyword(index)
            if token.token_type in OPENERS:
                in_query.append(starts_query(tokens, index + 1))
            elif token.token_type in CLOSERS and len(in_query) > 1:
                yield from [index] if in_query.pop() else ()
            elif in_query[-1] and keyword in _JOIN_WORDS and word(tokens, index + 1) != "(":
                yield from [index] if word(tokens, index - 1) not in _JOIN_WORDS else ()
            elif in_query[-1] and keyword in _CLAUSES:
                yield index
