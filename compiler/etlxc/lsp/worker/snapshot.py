"""What the other modules may know of a compile. Only this one reads a `Compilation`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from etlx_plan.datasets import FILE_STORE, Column, Dataset
from etlx_plan.plan import Node
from etlxc.compiler import Compilation
from etlxc.diagnostics import Diagnostic, SourceFile
from etlxc.ir.document import Block
from etlxc.ir.effects import AnalysedJob, Effects
from etlxc.ir.mentions import KeyPlace, Mention
from etlxc.ir.scope import Library
from etlxc.ir.sources import OutsideSource
from etlxc.load.settings import sqlx_dialect
from etlxc.lsp.worker.parts import Part, parts_of
from etlxc.lsp.worker.words import authors_texts
from etlxc.sql.names import dataset_keys, fold_case, matcher


class Snapshot:
    def __init__(self, compilation: Compilation) -> None:
        # By dataset and column: the types that `check` found, while the text is the same.
        self.checked_types: Mapping[str, Mapping[str, str]] = {}
        self._compilation = compilation
        self.diagnostics: tuple[Diagnostic, ...] = compilation.diagnostics
        self.errors = [each for each in self.diagnostics if each.severity == "error"]
        self.files = {file.path: file for file in compilation.project.files}
        self.dialect = sqlx_dialect(compilation.project)
        self._find = matcher(compilation.plan.datasets, dataset_keys)

    @property
    def library(self) -> Library:
        return self._compilation.analysis.pipeline.scope.library

    @property
    def nodes(self) -> Sequence[Node]:
        return self._compilation.plan.nodes

    @cached_property
    def sources(self) -> list[OutsideSource]:
        return self._compilation.analysis.pipeline.declared(OutsideSource)

    @cached_property
    def datasets(self) -> dict[str, Dataset]:
        return {dataset.id: dataset for dataset in self._compilation.plan.datasets}

    @cached_property
    def jobs(self) -> list[AnalysedJob]:
        """In the order of a run."""
        return [self._compilation.analysis.jobs[at] for at in self._compilation.links.order]

    def parts(self, file: SourceFile) -> list[Part]:
        return parts_of(file.path, file.text, self.dialect)

    def files_with(self, *words: str) -> Iterator[SourceFile]:
        for file in self.files.values():
            text = file.text.lower()
            if any(word.lower() in text for word in words):
                yield file

    def dataset(self, dataset: str) -> Dataset | None:
        return self.datasets.get(dataset)

    def table_names(self) -> list[str]:
        stored = (each.name for each in self.datasets.values() if each.kind != "file")
        return sorted({*stored, *(source.table or source.title for source in self.sources)})

    def node_names(self) -> list[str]:
        return sorted({each.job.item or each.job.id for each in self.jobs})

    def columns_of(self, name: str) -> tuple[str, list[str]]:
        """A table's id and columns. A source that no sound item reads may have no id."""
        for dataset in self.tables_named(name):
            if dataset.columns:
                return dataset.id, [column.name for column in dataset.columns]
        key = fold_case(name.rpartition(".")[2])
        for source in self.sources:
            if key in map(fold_case, (source.table, source.title)) or name == source.file:
                return "", [column.name for column in source.columns]
        return "", []

    def column(self, dataset: str, key: str) -> Column | None:
        columns = table.columns if (table := self.dataset(dataset)) else ()
        return next((column for column in columns if fold_case(column.name) == key), None)

    def tables_named(self, name: str) -> list[Dataset]:
        """The first part of a name may be a store's alias, which only a step knows."""
        while not (found := self._find(name)) and "." in name:
            name = name.partition(".")[2]
        return found

    def jobs_named(self, name: str) -> list[AnalysedJob]:
        name = name.strip().lower()
        by_id = [each for each in self.jobs if each.job.id.lower() == name]
        return by_id or [each for each in self.jobs if each.job.item.lower() == name]

    def writers(self, dataset: str) -> list[AnalysedJob]:
        return [job for job in self.jobs if dataset in job.writes]

    def describer(self, dataset: str) -> list[OutsideSource]:
        return [source for source in self.sources if dataset in self._described_by(source)]

    def own_jobs(self, part: Part) -> list[AnalysedJob]:
        """Those that the part declares."""
        declared = self._declared.get(part.file.path, [])
        return [each for each in declared if part.is_whole_file or each.job.id == part.heading.id]

    def jobs_using(self, part: Part) -> list[AnalysedJob]:
        """Its own jobs; or, for a field or a shared block, those whose SQL it is a part of."""
        path = part.file.path
        if ((own := self.own_jobs(part)) and part.section) or not (part.blocks or part.querydoc):
            return own
        owners = {part.heading.id, *(item.id for item in part.heading.items if part.querydoc)}

        def is_user(job: AnalysedJob) -> bool:
            return any(b.file.path == path and b.owner in owners for b in _blocks_of(job))

        nearby = [*filter(is_user, self._declared.get(path, ()))]
        return own if part.is_whole_file and own else nearby or [*filter(is_user, self.jobs)]

    def own_tables(self, part: Part) -> list[str]:
        """The datasets that the part builds or describes."""
        built = (dataset for job in self.own_jobs(part) for dataset in tables_of(job))
        described = (
            dataset
            for source in self.sources
            if source.place.locate().file.path == part.file.path
            and (part.is_whole_file or source.item == part.heading.id)
            for dataset in self._described_by(source)
        )
        return list(dict.fromkeys([*built, *described]))

    def _described_by(self, source: OutsideSource) -> list[str]:
        if relation := self._compilation.analysis.source_tables.get(source):
            return [relation.id]
        name = source.file or ".".join(filter(None, (source.schema, source.table)))
        return [dataset.id for dataset in self._find(name)]

    @cached_property
    def _declared(self) -> dict[str, list[AnalysedJob]]:
        by_file = defaultdict(list)
        for each in self.jobs:
            by_file[each.job.place.file.path].append(each)
        return by_file


def tables_of(job: AnalysedJob) -> list[str]:
    return [key for key, writes in job.writes.items() if writes[0].relation.store != FILE_STORE]


def statements_of(job: AnalysedJob) -> list[Effects]:
    """With those of `--clean`, `--drop` and `--rows`."""
    return [*job.statements(), *(each for script in job.maintenance.values() for each in script)]


def _blocks_of(job: AnalysedJob) -> Iterator[Block]:
    for effects in statements_of(job):
        for piece in (p for sql in authors_texts(effects.statement.sql) for p in sql.pieces):
            if isinstance(piece.source, Block):
                yield piece.source
            elif isinstance(piece.source, Mention) and isinstance(piece.source.place, KeyPlace):
                yield piece.source.place.block
