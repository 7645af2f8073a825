"""Join the fragments of one QueryDoc clause, supplying the keywords and commas that it lacks."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlglot.tokenizer_core import Token

from etlxc.passes.resolve.fragments import without_semicolons
from etlxc.sql.text import Edit, SqlText
from etlxc.sql.tokens import tokenize, top_level, word


class _Grammar(NamedTuple):
    keyword: str
    # What joins two fragments. The first is the one that we supply.
    separators: tuple[str, ...]


_COMMA, _LOGIC = (",",), ("AND", "OR")
_GRAMMARS = {
    "cte": _Grammar("WITH", _COMMA),
    "select": _Grammar("SELECT", _COMMA),
    "from": _Grammar("FROM", _COMMA),
    "where": _Grammar("WHERE", _LOGIC),
    "group_by": _Grammar("GROUP BY", _COMMA),
    "having": _Grammar("HAVING", _LOGIC),
    "window": _Grammar("WINDOW", _COMMA),
    "qualify": _Grammar("QUALIFY", _LOGIC),
    "order_by": _Grammar("ORDER BY", _COMMA),
}
_JOIN_WORDS = frozenset(
    {"JOIN", "INNER", "LEFT", "RIGHT", "FULL", "CROSS", "NATURAL", "ASOF", "POSITIONAL", "SEMI"}
    | {"ANTI", "ON", "USING", "AND", "OR", "WHERE", "PIVOT", "UNPIVOT"}
)

_UNSURE_MARKS = ('"', "$", "\\", "--", "/*", "#", ";")


class _Fragment:
    """A fragment taken apart: `head` is its keyword or separator, `tail` a trailing separator."""

    __slots__ = ("body", "edits", "head", "opens_with", "sql", "tail")

    def __init__(self, sql: SqlText, grammar: _Grammar) -> None:
        self.sql = sql
        self.edits: list[Edit] = []
        body = without_semicolons(tokenize(sql), self.edits)
        self.opens_with = word(body, 0)
        has_head = self.opens_with == grammar.keyword or self.opens_with in grammar.separators
        self.tail = body.pop() if word(body, len(body) - 1) in grammar.separators else None
        self.head = body.pop(0) if has_head and body else None
        self.body = body

    def set_head(self, text: str) -> None:
        if self.head is None:
            start = self.body[0].start
            self.edits.append(Edit(start, start, f"{text} " if text else ""))
        elif self.opens_with != text:
            is_tight = text and not self.sql.text[self.head.end + 1].isspace()
            self.replace(self.head, f"{text} " if is_tight else text)

    def replace(self, token: Token, text: str) -> None:
        self.edits.append(Edit(token.start, token.end + 1, text))

    def drop_tail(self) -> None:
        if self.tail:
            self.replace(self.tail, "")

    def has_top_level_or(self) -> bool:
        return any(word(self.body, index) == "OR" for index in top_level(self.body))


def expression_bounds(sql: SqlText) -> tuple[int, int]:
    """Where a `select` fragment's own text is, without keyword, commas or comments around it."""
    body = _Fragment(sql, _GRAMMARS["select"]).body
    if word(body, 0) in ("DISTINCT", "ALL"):
        is_on = word(body, 1) == "ON"
        body = body[next((i for i in top_level(body) if i > 2), 0) if is_on else 1 :]
    return (body[0].start, body[-1].end + 1) if body else (0, 0)


def join_clause(clause: str, texts: Sequence[SqlText]) -> list[SqlText]:
    """The fragments, edited so that they make one clause when each is put on its own line."""
    if clause == "join":
        return [_as_join(text) for text in texts]
    # Of a run of plain items only the first bears on its neighbours, or may need an edit.
    plain = [clause == "select" and _is_plain_item(text.text) for text in texts]
    done = {n: texts[n] for n in range(1, len(texts)) if plain[n] and plain[n - 1]}
    positions = {id(text): n for n, text in enumerate(texts) if n not in done}
    for each in _joined(clause, [texts[n] for n in positions.values()]):
        done[positions[id(each.sql)]] = each.sql.edit(each.edits)
    return [done[n] for n in sorted(done)]


def _is_plain_item(text: str) -> bool:
    """Whether it is sure, with no tokens, that a comma starts it and nothing is left open."""
    text = text.strip()
    is_closed = text.count("'") % 2 == 0 and not any(mark in text for mark in _UNSURE_MARKS)
    return is_closed and text.startswith(",") and not text.endswith(",")


def _joined(clause: str, texts: Sequence[SqlText]) -> list[_Fragment]:
    grammar = _GRAMMARS[clause]
    fragments = [f for f in (_Fragment(text, grammar) for text in texts) if f.body]
    if clause == "from":
        fragments = _without_repeats(fragments)
    if not fragments:
        return []
    fragments[0].set_head(grammar.keyword)
    fragments[-1].drop_tail()
    # An AND or OR that the author wrote continues a group. One that we supply starts a new group.
    groups = [[fragments[0]]]
    for fragment in fragments[1:]:
        previous = groups[-1][-1]
        if fragment.opens_with in grammar.separators or (
            clause == "from" and fragment.opens_with in _JOIN_WORDS
        ):
            previous.drop_tail()
        elif previous.tail:
            fragment.set_head("")
        else:
            fragment.set_head(grammar.separators[0])
            groups.append([])
        groups[-1].append(fragment)
    if grammar.separators is _LOGIC and len(groups) > 1:
        for group in groups:
            _bracket_if_loose(group)
    if clause == "cte":
        _hoist_recursive(fragments)
    return fragments


def _as_join(sql: SqlText) -> SqlText:
    fragment = _Fragment(sql, _Grammar("", ()))
    if fragment.body and fragment.opens_with not in {*_JOIN_WORDS, ","}:
        start = (fragment.head or fragment.body[0]).start
        fragment.edits.append(Edit(start, start, "JOIN "))
    return sql.edit(fragment.edits)


def _without_repeats(fragments: list[_Fragment]) -> list[_Fragment]:
    """Fields that each say `FROM t` mean one table, not a cross join."""
    distinct: dict[tuple[str, ...], _Fragment] = {}
    for fragment in fragments:
        distinct.setdefault(tuple(token.text.lower() for token in fragment.body), fragment)
    return list(distinct.values())


def _bracket_if_loose(group: list[_Fragment]) -> None:
    joints = [f.opens_with for f in group[1:]] + [f.tail.text.upper() for f in group[:-1] if f.tail]
    if "OR" in joints or any(fragment.has_top_level_or() for fragment in group):
        start, end = group[0].body[0].start, group[-1].body[-1].end + 1
        group[0].edits.append(Edit(start, start, "("))
        group[-1].edits.append(Edit(end, end, ")"))


def _hoist_recursive(fragments: list[_Fragment]) -> None:
    recursive = [fragment for fragment in fragments if word(fragment.body, 0) == "RECURSIVE"]
    if recursive and recursive[0] is not fragments[0]:
        start = fragments[0].body[0].start
        fragments[0].edits.append(Edit(start, start, "RECURSIVE "))
    for fragment in recursive:
        if fragment is not fragments[0]:
            fragment.replace(fragment.body[0], "")
