"""Expand one source of SQL: its insertions, QueryDocs and placeholders."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec import Struct

from etlx_plan.text import Context
from etlxc.diagnostics import Place, Problem, Report, codes, limits
from etlxc.ir.mentions import Mention
from etlxc.ir.querydoc import CLAUSES, Field, QueryDoc, UsedQueryDoc
from etlxc.ir.scope import Composed, Scope, Source, Stack, unknown_name
from etlxc.ir.statements import Statement
from etlxc.ir.targets import Reference
from etlxc.passes.resolve.clauses import expression_bounds, join_clause
from etlxc.passes.resolve.fields import field_named, without_alias
from etlxc.passes.resolve.folding import check_comments_end
from etlxc.passes.resolve.fragments import insertable, stack
from etlxc.passes.resolve.inactive import check_inactive_fields
from etlxc.passes.resolve.values import Occurrence, is_text_in_sqlx, value_in_sql
from etlxc.sql import holes
from etlxc.sql.contexts import Contexts
from etlxc.sql.placeholders import (
    Style,
    fill_own_keys,
    find_placeholders,
    resolve_text,
    scalar_text,
)
from etlxc.sql.text import Edit, Piece, SqlText

if TYPE_CHECKING:
    from etlxc.passes.resolve.bigquery.translator import Translator

_BLOCK_NAME = re.compile(r"(?!(?i:null|true|false)$)[^\W\d]\w*(\.sql)?")


class _Site(Struct, frozen=True):
    """Where a text is being expanded."""

    scope: Scope
    document: QueryDoc | None = None
    field: str = ""

    @property
    def is_sqlx(self) -> bool:
        """A `.sqlx` file holds ordinary SQL, so few of its spellings are placeholders."""
        return self.document is None and self.scope.is_sqlx


class Expansion:
    def __init__(self, report: Report, earlier: Sequence[Statement] = ()) -> None:
        """BigQuery SQL may use the variables and functions that `earlier` statements declare."""
        self._earlier = earlier
        self.querydocs: list[UsedQueryDoc] = []
        self.references: list[Reference] = []
        self._report = report
        self._open: dict[int, str] = {}
        self._insertions = 0

    def expand(self, source: Source, scope: Scope, place: Place) -> SqlText:
        sql = self._source(source, _Site(scope), place, "")
        _check_size(len(sql.text), place)
        if scope.is_bigquery and not (isinstance(source, Stack) or _has_own_text(source)):
            return self._translator.statements(sql, scope)
        return sql

    def expand_part(self, sql: SqlText, scope: Scope, document: QueryDoc | None) -> SqlText:
        """What a stretch of a block becomes, for an editor. `document` gives `@field` a meaning."""
        return self._text(sql, _Site(scope, document))

    @cached_property
    def _translator(self) -> "Translator":
        from etlxc.passes.resolve.bigquery.translator import Translator

        return Translator(self._earlier, self.references, self._report)

    def _source(self, source: Source, site: _Site, place: Place, name: str) -> SqlText:
        with self._inserting(source, name or getattr(source, "name", ""), place):
            if isinstance(source, QueryDoc):
                return self._querydoc(source, site.scope)
            if isinstance(source, Stack):
                queries = [self.expand(query, scope, place) for query, scope in source.queries]
                return stack(queries, source.operator)
            if isinstance(source, Composed):
                return self._composed(source, site)
            check_comments_end(source)
            return self._text(SqlText.of(source, site.field), site)

    def _composed(self, source: Composed, site: _Site) -> SqlText:
        self.references += source.references
        has_own_text = _has_own_text(source)
        parts = []
        for part in source.parts:
            if isinstance(part, str):
                parts.append(SqlText.of(Mention("", source.place)).wrap(part, ""))
            else:
                check_comments_end(part)
                sql = self._text(SqlText.of(part), site)
                if has_own_text and site.scope.is_bigquery:
                    sql = self._translator.expression(sql, site.scope)
                parts.append(insertable(sql) if has_own_text else sql)
        return SqlText.join("", parts)

    @contextmanager
    def _inserting(self, source: object, name: str, place: Place) -> Iterator[None]:
        if id(source) in self._open:
            path = list(self._open.values())[list(self._open).index(id(source)) :]
            label = " -> ".join(f"`{step}`" for step in [*path, name] if step)
            raise Problem(codes.INSERTION_LOOP, place, label, "break the loop")
        self._insertions += 1
        if len(self._open) >= limits.INSERTION_DEPTH or self._insertions > limits.INSERTIONS:
            label = (
                f"insertions go more than {limits.INSERTION_DEPTH} deep, "
                f"or number more than {limits.INSERTIONS:,}"
            )
            raise Problem(codes.OVER_LIMIT, place, label, "store a part of the query as a table")
        self._open[id(source)] = name
        try:
            yield
        finally:
            del self._open[id(source)]

    def _querydoc(self, document: QueryDoc, scope: Scope) -> SqlText:
        uris = [
            uri._replace(text=resolve_text(uri, Style.PATH, scope.placeholders, self._report))
            for uri in document.uris
        ]
        self.querydocs.append(UsedQueryDoc(document, tuple(uris)))
        fragments: dict[str, list[SqlText]] = {clause: [] for clause in CLAUSES}
        for field in document.fields:
            for clause in field.blocks:
                if clause in fragments:
                    fragments[clause].append(self._fragment(document, field, clause, scope))
        if not fragments["select"]:
            label = "no active field has a `select` block"
            raise Problem(codes.BAD_QUERYDOC, document.place, label, "add a `sql` fence so named")
        lines = [line for c, texts in fragments.items() if texts for line in join_clause(c, texts)]
        query = SqlText.join("\n", lines)
        if document.inactive_fields:
            check_inactive_fields(document, query)
        return query

    def _fragment(self, document: QueryDoc, field: Field, clause: str, scope: Scope) -> SqlText:
        block = field.blocks[clause]
        start, end = len(block.text) - len(block.text.lstrip("\n")), len(block.text.rstrip())
        text = SqlText((Piece(block.text[start:end], block, start, field.id),))
        if field.code:
            scope = replace(scope, code=scope.code.with_blocks(field.code))
        if "[[" in text.text:
            scope = replace(scope, blocks=(field.blocks, document.blocks, *scope.blocks))
        return self._text(text, _Site(scope, document, field.id))

    def _text(self, sql: SqlText, site: _Site) -> SqlText:
        if (code := site.scope.code).applies_to(sql.text):
            sql = code.host.interpolate(code, sql, self.references)
        _check_size(len(sql.text), sql)
        placeholders = [] if site.scope.is_bigquery else list(find_placeholders(sql.text))
        if not placeholders:
            return sql
        contexts = Contexts(sql)
        edits: list[Edit] = []
        size = len(sql.text)
        # From the end, because an insertion is trimmed according to what follows it.
        for found in reversed(placeholders):
            if (context := contexts.at(found.start)) is None:
                continue
            place = Occurrence(sql, found)
            new: str | SqlText | None
            is_own_key = found.kind == "key" and found.name in site.scope.own_keys
            may_be_text = site.is_sqlx and not is_own_key
            if may_be_text and is_text_in_sqlx(place, context, contexts, self._report):
                continue
            if found.kind == "insert":
                new = self._insertion(found.name, site, place, context, _following(place, edits))
            elif found.kind == "field":
                new = self._field(found.name.strip('"'), site, place) if context == "bare" else None
            else:
                new = self._placeholder(place, site, context, contexts)
            if new is not None:
                edits.append(Edit(found.start, found.end, new))
                size += len(new if isinstance(new, str) else new.text)
            _check_size(size, place)
        return sql.edit(edits)

    def _placeholder(
        self, place: Occurrence, site: _Site, context: Context, contexts: Contexts
    ) -> str | SqlText | None:
        found = place.found
        # `@ID` is spelt like a variable, and may be a field.
        may_be_field = found.kind == "short" and context == "bare"
        if may_be_field and (field := self._field(found.name, site, place)):
            return field
        value = value_in_sql(place, site.scope.placeholders, context, contexts, self._report)
        if value is None and found.kind == "key":
            return self._own_key(place, site, context)
        return value

    def _own_key(self, place: Occurrence, site: _Site, context: Context) -> str | SqlText | None:
        name, scope = place.found.name, site.scope
        value = scope.own_keys.get(name)
        if value is None or isinstance(value, dict | list):
            return None
        if context == "bare":
            with self._inserting(value, f"<{name}>", place):
                return self._text(SqlText.of(Mention(scalar_text(value), place), site.field), site)
        mention = Mention(fill_own_keys(scalar_text(value), scope.own_keys), place)
        return holes.placed(resolve_text(mention, Style.TEXT, scope.placeholders), context)

    def _insertion(
        self, name: str, site: _Site, place: Place, context: Context, following: str
    ) -> str | SqlText | None:
        name = fill_own_keys(name, site.scope.own_keys)
        source = site.scope.find(name, place)
        if source is None:
            # In a `.sqlx` file, `[[x]]` is a list that holds a list of the column `x`.
            is_name = name in site.scope.library.unavailable or not site.is_sqlx
            if context == "bare" and is_name and _BLOCK_NAME.fullmatch(name):
                raise unknown_name(name, site.scope, place)
            return None
        sql = insertable(self._source(source, site, place, name), following)
        if context == "bare" or (context == "dollar_string" and not holes.has_holes(sql.text)):
            return sql
        return holes.nested(sql.text, context)

    def _field(self, name: str, site: _Site, place: Place) -> SqlText | None:
        """`@field`: its expression, in brackets. Any other `@` is DuckDB's absolute value."""
        if (document := site.document) is None:
            return None
        field = field_named(document, name, place)
        if field is None:
            return None
        with self._inserting(field, f"@{name}", place):
            sql = self._fragment(document, field, "select", site.scope)
        sql = sql.slice(*expression_bounds(sql))
        return without_alias(sql, name, place).wrap("(", ")")


def _has_own_text(source: Source) -> bool:
    return isinstance(source, Composed) and any(isinstance(part, str) for part in source.parts)


def _check_size(characters: int, place: Place) -> None:
    if characters > limits.SQL_CHARACTERS:
        label = f"the SQL is more than {limits.SQL_CHARACTERS // 2**20} MiB long"
        raise Problem(codes.OVER_LIMIT, place, label, "store a part of it as a table")


def _following(place: Occurrence, later: list[Edit]) -> str:
    """The start of the text after a placeholder, as it will be."""
    text, end = place.sql.text, place.found.end
    if later and not text[end : later[-1].start].strip():
        new = later[-1].new
        return (new if isinstance(new, str) else new.text)[:200]
    return text[end : end + 200]
