"""Turn `USING (k)` into `ON a.k = b.k`, so that each side can have its own name."""

import re
from collections.abc import Iterator

from sqlglot import exp

from etlxc.lsp.messages import Range
from etlxc.lsp.worker.tracing import Trace, Use
from etlxc.lsp.worker.words import needs_quotes, written_at

_OPENING = re.compile(r"""(?i)\bUSING\s*\(\s*["`]?$""")
_CLOSING = re.compile(r"""["`]?\s*\)""")


class UsingClause:
    def __init__(self, join: exp.Join, pairs: list[list[Use]]) -> None:
        """`pairs` has the left and the right column for each name."""
        self._join, self._pairs = join, pairs
        self.sql = pairs[0][0].sql
        self.names = [pair[0].identifier for pair in pairs]
        self._written: list[str] = []

    @staticmethod
    def around(use: Use, trace: Trace) -> "UsingClause | None":
        """There is none unless each side has a name to go by."""
        join = use.identifier.parent
        if not isinstance(join, exp.Join):
            return None
        pairs = [[u for u in trace.uses if u.identifier is name][:2] for name in join.args["using"]]
        is_named = all(len(pair) == 2 and pair[0].table and pair[1].table for pair in pairs)
        return UsingClause(join, pairs) if is_named else None

    def rewrite(self) -> list[Use]:
        """Change the tree. Return its new names, each with the value that it must have."""
        self._written = [name.name for name in self.names]
        uses, conditions = [], []
        for pair in self._pairs:
            left, right = columns = [
                exp.Column(this=_name(use.identifier.name), table=_name(use.table)) for use in pair
            ]
            # An ASOF join matches its last column to the nearest earlier value.
            is_nearest = pair is self._pairs[-1] and self._join.args.get("method") == "ASOF"
            conditions.append((exp.GTE if is_nearest else exp.EQ)(this=left, expression=right))
            for use, column in zip(pair, columns, strict=True):
                uses.append(use._replace(path=[column.args["table"], column.this], column=1))
        self._join.set("using", None)
        self._join.set("on", exp.and_(*conditions, copy=False))
        return uses

    def edits(self) -> Iterator[tuple[Range, str]]:
        text = self.sql.effects.statement.sql
        first, last = (written_at(text, self.names[at], self._written[at]) for at in (0, -1))
        for start, end in zip(first, last, strict=False):
            file = start.file
            opening = _OPENING.search(file.text, max(start.start - 200, 0), start.start)
            if opening and (closing := _CLOSING.match(file.text, end.end)):
                condition = self._join.args["on"].sql()
                yield Range(file.path, opening.start(), closing.end()), f"ON {condition}"


def _name(text: str) -> exp.Identifier:
    return exp.Identifier(this=text, quoted=needs_quotes(text))
