"""A statement's outline: its tree, with the query cut down to the tables that it names.

An outline is all that the analysis of reads and writes needs, and it can be stored as plain data.
So a statement that has one need not be parsed again until something asks for its whole tree.

>>> from etlxc.sql.tokens import DIALECT
>>> [tree] = DIALECT.parse("CREATE TABLE t AS WITH c AS (FROM a) SELECT x + 1 FROM c, s.b")
>>> Syntax.of(tree).outline.sql()
'CREATE TABLE t AS SELECT s.b, a'
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from sqlglot import exp

from etlxc.sql.references import sources_in

_NAME_PARTS = ("this", "db", "catalog")
_TABLE_PARTS = frozenset({*_NAME_PARTS, "alias"})
_CREATE_PARTS = frozenset({"this", "kind", "replace", "expression"})


class _Identifier(NamedTuple):
    text: str
    quoted: bool
    start: int
    end: int


class Outline(NamedTuple):
    # `TABLE` or `VIEW` for a CREATE, whose target is the first table. Empty for a bare query.
    kind: str
    replace: bool
    tables: list[dict[str, _Identifier]]


class Syntax:
    """A statement's tree, which is parsed on first use, and its outline."""

    def __init__(self, parse: Callable[[], exp.Expr | None], stored: Outline | None) -> None:
        self._parse, self.stored = parse, stored
        # The outline's nodes. They take their places in the tree, so each keeps its `id()`.
        self.tables = [*map(_table, stored.tables)] if stored else []

    @staticmethod
    def of(tree: exp.Expr | None) -> "Syntax":
        """Only a query, or a plain CREATE ... AS, has an outline; and only if it reads names."""
        is_create = type(tree) is exp.Create and _is_plain_create(tree)
        if tree is None or not (is_create or isinstance(tree, exp.Query)):
            return Syntax(lambda: tree, None)
        tables = list(sources_in(tree))
        if not all(map(_is_plain, tables)) or (
            is_create and not (tables and tree.this is tables[0])
        ):
            return Syntax(lambda: tree, None)
        kind, replace = tree.args["kind"] if is_create else "", bool(tree.args.get("replace"))
        syntax = Syntax(lambda: tree, Outline(kind, replace, [*map(_name_of, tables)]))
        syntax._put_in_place_of(tables)
        syntax.tree = tree
        return syntax

    @cached_property
    def outline(self) -> exp.Expr | None:
        """For a statement that has none, the whole tree."""
        if self.stored is None:
            return self.tree
        kind, replace, _ = self.stored
        # Setting `args` directly leaves the tables' parents as they are.
        query = exp.Select()
        query.args["expressions"] = self.tables[bool(kind) :]
        if not kind:
            return query
        create = exp.Create(kind=kind, replace=replace)
        create.args |= {"this": self.tables[0], "expression": query}
        return create

    @cached_property
    def tree(self) -> exp.Expr | None:
        tree = self._parse()
        if tree and self.tables:
            self._put_in_place_of(list(sources_in(tree)))
        return tree

    def _put_in_place_of(self, parsed_tables: list[exp.Expr]) -> None:
        for table, parsed in zip(self.tables, parsed_tables, strict=True):
            for key, value in parsed.args.items():
                table.set(key, value)
            table.meta.update(parsed.meta)
            table.comments = parsed.comments
            parsed.replace(table)


def _is_plain_create(tree: exp.Create) -> bool:
    is_from_query = type(tree.this) is exp.Table and isinstance(tree.expression, exp.Query)
    return tree.kind in ("TABLE", "VIEW") and is_from_query and _has_only(tree, _CREATE_PARTS)


def _has_only(node: exp.Expr, parts: frozenset[str]) -> bool:
    return all(key in parts for key, value in node.args.items() if value)


def _is_plain(table: exp.Expr) -> bool:
    if type(table) is not exp.Table or not (table.this and _has_only(table, _TABLE_PARTS)):
        return False
    parts = filter(None, map(table.args.get, _NAME_PARTS))
    return all(type(part) is exp.Identifier and "start" in part.meta for part in parts)


def _name_of(table: exp.Expr) -> dict[str, _Identifier]:
    return {
        key: _Identifier(part.name, part.quoted, part.meta["start"], part.meta["end"])
        for key in _NAME_PARTS
        if (part := table.args.get(key))
    }


def _table(name: dict[str, _Identifier]) -> exp.Table:
    table = exp.Table()
    for key, (text, quoted, start, end) in name.items():
        table.set(key, part := exp.Identifier(this=text, quoted=quoted))
        part.meta.update(start=start, end=end)
    return table


NO_SYNTAX = Syntax(lambda: None, None)
