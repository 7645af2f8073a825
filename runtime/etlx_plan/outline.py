"""Find the parts of a statement from its words, with no parser.

The compiler and the runtime each get the words from their own tokenizer. A word is a token in upper
case, or "" for a quoted one.
"""

from collections.abc import Iterable, Iterator
from itertools import islice

QUERY_WORDS = frozenset({"SELECT", "FROM", "WITH", "VALUES", "PIVOT", "UNPIVOT", "TABLE"}) | {
    "PIVOT_WIDER",
    "PIVOT_LONGER",
}
_DEPTHS = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}


def outer_words(words: Iterable[str]) -> Iterator[tuple[int, str]]:
    """The words outside all brackets, with the outermost opening ones, and their indexes."""
    depth = 0
    for index, word in enumerate(words):
        if depth == 0:
            yield index, word
        depth += _DEPTHS.get(word, 0)


def is_query(words: Iterable[str]) -> bool:
    return next((word for word in words if word != "("), "") in QUERY_WORDS


def query_start(words: list[str]) -> int | None:
    """The index at which the query of a `CREATE ... AS` or an INSERT starts."""
    is_create, has_target = words[:1] == ["CREATE"], False
    for index, word in outer_words(words):
        if is_create and word == "AS":
            return index + 1 if is_query(islice(words, index + 1, None)) else None
        may_start = has_target and words[index - 1] not in ("INTO", ".", "DEFAULT")
        if may_start and is_query(words[i] for i in range(index, len(words))):
            return index
        has_target |= word == "INTO" and not is_create
    return None
