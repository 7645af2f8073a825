"""Change the names in a job's trees, and find the edits to the text that do the same."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from sqlglot import exp

from etlxc.lsp.messages import Range
from etlxc.lsp.worker.rename.using import UsingClause
from etlxc.lsp.worker.tracing import Item, Sql
from etlxc.lsp.worker.words import written_at


class Renamed(NamedTuple):
    sql: Sql
    name: exp.Expr
    was: str


class Respelling:
    def __init__(self, old: str, new: str) -> None:
        self._old, self._new = old, new
        # By `id()`: the identifiers that have the new name, and how often each node was changed.
        self.renamed: dict[int, Renamed] = {}
        self.attempts: Counter[int] = Counter()
        self._aliases: list[tuple[Sql, exp.Alias]] = []
        self._joins: list[UsingClause] = []

    def toggle(self, sql: Sql, name: exp.Expr) -> None:
        """Give it the new name, or else its old one back."""
        self.attempts[id(name)] += 1
        if id(name) in self.renamed:
            name.set("this", self.renamed.pop(id(name)).was)
        else:
            self.renamed[id(name)] = Renamed(sql, name, name.name)
            name.set("this", self._new)

    def name_item(self, item: Item, wanted: str) -> bool:
        """Change or add its alias. Each item is tried once."""
        name = item.identifier
        if name is None or self.attempts[id(item.node)]:
            return False
        self.attempts[id(item.node)] += 1
        if type(item.node) is exp.Alias:
            self.toggle(item.sql, name)
        else:
            alias = exp.Alias(alias=exp.Identifier(this=wanted))
            item.node.replace(alias)
            alias.set("this", item.node)
            self._aliases.append((item.sql, alias))
        return True

    def replace_using(self, clause: UsingClause) -> None:
        for name in clause.names:
            if id(name) in self.renamed:
                self.toggle(clause.sql, name)
        self._joins.append(clause)

    def edits(self, items: list[Item]) -> Iterator[tuple[Range, str]]:
        """`items` are the job's select items as they are now."""
        for sql, name, was in self.renamed.values():
            for span in written_at(sql.effects.statement.sql, name, was):
                yield Range.of(span), self._new
        for item in items:
            statement = item.sql.effects.statement
            if statement.translations and item.identifier and item.identifier.name == self._new:
                from etlxc.lsp.worker.rename.translated import uses_of_alias

                yield from ((Range.of(s), self._new) for s in uses_of_alias(statement, self._old))
        for sql, alias in self._aliases:
            for file, start, end in written_at(
                sql.effects.statement.sql, alias.this.this, self._old
            ):
                closing = file.text[end : end + 1]
                quote = closing if closing in '"`' and closing == file.text[start - 1] else ""
                after = Range(file.path, end + len(quote), end + len(quote))
                yield after, f" AS {quote}{alias.alias}{quote}"
        for clause in self._joins:
            yield from clause.edits()
