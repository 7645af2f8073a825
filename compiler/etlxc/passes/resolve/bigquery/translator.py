"""Translate the texts of one script, each of which may use what the earlier ones declare."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from sqlglot import exp
from sqlglot.tokenizer_core import Token

from etlx_plan.filling import quote_identifier
from etlxc.cache.records import recall
from etlxc.diagnostics import Report, Span, codes
from etlxc.ir.scope import Scope
from etlxc.ir.statements import Statement
from etlxc.ir.targets import Reference

# Importing these registers their rules.
from etlxc.passes.resolve.bigquery import (  # noqa: F401
    changes,
    comparisons,
    mistakes,
    queries,
    set_operations,
    statements,
)
from etlxc.passes.resolve.bigquery.blocks import without_idle
from etlxc.passes.resolve.bigquery.calls import CALLS
from etlxc.passes.resolve.bigquery.parsing import parse, split
from etlxc.passes.resolve.bigquery.printer import PLACEHOLDER, Gap, Printer, position
from etlxc.passes.resolve.bigquery.tables import table_name, unnest_paths
from etlxc.passes.resolve.bigquery.values import UntranslatedError
from etlxc.sql.names import Name
from etlxc.sql.references import branches_of
from etlxc.sql.text import SqlText
from etlxc.sql.tokens import starts_query
from etlxc.sql.translation import Translation, without_marks

# What `ref()` gives.
_TABLE = re.compile(r"`[^`]+\.[^`]+`")
_STATEMENTS = (
    *(exp.Query, exp.Insert, exp.Update, exp.Delete, exp.Merge, exp.TruncateTable, exp.Alter),
    *(exp.Declare, exp.Set, exp.Create, exp.Drop, exp.Transaction, exp.Commit, exp.Rollback),
)


class _Recorded(NamedTuple):
    # The checks and then the statement, with position marks.
    texts: list[str]
    # Each name that was looked up, and the table that it meant.
    located: list[tuple[list[str], Name]]


class Translator:
    def __init__(
        self, earlier: Sequence[Statement], references: Sequence[Reference], report: Report
    ) -> None:
        """`references` grows as the texts are expanded."""
        translations = (each for statement in earlier for each in statement.translations)
        self._declared = {key: it for each in translations for key, it in each.declares.items()}
        self._earlier = earlier
        self._references = references
        self._report = report
        self._located: list[tuple[list[str], Name]] = []
        # Of the tree that was parsed last.
        self._nodes: list[exp.Expr] = []

    def statements(self, sql: SqlText, scope: Scope) -> SqlText:
        work = partial(self._translate, sql, scope)
        summarise = partial(self._summary, sql)
        inputs = sql.text, self._declared, scope.default_project, self._built()
        translated, known = recall(_Recorded, work, summarise, b"translation", *inputs)
        parts = [] if translated.is_done else self._replay(known, sql, scope)
        parts = parts or translated.get()
        return SqlText.join(";\n", map(SqlText.of, parts)) if parts else sql.slice(0, 0)

    def _translate(self, sql: SqlText, scope: Scope) -> list[Translation]:
        self._located.clear()
        written = without_idle(split(sql))
        return [each for part in written for each in self._statement(*part, scope)]

    def _summary(self, sql: SqlText, parts: list[Translation]) -> _Recorded | None:
        is_plain = not any(e.untranslated or e.declares or e.written is not sql for e in parts)
        if not (parts and is_plain):
            return None
        return _Recorded([each.marked for each in parts], [*self._located])

    def _built_columns(self) -> set[str]:
        """The columns that the model's query names, which an assertion would mean."""
        trees = (each.tree for each in self._earlier if each.is_wrapped)
        built = (tree.expression for tree in trees if isinstance(tree, exp.Create))
        return {name.lower() for q in built if isinstance(q, exp.Query) for name in q.named_selects}

    def _replay(self, known: _Recorded | None, sql: SqlText, scope: Scope) -> list[Translation]:
        """An earlier translation of this text, if each of its names still means the same table."""
        if not known or any(self._locate(scope, parts) != name for parts, name in known.located):
            return []
        *checks, main = known.texts
        return _after_checks(checks, Translation(main, sql, is_main=True))

    def expression(self, sql: SqlText, scope: Scope) -> SqlText:
        """An expression or a table's name, to stand in the compiler's own SQL."""
        printer = self._printer(sql, scope)
        trees = [self._parse(*part) for part in split(sql)]
        if _TABLE.fullmatch(sql.text):
            local = printer.locate(sql.text.strip("`").rsplit(".", 2))
            marked = ".".join([quote_identifier(part) for part in local if part])
        elif len(trees) == 1 and trees[0]:
            marked = printer.value(trees[0]).operand
            if printer.variables and not self._built_columns().isdisjoint(printer.variables):
                printer.gaps.append(Gap("a name of both a column and a variable", None))
        else:
            printer.gaps.append(Gap("this expression", None))
            marked = f"{PLACEHOLDER}()"
        return SqlText.of(Translation(marked, sql, untranslated=self._warn(sql, printer.gaps)))

    def _statement(self, sql: SqlText, tokens: list[Token], scope: Scope) -> list[Translation]:
        if not tokens:
            return [Translation("SELECT 1", sql, is_main=True)]
        printer = self._printer(sql, scope)
        opening = (
            "this query" if starts_query(tokens) else f"this {tokens[0].text.upper()} statement"
        )
        tree = self._parse(sql, tokens)
        try:
            if not isinstance(tree, _STATEMENTS):
                raise UntranslatedError(opening)
            marked = printer.sql(tree)
        except (UntranslatedError, RecursionError) as error:
            mistakes.check(sql, tokens)
            is_named = isinstance(error, UntranslatedError)
            printer.gaps.append(Gap(str(error) if is_named else "an expression this long", None))
            marked = self._outline(printer, tree)
        self._declared |= printer.declares
        untranslated = self._warn(sql, printer.gaps)
        _release(self._nodes)
        main = Translation(
            marked, sql, untranslated=untranslated, declares=printer.declares, is_main=True
        )
        return _after_checks([] if untranslated else printer.checks, main)

    def _printer(self, sql: SqlText, scope: Scope) -> Printer:
        return Printer(
            sql.text,
            self._declared,
            partial(self._locate, scope),
            partial(self._find_action, scope),
        )

    def _find_action(self, scope: Scope, parts: Sequence[str]) -> Name | None:
        name = self._locate(scope, parts)
        return name if [name.schema, name.name] in self._built() else None

    def _built(self) -> list[list[str]]:
        """What `ref()` has named that an action builds."""
        return [each.target.parts()[-2:] for each in self._references if each.target.node]

    def _locate(self, scope: Scope, parts: Sequence[str]) -> Name:
        name = scope.local_name(parts, self._references)
        self._located.append(([*parts], name))
        return name

    def _parse(self, sql: SqlText, tokens: list[Token]) -> exp.Expr | None:
        own = {key.removesuffix("()").upper() for key in self._declared if key.endswith("()")}
        tree = parse(sql.text, tokens, CALLS | own if own else CALLS)
        self._nodes = branches_of(tree) if tree else []
        unnest_paths(self._nodes)
        return tree

    def _outline(self, printer: Printer, tree: exp.Expr | None) -> str:
        """A query with unknown columns, which reads and writes the statement's tables."""
        names = [r.target.sql(foreign=r.is_foreign) for r in self._references if r.depends]
        opening = ""
        if isinstance(tree, exp.Insert) or (isinstance(tree, exp.Create) and tree.kind == "TABLE"):
            with suppress(UntranslatedError):
                table = tree.this.this if isinstance(tree.this, exp.Schema) else tree.this
                target = without_marks(table_name(printer, table))
                names = [name for name in names if name != target]
                is_insert = isinstance(tree, exp.Insert)
                opening = f"INSERT INTO {target} " if is_insert else f"CREATE TABLE {target} AS "
            tree = tree.expression
        for table in tree.find_all(exp.Table) if isinstance(tree, exp.Query) else ():
            with suppress(UntranslatedError):
                names += [table_name(printer, table)] if table.db else []
        tables = ", ".join(f"(SELECT count(*) FROM {name})" for name in dict.fromkeys(names))
        return f"{opening}SELECT unnest({PLACEHOLDER}({tables}), recursive := true)"

    def _warn(self, sql: SqlText, gaps: list[Gap]) -> tuple[str, ...]:
        first = {gap.construct: gap for gap in reversed(gaps)}
        for construct, node in first.values():
            label = f"{construct} has no verified translation to DuckDB"
            advice = "the node keeps its place in the plan, but cannot run here"
            self._report.add(codes.UNTRANSLATED, _span(sql, node), label, advice)
        return tuple(sorted(first))


def _after_checks(checks: list[str], main: Translation) -> list[Translation]:
    return [*(Translation(check, main.written, is_guard=True) for check in checks), main]


def _span(sql: SqlText, node: exp.Expr | None) -> Span:
    found = next(filter(None, map(position, node.walk())), None) if node else None
    return sql.span(*found) if found else sql.locate()


def _release(nodes: list[exp.Expr]) -> None:
    """Break their cycles. A compile collects no garbage, and reused memory is faster than new."""
    for node in nodes:
        node.args.clear()
    nodes.clear()
