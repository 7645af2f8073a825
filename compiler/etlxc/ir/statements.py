"""What the resolve pass gives: the final text and tree of each statement."""

from dataclasses import dataclass
from typing import Literal

from sqlglot import exp

from etlxc.ir.jobs import Script
from etlxc.ir.querydoc import UsedQueryDoc
from etlxc.ir.targets import Reference
from etlxc.sql import holes
from etlxc.sql.outlines import Syntax
from etlxc.sql.text import SqlText
from etlxc.sql.translation import Translation


@dataclass(frozen=True, eq=False, slots=True)
class Statement:
    sql: SqlText
    syntax: Syntax
    # Its first few tokens, as `tokens.word` gives them.
    words: tuple[str, ...]
    origin: str
    querydocs: tuple[UsedQueryDoc, ...] = ()
    references: tuple[Reference, ...] = ()
    # A `generator` gives statements, which run where the `generated` of the same name stands.
    role: Literal["plain", "generator", "generated"] = "plain"
    name: str = ""
    # It is the query that its script's `wrap` went around.
    is_wrapped: bool = False
    # The parts of `sql` that were written in another dialect.
    translations: tuple[Translation, ...] = ()

    @property
    def written(self) -> str:
        """The author's text, if it is a translation."""
        texts = [each.written.text for each in self.translations if each.is_main]
        return holes.display("\n".join(texts))

    @property
    def untranslated(self) -> list[str]:
        return [construct for each in self.translations for construct in each.untranslated]

    @property
    def tree(self) -> exp.Expr | None:
        """`None` where sqlglot does not understand it. Offsets count from `sql`'s start.

        After an edit elsewhere, asking for this parses the statement: prefer `syntax.outline`.
        """
        return self.syntax.tree


Statements = dict[Script, tuple[Statement, ...]]
