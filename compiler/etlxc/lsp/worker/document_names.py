"""The names outside SQL: in headings, in metadata, and in `[[name]]` and `@field`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from sqlglot.errors import TokenError

from etlxc.diagnostics import Problem, Span
from etlxc.ir.document import Block
from etlxc.ir.effects import AnalysedJob
from etlxc.ir.querydoc import Field, QueryDoc
from etlxc.lsp.messages import Range
from etlxc.lsp.worker.metadata import Meaning, Scalar, meaning_of, referent
from etlxc.lsp.worker.parts import Part
from etlxc.lsp.worker.snapshot import Snapshot, tables_of
from etlxc.lsp.worker.symbols import Column, Node, Occurrence, Symbol, Table, Written, defined_at
from etlxc.lsp.worker.words import extent_of, whole, words_in
from etlxc.passes.declare.sites import Site
from etlxc.passes.lineage.checks import reads_named
from etlxc.passes.resolve.fields import field_named
from etlxc.sql.names import fold_case
from etlxc.sql.placeholders import find_placeholders
from etlxc.sql.tokens import tokens_of


def title_of(heading: Span, title: str) -> Span:
    return next(iter(words_in(heading, title)), heading)


def name_of_block(block: Block) -> Span:
    """It is on the fence, or in a comment on the first line."""
    file = block.file
    above = file.text.rfind("\n", 0, max(block.start - 1, 0)) + 1
    found = words_in(Span(file, above, block.start), block.name)
    return found[-1] if found else Span(file, block.start, block.start)


def symbol_of(source: object) -> Written | None:
    """For what a block's name can mean."""
    if isinstance(source, Block):
        return Written(Range.of(name_of_block(source)))
    if isinstance(source, QueryDoc):
        return Written(Range.of(title_of(source.place, source.name)))
    if isinstance(source, Field):
        return Written(Range.of(title_of(source.place, source.title)))
    return None


class DocumentNames:
    def __init__(self, part: Part, snapshot: Snapshot) -> None:
        self._part, self._snapshot = part, snapshot

    def occurrences(self, word: str = "") -> Iterator[Occurrence]:
        """Given a word in lower case, other names may be left out."""
        part = self._part
        if word in part.heading.title.lower():
            yield from self._title()
        yield from (defined_at(name_of_block(block)) for block in part.heading.blocks.values())
        for block in part.blocks:
            yield from self._placeholders(extent_of(block))
        for scalar in part.scalars:
            if word in scalar.text.lower() or self._is_test:
                yield from self._in_metadata(scalar)
        if part.site is Site.SQLX and self._is_test:
            yield from self._in_sqlx_test()

    @cached_property
    def _is_test(self) -> bool:
        part = self._part
        return part.site is Site.TEST or (part.site is Site.SQLX and part.value("type") == "test")

    @cached_property
    def _jobs(self) -> list[AnalysedJob]:
        """Those whose reads give a table's name its meaning. For a test, the tested ones."""
        part = self._part
        if not self._is_test:
            return self._snapshot.jobs_using(part)
        named = [s for s in part.scalars if s.path in (("dataset",), ("dataset", "name"))]
        model = part.value("model") or (part.section.value("model") if part.section else "")
        return self._jobs_named(named[-1].text if named else model)

    @cached_property
    def own_tables(self) -> list[str]:
        if not self._is_test:
            return self._snapshot.own_tables(self._part)
        built = [dataset for job in self._jobs for dataset in tables_of(job)]
        output = self._part.value("output")
        return self._snapshot.tables_named(output) if output else built

    def tables_under(self, meaning: Meaning) -> list[str]:
        """Whose columns a key names."""
        is_given = self._is_test and meaning.key and meaning.key.refers.startswith("table")
        return self.tables_named(meaning.below[0]) if is_given else self.own_tables

    def _title(self) -> Iterator[Occurrence]:
        part = self._part
        span = title_of(part.heading.span, part.heading.title)
        if part.site & (Site.QUERYDOC | Site.FIELD):
            yield defined_at(span)
        elif not (part.is_whole_file or self._is_test):
            yield from self._own_name(span)

    def _own_name(self, span: Span) -> Iterator[Occurrence]:
        yield from (Occurrence(span, Table(dataset), True) for dataset in self.own_tables[:1])
        for each in self._snapshot.own_jobs(self._part):
            yield Occurrence(span, Node(each.job.id), True)

    def _placeholders(self, span: Span) -> Iterator[Occurrence]:
        for found in find_placeholders(span.file.text[span.start : span.end]):
            place = Span(span.file, span.start + found.start, span.start + found.end)
            name, source = found.name.strip('"'), None
            with suppress(Problem):
                if found.kind == "insert":
                    source = self.block_named(name)
                elif found.kind in ("field", "short") and (document := self._part.querydoc):
                    source = field_named(document, name, place)
            yield from _uses(words_in(place, name), symbol_of(source))

    def block_named(self, name: str) -> object:
        part = self._part
        for each in filter(None, (part, part.section)):
            if name in each.heading.blocks:
                return each.heading.blocks[name]
        with suppress(Problem):
            if found := self._snapshot.library.find(name, part.file.path, part.extent):
                return found
        # A QueryDoc's `[[name]]` may be a block of the item that uses it; or the name is a file's.
        for script in (script for job in self._jobs for script in job.job.scripts()):
            for source in script.sources:
                if (
                    isinstance(source, Block)
                    and source.file.path.endswith(name)
                    and not source.name
                ):
                    return source
            if block := next((each[name] for each in script.scope.blocks if name in each), None):
                return block
        return None

    def _in_metadata(self, scalar: Scalar) -> Iterator[Occurrence]:
        meaning = meaning_of(scalar.path, self._part.site)
        span, text = scalar.span, scalar.text.strip()
        last = text.rpartition(".")[2].strip('"')
        match referent(meaning, is_key=scalar.is_key):
            case "sql":
                yield from self._sql_value(scalar, meaning)
            case "column":
                tables = self.tables_under(meaning)
                is_definition = bool(self._part.site & Site.SOURCE) and scalar.path[0] == "columns"
                # A key may also be a list in one string, or an expression.
                for name in {text, *re.findall(r"\w+", text)}:
                    for each in self._columns(tables, name, words_in(span, name)):
                        yield each._replace(is_definition=is_definition)
            case "table":
                for dataset in self.tables_named(text):
                    yield from _uses(words_in(span, last)[-1:], Table(dataset))
            case "table.column":
                yield from self._qualified_column(span, text)
            case "node" if self._is_test or scalar.path[0] != "dataset":
                yield from self._node(words_in(span, last)[-1:], text)
            case "self" if self._part.is_field:
                title = title_of(self._part.heading.span, self._part.heading.title)
                yield from _uses(words_in(span, text), Written(Range.of(title)))
            case "self" if len(scalar.path) == 1 and not self._is_test:
                for place in words_in(span, last)[-1:]:
                    yield from self._own_name(place)

    def _sql_value(self, scalar: Scalar, meaning: Meaning) -> Iterator[Occurrence]:
        text, rows = scalar.text.strip(), scalar.span
        generator = re.match(r"get_dyn_queries\[([^\]]+)\]", text)
        name = generator[1] if generator else text
        if source := None if "\n" in name else self.block_named(name):
            yield from _uses(words_in(scalar.span, name), symbol_of(source))
            rows = extent_of(source) if isinstance(source, Block) else rows
            text = source.text if isinstance(source, Block) else ""
        else:
            yield from self._placeholders(scalar.span)
        if self._is_test:
            yield from self._rows(rows, text, self.tables_under(meaning))

    def _in_sqlx_test(self) -> Iterator[Occurrence]:
        file = self._part.file
        for block in self._part.blocks:
            yield from self._rows(extent_of(block), block.text, self.own_tables)
        for name, block in self._part.inputs.items():
            opening = Span(file, file.text.rfind("input", 0, block.start), block.start)
            for dataset in (tables := self.tables_named(name)):
                yield from _uses(words_in(opening, name.rpartition(".")[2])[-1:], Table(dataset))
            yield from self._rows(extent_of(block), block.text, tables)

    def _rows(self, span: Span, sql: str, tables: list[str]) -> Iterator[Occurrence]:
        """A test's SQL reads no table, so a column's name can mean nothing else in it."""
        try:
            tokens = tokens_of(sql.replace("`", '"'))
        except TokenError:
            return
        names = [
            token
            for token, following in zip(tokens, [*tokens[1:], None], strict=True)
            if sql[token.start] != "'" and not (following and following.text == "(")
        ]
        for name in {token.text for token in names}:
            # The n-th such word of the SQL is the n-th of the text that it was read from.
            read = words_in(whole(sql), name)
            starts = {token.end + 1 - (sql[token.end] in '"`') for token in names}
            spans = [w for w, r in zip(words_in(span, name), read, strict=False) if r.end in starts]
            yield from self._columns(tables, name, spans)

    def _qualified_column(self, span: Span, text: str) -> Iterator[Occurrence]:
        table, _, column = text.replace('"', "").rpartition(".")
        tables = self.tables_named(table) if table else []
        for dataset in tables:
            yield from _uses(words_in(span, table.rpartition(".")[2])[:1], Table(dataset))
        # A bare name, or one with a query's alias before it, goes by the column alone.
        tables = tables or list({dataset: None for job in self._jobs for dataset in job.reads})
        yield from self._columns(tables, column, words_in(span, column)[-1:])

    def _columns(self, tables: list[str], name: str, spans: list[Span]) -> Iterator[Occurrence]:
        for dataset in tables:
            if self._snapshot.column(dataset, key := fold_case(name)):
                yield from _uses(spans, Column(dataset, key))

    def _node(self, spans: list[Span], name: str) -> Iterator[Occurrence]:
        if jobs := self._snapshot.jobs_named(name):
            yield from (use for each in jobs for use in _uses(spans, Node(each.job.id)))
        elif self._is_test and (document := symbol_of(self._document_named(name))):
            yield from _uses(spans, document)
        else:
            for dataset in self._snapshot.tables_named(name):
                yield from _uses(spans, Table(dataset))

    def _document_named(self, name: str) -> object:
        with suppress(Problem):
            return self._snapshot.library.find(name, self._part.file.path, self._part.extent)
        return None

    def _jobs_named(self, name: str) -> list[AnalysedJob]:
        snapshot = self._snapshot
        if jobs := snapshot.jobs_named(name):
            return jobs
        if isinstance(document := self._document_named(name), QueryDoc):
            parts = snapshot.parts(document.place.file)
            return next(snapshot.jobs_using(p) for p in parts if p.heading.id == document.name)
        return [job for each in snapshot.tables_named(name) for job in snapshot.writers(each)]

    def tables_named(self, name: str) -> list[str]:
        reads = [(r.relation, r.spelling) for job in self._jobs for r in job.reads.values()]
        found = [relation.id for relation in reads_named(name, reads)]
        return list(dict.fromkeys(found)) or self._snapshot.tables_named(name)


def _uses(spans: list[Span], symbol: Symbol | None) -> Iterator[Occurrence]:
    return (Occurrence(span, symbol) for span in spans if symbol)
