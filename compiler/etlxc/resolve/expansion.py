"""Expand one source of SQL: its insertions, QueryDocs and placeholders."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from sqlglot import exp

from etlx_plan.text import Context, DateHole, NowHole
from etlxc import limits
from etlxc.declare.keys import Mention, fill_own_keys, scalar_text
from etlxc.declare.querydoc import CLAUSES, Field, QueryDoc
from etlxc.declare.scope import Composed, Scope, Source, Stack
from etlxc.declare.sql_values import unknown_name
from etlxc.diagnostics import Place, Problem, Report, Span, codes
from etlxc.diagnostics.suggestions import near_miss
from etlxc.models.targets import Reference
from etlxc.resolve.clauses import expression_bounds, join_clause
from etlxc.resolve.contexts import Contexts
from etlxc.resolve.fragments import insertable, stack
from etlxc.resolve.inactive import check_inactive_fields
from etlxc.resolve.placeholders import (
    Found,
    Style,
    find_placeholders,
    has_bare_date,
    is_in_password,
    resolve_text,
    value_of,
)
from etlxc.sql import holes
from etlxc.sql.parsing import parse_tree
from etlxc.sql.text import Edit, SqlText
from etlxc.sql.tokens import tokens_of

_BLOCK_NAME = re.compile(r"(?!(?i:null|true|false)$)[^\W\d]\w*(\.sql)?")


class UsedQueryDoc(NamedTuple):
    document: QueryDoc
    # Its `source` files, with holes marked.
    uris: tuple[Mention, ...]


class _Site(NamedTuple):
    """Where a text is being expanded."""

    scope: Scope
    document: QueryDoc | None = None
    field: str = ""


class _Stretch(NamedTuple):
    sql: SqlText
    found: Found

    def locate(self) -> Span:
        return self.sql.span(self.found.start, self.found.end)


class Expansion:
    def __init__(self, report: Report) -> None:
        self.querydocs: list[UsedQueryDoc] = []
        self.references: list[Reference] = []
        self._report = report
        self._open: dict[int, str] = {}
        self._insertions = 0

    def expand(self, source: Source, scope: Scope, place: Place) -> SqlText:
        return self._source(source, _Site(scope), place, "")

    def _source(self, source: Source, site: _Site, place: Place, name: str) -> SqlText:
        with self._inserting(source, name or getattr(source, "name", ""), place):
            if isinstance(source, QueryDoc):
                return self._querydoc(source, site.scope)
            if isinstance(source, Stack):
                queries = [self.expand(query, scope, place) for query, scope in source.queries]
                return stack(queries, source.operator)
            if isinstance(source, Composed):
                return self._composed(source, site)
            return self._text(SqlText.of(source, site.field), site)

    def _composed(self, source: Composed, site: _Site) -> SqlText:
        has_own_text = any(isinstance(part, str) for part in source.parts)
        parts = []
        for part in source.parts:
            if isinstance(part, str):
                parts.append(SqlText.of(Mention("", source.place)).wrap(part, ""))
            else:
                sql = self._text(SqlText.of(part), site)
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
        text = SqlText.of(field.blocks[clause], field.id)
        if field.code:
            scope = replace(scope, code=scope.code.with_blocks(field.code))
        if "[[" in text.text:
            scope = replace(scope, blocks=(field.blocks, document.blocks, *scope.blocks))
        text = self._text(text, _Site(scope, document, field.id))
        return text.slice(len(text.text) - len(text.text.lstrip("\n")), len(text.text.rstrip()))

    def _text(self, sql: SqlText, site: _Site) -> SqlText:
        if site.scope.code.is_on:
            sql = site.scope.code.interpolate(sql, self.references)
        placeholders = list(find_placeholders(sql.text))
        if not placeholders:
            return sql
        contexts = Contexts(sql)
        edits: list[Edit] = []
        size = len(sql.text)
        # From the end, because an insertion is trimmed according to what follows it.
        for found in reversed(placeholders):
            if (context := contexts.at(found.start)) is None:
                continue
            place = _Stretch(sql, found)
            new: str | SqlText | None
            if found.kind == "insert":
                new = self._insertion(found.name, site, place, context, _following(place, edits))
            elif found.kind == "field":
                new = self._field(found.name.strip('"'), site, place) if context == "bare" else None
            else:
                new = self._placeholder(place, site, context, contexts)
            if new is not None:
                edits.append(Edit(found.start, found.end, new))
                size += len(new if isinstance(new, str) else new.text)
            if size > limits.SQL_CHARACTERS:
                label = f"the SQL grows to more than {limits.SQL_CHARACTERS // 2**20} MiB"
                raise Problem(codes.OVER_LIMIT, place, label, "store a part of it as a table")
        return sql.edit(edits)

    def _placeholder(
        self, place: _Stretch, site: _Site, context: Context, contexts: Contexts
    ) -> str | SqlText | None:
        found, scope = place.found, site.scope
        if found.kind == "escape":
            return found.name
        if found.kind == "bare_date":
            if not (
                contexts.is_path(found.start) and has_bare_date(contexts.token_text(found.start))
            ):
                return None
        elif found.kind == "short":
            if context == "bare" and (field := self._field(found.name, site, place)):
                return field
            if not self._is_variable(place, contexts):
                return None
        value = value_of(found, scope.placeholders)
        if value is None and found.kind == "key":
            return self._own_key(place, site, context)
        if value is not None and context == "bare":
            _check_bare(value, place)
        return None if value is None else holes.placed(value, context)

    def _is_variable(self, place: _Stretch, contexts: Contexts) -> bool:
        found, text = place.found, place.sql.text
        if contexts.is_connecting(found.start) or contexts.is_path(found.start):
            return not is_in_password(found, text)
        spelling = text[found.start : found.end]
        literal = f"{spelling[0]}!{spelling[1:]}"
        advice = f"write `@ENV.{found.name}` for the variable, or `{literal}` to keep the text"
        self._report.add(codes.SHORT_VARIABLE, place, "this stays as it is", advice)
        return False

    def _own_key(self, place: _Stretch, site: _Site, context: Context) -> str | SqlText | None:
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
            if context == "bare" and _BLOCK_NAME.fullmatch(name):
                raise unknown_name(name, site.scope, place)
            return None
        sql = insertable(self._source(source, site, place, name), following)
        if context in ("bare", "dollar_string"):
            return sql
        if not all(isinstance(hole, DateHole | NowHole) for hole in holes.holes_in(sql.text)):
            label = f"`{name}` holds a run-time value, which would need quoting twice here"
            raise Problem(codes.BAD_PLACEHOLDER, place, label, f"write `$$[[{name}]]$$`")
        return holes.placed(sql.text, context)

    def _field(self, name: str, site: _Site, place: Place) -> SqlText | None:
        """`@field`: its expression, in brackets. Any other `@` is DuckDB's absolute value."""
        if (document := site.document) is None:
            return None
        field = _field_named(document, name, place)
        if field is None:
            return None
        with self._inserting(field, f"@{name}", place):
            sql = self._fragment(document, field, "select", site.scope)
        sql = sql.slice(*expression_bounds(sql))
        return _without_alias(sql, name, place).wrap("(", ")")


def _following(place: _Stretch, later: list[Edit]) -> str:
    """The start of the text after a placeholder, as it will be."""
    text, end = place.sql.text, place.found.end
    if later and not text[end : later[-1].start].strip():
        new = later[-1].new
        return (new if isinstance(new, str) else new.text)[:200]
    return text[end : end + 200]


def _check_bare(value: str, place: Place) -> None:
    for hole in holes.holes_in(value):
        is_path = hole.__struct_config__.tag in ("file", "tmp", "scratch")
        if is_path or (isinstance(hole, DateHole) and not hole.format.replace("_", "").isalpha()):
            label = "outside quotes, a value must be a number or a name"
            raise Problem(codes.BAD_PLACEHOLDER, place, label, "put it in single quotes")


def _field_named(document: QueryDoc, name: str, place: Place) -> Field | None:
    wanted = name.lower()
    for field in document.fields:
        if wanted in (field.title.lower(), field.name.lower()) and "select" in field.blocks:
            return field
    if any(field.title.lower() == wanted for field in document.inactive_fields):
        label = f"the field `{name}` is inactive"
        raise Problem(codes.BAD_QUERYDOC, place, label, "switch it on, or write its expression")
    if meant := near_miss(name, [field.title for field in document.fields]):
        advice = f"did you mean `@{meant}`? For an absolute value, write `abs({name})`"
        raise Problem(codes.BAD_QUERYDOC, place, f"there is no field `{name}`", advice)
    return None


def _without_alias(sql: SqlText, name: str, place: Place) -> SqlText:
    query = f"SELECT {sql.text}"
    tokens = tokens_of(query)
    tree = parse_tree(query, tokens)
    if not isinstance(tree, exp.Select) or len(tree.expressions) != 1 or tree.is_star:
        label = f"the `select` block of `{name}` is not one expression"
        raise Problem(codes.BAD_QUERYDOC, place, label, "write the expression that you mean")
    body = tokens[1:]
    if isinstance(tree.expressions[0], exp.Alias):
        has_as = body[-2].text.upper() == "AS"
        body = body[2:] if body[1].text == ":" else body[: -2 if has_as else -1]
    shift = len("SELECT ")
    return sql.slice(body[0].start - shift, body[-1].end + 1 - shift)
