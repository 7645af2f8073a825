"""Find where JavaScript starts and ends inside SQL."""

import re
from collections.abc import Iterator
from typing import Literal

from sqlglot.errors import TokenError

from etlxc.sql.tokens import tokens_of

_STRING = r'"(?:[^"\\\n]++|\\.)*+"' + r"|'(?:[^'\\\n]++|\\.)*+'"
_CODE_MARK = (
    rf"[{{}}`]|{_STRING}|//[^\n]*|/\*.*?\*/"
    # A slash after an operator or an opening bracket starts a regular expression.
    r"|(?:[(,=:\[!&|?;]|\breturn)\s*/(?![/*])(?:[^/\\\[\n]|\\.|\[(?:[^\]\\\n]|\\.)*\])+/"
)
# It passes over a row of strings in one step.
_IN_CODE = re.compile(rf"""(?:{_STRING})(?:[^{{}}`"'/]*+(?:{_STRING}))*+|{_CODE_MARK}""", re.DOTALL)
_IN_TEMPLATE = re.compile(r"\\.|`|\$\{", re.DOTALL)
_GAP = r"(?:\s|//[^\n]*\n|/\*(?:[^*]|\*(?!/))*\*/)*"
_KEY_OR_CODE = re.compile(rf"""[{{,]{_GAP}["']?(?P<key>\w+)["']?(?=\s*:)|{_CODE_MARK}""", re.DOTALL)
# Text up to the first string or comment that is still open. Dataform finds these by its own rules,
# and not by BigQuery's: a `${...}` after `#` is evaluated.
_CLOSED_IN_DATAFORM = re.compile(
    r"""(?:[^'"/-]++|--[^\n]*\n|/\*.*?\*/|-(?!-)|/(?!\*)"""
    r"""|('{3}|"{3}|'(?!'')|"(?!""))(?:\\.|(?!\1)[^\\])*+\1)*+""",
    re.DOTALL,
)
INTERPOLATION = r"(?P<interpolation>\\\$\{|\$\{)"


def end_of_code(text: str, position: int, closer: str = "}") -> int | None:
    """The offset of the `}`, or the backtick, that closes JavaScript which starts at a position."""
    closers = [closer]
    while match := (_IN_CODE if closers[-1] == "}" else _IN_TEMPLATE).search(text, position):
        position = match.end()
        if match[0] == closers[-1]:
            closers.pop()
            if not closers:
                return match.start()
        elif match[0] in ("{", "${", "`"):
            closers.append("`" if match[0] == "`" else "}")
    return None


def strings_in(text: str, position: int, end: int) -> Iterator[tuple[int, int]]:
    """Where each string or template of some JavaScript starts and ends."""
    while match := _KEY_OR_CODE.search(text, position, end):
        position = match.end()
        if match[0] == "`":
            position = (end_of_code(text, position, "`") or end) + 1
        if match[0][0] in "\"'`":
            yield match.start(), position


def repeated_key(text: str) -> re.Match[str] | None:
    """The first key that an object has twice. JavaScript would keep only its last value."""
    objects: list[set[str]] = [set()]
    position = 0
    while match := _KEY_OR_CODE.search(text, position):
        position = match.end()
        if match[0] == "`":
            position = (end_of_code(text, position, "`") or len(text)) + 1
        elif match[0] == "}" and len(objects) > 1:
            objects.pop()
        elif match[0].startswith("{"):
            objects.append(set())
        if key := match["key"]:
            if key in objects[-1]:
                return match
            objects[-1].add(key)
    return None


class SqlScanner:
    """Walks SQL that holds JavaScript. The tokenizer sees only the SQL, a stretch at a time."""

    def __init__(self, text: str, dialect: str = "", position: int = 0) -> None:
        self._text = text
        self._is_bigquery = dialect == "bigquery"
        self._position = self._consumed = position
        # The SQL since the last place that was known to be outside strings and comments.
        self._pending = ""

    def marks(self, pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
        """Matches in bare SQL; and those of `INTERPOLATION`, which count in strings too."""
        while match := pattern.search(self._text, self._position):
            # Dataform has no escape for `${`: the backslash is part of the SQL.
            if self._is_bigquery and match[0] == "\\${":
                self._position = match.start() + 1
                continue
            self._pending += self._text[self._consumed : match.start()]
            self._position = match.end()
            self._consumed = match.start()
            if match.lastgroup == "interpolation":
                may_be_comment = "--" in self._pending or "/*" in self._pending
                if not may_be_comment or self._state() != "comment":
                    yield match
            elif self._state() == "bare":
                yield match

    def skip_to(self, position: int) -> None:
        """Pass over JavaScript."""
        self._position = self._consumed = position
        self._pending += " "

    def _state(self) -> Literal["bare", "quoted", "comment"]:
        if not self._pending.strip():
            return "bare"
        if self._is_bigquery:
            return self._state_in_dataform()
        try:
            tokens = tokens_of(f"{self._pending} ;")
        except TokenError:
            try:
                tokens_of(f"{self._pending} */")
            except TokenError:
                return "quoted"
            return "comment"
        if not tokens or tokens[-1].end <= len(self._pending):
            return "comment"
        self._pending = ""
        return "bare"

    def _state_in_dataform(self) -> Literal["bare", "quoted", "comment"]:
        closed = _CLOSED_IN_DATAFORM.match(self._pending)
        self._pending = self._pending[closed.end() if closed else 0 :]
        if not self._pending:
            return "bare"
        return "comment" if self._pending.startswith(("--", "/*")) else "quoted"
