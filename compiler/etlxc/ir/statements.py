"""What the resolve pass gives: the final text and tree of each statement."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from sqlglot import exp

from etlxc.ir.deferred import Deferred
from etlxc.ir.jobs import Job, Script
from etlxc.ir.querydoc import UsedQueryDoc
from etlxc.ir.targets import Reference
from etlxc.sql import holes
from etlxc.sql.references import branches_of
from etlxc.sql.stability import STABLE, Stability
from etlxc.sql.text import SqlText
from etlxc.sql.translation import Translation

DEFINED = frozenset({"MACRO", "FUNCTION", "SEQUENCE", "TYPE"})


@dataclass(frozen=True, eq=False)
class Statement:
    sql: SqlText
    # `None` where sqlglot does not understand it. Offsets count from `sql`'s start.
    tree: exp.Expr | None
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
    stability: Stability = STABLE

    @cached_property
    def branches(self) -> list[exp.Expr]:
        """The nodes of its tree, as `branches_of` gives them."""
        return branches_of(self.tree) if self.tree else []

    @property
    def written(self) -> str:
        """The author's text, if it is a translation."""
        texts = [each.written.text for each in self.translations if each.is_main]
        return holes.display("\n".join(texts))

    @property
    def untranslated(self) -> list[str]:
        return [construct for each in self.translations for construct in each.untranslated]

    @property
    def may_define(self) -> bool:
        """Whether it may create or drop a macro, a sequence or a type."""
        return self.words[:1] in (("CREATE",), ("DROP",)) and not DEFINED.isdisjoint(self.words)


Statements = dict[Script, tuple[Statement, ...]]


class ResolvedJob(NamedTuple):
    job: Job
    # A script with a fault is left out.
    statements: Statements

    def all_statements(self) -> list[Statement]:
        return [statement for script in self.statements.values() for statement in script]


class Resolution(NamedTuple):
    jobs: list[Deferred[ResolvedJob]]
    # What bears on the analysis of every job: the text of each ATTACH, a connection's too...
    attaches: set[str]
    # ...and the statements that `may_define`.
    definitions: list[Statement]
