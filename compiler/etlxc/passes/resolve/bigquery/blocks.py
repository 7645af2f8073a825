"""Find the statements and script blocks that change nothing here.

BigQuery enforces no primary or foreign key. Projects still drop and add them, often in an `IF` or
a loop that waits between changes. Any other block is untranslated.
"""

from collections.abc import Iterable, Iterator

from sqlglot.tokenizer_core import Token

from etlxc.sql.text import SqlText
from etlxc.sql.tokens import top_level, words_of

Part = tuple[SqlText, list[Token]]

# The first word of each heading in a block, and its last.
_HEADINGS = {"IF": "THEN", "ELSEIF": "THEN", "ELSE": "ELSE", "WHILE": "DO", "FOR": "DO"}
_HEADINGS |= {"BEGIN": "BEGIN"}
_KEYS = ("PRIMARY KEY", "FOREIGN KEY", "CONSTRAINT")


def without_idle(parts: Iterable[Part]) -> Iterator[Part]:
    """Each idle statement or block becomes one part that has no tokens."""
    parts, at = list(parts), 0
    while at < len(parts):
        count = _idle_length(tokens for _, tokens in parts[at:])
        texts = [sql for sql, _ in parts[at : at + count]]
        yield (SqlText.join(";\n", texts), []) if count else parts[at]
        at += count or 1


def _idle_length(statements: Iterable[list[Token]]) -> int:
    """How many of the statements make up an idle block at their start; 0 if there is none."""
    # The variables of each block that is open.
    blocks: list[set[str]] = []
    for count, tokens in enumerate(statements, 1):
        if not blocks and tokens[0].text.upper() not in (*_HEADINGS, "ALTER"):
            break
        words = words_of(map(tokens.__getitem__, top_level(tokens)))
        while words and _HEADINGS.get(words[0]) in words and not _begins_transaction(words):
            blocks += [] if words[0].startswith("ELSE") else [set()]
            words = words[words.index(_HEADINGS[words[0]]) + 1 :]
        match words:
            case _ if "ERROR" in words_of(tokens):
                break
            case ["END", *_] if blocks:
                blocks.pop()
            case ["DECLARE", name, *_] if blocks:
                blocks[-1].add(name)
            case ["SET", name, "=", *_] if name and any(name in each for each in blocks):
                pass
            case ["ALTER", "TABLE", *_] if _only_changes_keys(words):
                pass
            case _:
                break
        if not blocks:
            return count
    return 0


def _begins_transaction(words: list[str]) -> bool:
    return words in (["BEGIN"], ["BEGIN", "TRANSACTION"])


def _only_changes_keys(words: list[str]) -> bool:
    first, *others = f" {' '.join(words)} ".split(" , ")
    actions = [f" {verb} {key} " for verb in ("ADD", "DROP") for key in _KEYS]
    return all(any(action in f" {each} " for action in actions) for each in (first, *others))
