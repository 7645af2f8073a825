"""What the name at a position means, where that is defined, and where it is used."""

import re
from collections.abc import Iterator

from etlx_plan.graph import reachable
from etlxc.diagnostics import SourceFile, Span
from etlxc.ir.effects import MAKES, AnalysedJob
from etlxc.lsp.messages import Range
from etlxc.lsp.worker.document_names import DocumentNames, title_of
from etlxc.lsp.worker.parts import Part, part_at
from etlxc.lsp.worker.snapshot import Snapshot, tables_of
from etlxc.lsp.worker.sql_names import SqlNames
from etlxc.lsp.worker.symbols import Column, Node, Occurrence, Symbol, Table, Written
from etlxc.lsp.worker.tracing import Item
from etlxc.lsp.worker.words import holds, text_of
from etlxc.sql.names import fold_case

_WORD = re.compile(r"\w+")


class Navigator:
    """It serves one request."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._traced: dict[AnalysedJob, SqlNames] = {}

    def sql_names(self, job: AnalysedJob) -> SqlNames:
        if job not in self._traced:
            self._traced[job] = SqlNames(job, self.snapshot)
        return self._traced[job]

    def at(self, path: str, offset: int) -> list[Occurrence]:
        """All that the name there means. If it is both a use and a definition, the use is first."""
        file = self.snapshot.files.get(path)
        part = file and part_at(self.snapshot.parts(file), offset)
        if not (file and part):
            return []
        found = [
            each
            for each in self._in_part(part, _word_at(file, offset))
            if each.span.file.path == path and holds(each.span, offset)
        ]
        # Between two names, the cursor is on the second.
        found = [each for each in found if offset < each.span.end] or found
        return sorted(found, key=lambda each: each.is_definition)

    def _in_part(self, part: Part, word: str) -> Iterator[Occurrence]:
        yield from self.outside_sql(part, word)
        for job in self.snapshot.jobs_using(part):
            yield from self.sql_names(job).occurrences(word)

    def outside_sql(self, part: Part, word: str) -> Iterator[Occurrence]:
        for each in DocumentNames(part, self.snapshot).occurrences(word):
            if part.is_field and each.symbol == self._field_of(part):
                yield from (each._replace(symbol=column) for column in self._columns_of(part))
            yield each

    def _field_of(self, part: Part) -> Symbol:
        return Written(Range.of(title_of(part.heading.span, part.heading.title)))

    def _columns_of(self, field: Part) -> Iterator[Column]:
        """The stored columns that a QueryDoc's field gives."""
        select = field.heading.blocks.get("select")
        name = fold_case(field.value("name") or field.heading.title)
        for job in self.snapshot.jobs_using(field) if select else ():
            for column, definers in self.sql_names(job).definers.items():
                for item in definers if column.key == name else ():
                    if isinstance(item, Item) and item.identifier:
                        sql = item.sql.effects.statement.sql
                        start = item.identifier.meta.get("start", 0)
                        if holds(field.extent, sql.span(start, start).start):
                            yield column

    def definitions_at(self, path: str, offset: int) -> list[Range]:
        """A name in USING or in a shared block may have several."""
        here = self.at(path, offset)
        meant = [each.symbol for each in here if not each.is_definition]
        originals = [each for each in meant if not self._copies(each, meant)]
        symbols = originals or [each.symbol for each in here[:1]]
        return list({place: None for each in symbols for place in self.definitions(each)})

    def _copies(self, symbol: Symbol, others: list[Symbol]) -> bool:
        column = (
            self.snapshot.column(symbol.dataset, symbol.key) if isinstance(symbol, Column) else None
        )
        inputs = column.inputs if column else ()
        return any(Column(each.dataset, fold_case(each.column)) in others for each in inputs)

    def definitions(self, symbol: Symbol) -> list[Range]:
        match symbol:
            case Written(at):
                return [at]
            case Node(name):
                return [_heading_of(job) for job in self.snapshot.jobs_named(name)]
            case Table(dataset):
                sources = self.snapshot.describers(dataset)
                places = (title_of(each.place.locate(), each.title) for each in sources)
                builders = [*map(_heading_of, self.builders(symbol))]
                return (
                    builders
                    or [*map(Range.of, places)]
                    or [*map(_heading_of, self.snapshot.writers(dataset))]
                )
        column = self.first_named(symbol)
        found = [Range.of(each.span) for each in self._defining(column) if each.symbol == column]
        return list(dict.fromkeys(found)) or self.definitions(Table(column.dataset))

    def builders(self, symbol: Symbol) -> list[AnalysedJob]:
        """The jobs that create it, unless it is in a file."""
        if isinstance(symbol, Table | Column):
            jobs = (
                j for j in self.snapshot.writers(symbol.dataset) if symbol.dataset in tables_of(j)
            )
            return [j for j in jobs if any(w.change in MAKES for w in j.writes[symbol.dataset])]
        return self.snapshot.jobs_named(symbol.id) if isinstance(symbol, Node) else []

    def _defining(self, column: Column) -> Iterator[Occurrence]:
        for job in self.snapshot.writers(column.dataset):
            yield from (
                e for e in self.sql_names(job).occurrences(column.key.lower()) if e.is_definition
            )
        for source in self.snapshot.describers(column.dataset):
            span = source.place.locate()
            if part := part_at(self.snapshot.parts(span.file), span.start):
                yield from self.outside_sql(part, column.key.lower())

    def first_named(self, column: Column) -> Column:
        """Follow a column up through stars, to the table that gives it its name."""
        seen = set()
        while column not in seen:
            seen.add(column)
            column = next(self._passed_on_from(column), column)
        return column

    def _passed_on_from(self, column: Column) -> Iterator[Column]:
        jobs = self.snapshot.writers(column.dataset)
        definers = [each for job in jobs for each in self.sql_names(job).definers.get(column, ())]
        for each in definers:
            if isinstance(each, Item):
                return
            yield Column(*each)

    def references(self, occurrence: Occurrence) -> list[Occurrence]:
        symbols, words = self.same_as(occurrence)
        found = self.everywhere(symbols, words, with_sql=True)
        return list({Range.of(each.span): each for each in sorted(found, key=_order)}.values())

    def same_as(self, occurrence: Occurrence) -> tuple[set[Symbol], set[str]]:
        """The symbols that are one thing to an author, and the names that they go by."""
        symbol = occurrence.symbol
        words = {text_of(occurrence.span).lower()}
        if isinstance(symbol, Column):
            return {*self._downstream(self.first_named(symbol))}, words
        if isinstance(symbol, Written):
            return {symbol}, words
        symbols: set[Symbol] = {symbol}
        for each in self.builders(symbol):
            if len(each.writes) == 1:
                symbols |= {Node(each.job.id), *map(Table, each.writes)}
                words |= {
                    each.job.item.lower(),
                    *(w[0].relation.name.lower() for w in each.writes.values()),
                }
        return symbols, words - {""}

    def _downstream(self, column: Column) -> set[Column]:
        """With the columns of the same name that have its value unchanged."""
        readers: dict[str, list[str]] = {}
        for dataset in self.snapshot.plan.datasets:
            for each in dataset.columns:
                for source in each.inputs if fold_case(each.name) == column.key else ():
                    if source.kind == "identity" and fold_case(source.column) == column.key:
                        readers.setdefault(source.dataset, []).append(dataset.id)
        found = {column.dataset, *reachable(readers, [column.dataset])}
        return {Column(dataset, column.key) for dataset in found}

    def everywhere(
        self, symbols: set[Symbol], words: set[str], *, with_sql: bool
    ) -> Iterator[Occurrence]:
        datasets = {each.dataset for each in symbols if isinstance(each, Table | Column)}
        files = {each.at.file for each in symbols if isinstance(each, Written)}
        found: list[Occurrence] = []
        jobs = self.snapshot.jobs_touching(datasets)
        is_column = any(isinstance(each, Column) for each in symbols)
        near = self._files_near(jobs, datasets) if is_column else self.snapshot.files
        for file in (each for each in self.snapshot.files_with(*words) if each.path in near):
            for part in self.snapshot.parts(file):
                text = text_of(part.extent).lower()
                for word in (word for word in words if word in text):
                    found += self.outside_sql(part, word)
                    jobs += (
                        self.snapshot.jobs_using(part) if with_sql and file.path in files else ()
                    )
        for job in dict.fromkeys(jobs) if with_sql else ():
            for word in words:
                found += self.sql_names(job).occurrences(word)
        return (each for each in found if each.symbol in symbols)

    def _files_near(self, jobs: list[AnalysedJob], datasets: set[str]) -> set[str]:
        """Any file may have an `id`. These name the tables, or the jobs that use them."""
        documents = [
            used.document
            for job in jobs
            for e in job.statements()
            for used in e.statement.querydocs
        ]
        names = {table.name for table in map(self.snapshot.dataset, datasets) if table}
        names |= {*(job.job.item or job.job.id for job in jobs), *(each.name for each in documents)}
        own = [*(job.job.place.file for job in jobs), *(each.place.file for each in documents)]
        sources = (s.place.locate().file for d in datasets for s in self.snapshot.describers(d))
        return {file.path for file in (*own, *sources, *self.snapshot.files_with(*names))}


def _order(occurrence: Occurrence) -> tuple[Range, bool]:
    """Of the meanings of one name, a use comes last."""
    return Range.of(occurrence.span), not occurrence.is_definition


def _heading_of(analysed: AnalysedJob) -> Range:
    job = analysed.job
    return Range.of(title_of(job.place, job.item or job.section))


def _word_at(file: SourceFile, offset: int) -> str:
    """Empty if it is in quotes, and so may be only a part of a name."""
    first, last = file.line_bounds(file.line_at(offset))
    for match in _WORD.finditer(file.text, first, last):
        if holds(Span(file, *match.span()), offset):
            return "" if {'"', "`"} & {*file.text[first:last]} else match[0].lower()
    return ""
