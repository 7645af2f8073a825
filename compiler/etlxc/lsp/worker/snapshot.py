"""What the other modules may know of a compile. Only this one reads a `Compilation`.

After an edit most jobs exist only as footprints, and to take one compiles it. So jobs are found by
their footprints, and a dataset is decoded only when it is asked for.
"""

import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property

import msgspec

from etlx_plan.datasets import FILE_STORE, Column, Dataset
from etlx_plan.layout import node_piece
from etlx_plan.plan import Plan
from etlxc.compiler import Compilation
from etlxc.diagnostics import Diagnostic, SourceFile
from etlxc.ir.effects import AnalysedJob, Effects
from etlxc.ir.footprints import Footprint
from etlxc.ir.pieces import Json, decoded
from etlxc.ir.scope import Library
from etlxc.ir.sources import OutsideSource
from etlxc.load.settings import sqlx_dialect
from etlxc.lsp.worker.parts import Part, parts_of
from etlxc.sql.names import Name, fold_case, keys_of, matching


class _Head(msgspec.Struct):
    """The names of a node or a dataset."""

    id: str
    name: str = ""
    schema: str = ""


_decode_head = msgspec.json.Decoder(_Head).decode


class Snapshot:
    def __init__(self, compilation: Compilation) -> None:
        self.diagnostics: tuple[Diagnostic, ...] = compilation.diagnostics
        self.errors = [each for each in self.diagnostics if each.severity == "error"]
        self.files = {file.path: file for file in compilation.project.files}
        self.dialect = sqlx_dialect(compilation.project)
        # A template may read the documents themselves.
        self.has_conf = compilation.analysis.pipeline.conf is not None
        self.footprints = compilation.analysis.footprints
        # By dataset and column: the types that `check` found, while the text is the same.
        self.checked_types: Mapping[str, Mapping[str, str]] = {}
        self._compilation = compilation
        self._decoded: dict[str, Dataset] = {}
        # Two threads ask for jobs, and a compile's JavaScript can serve only one at a time.
        self._compiling = threading.Lock()

    @property
    def plan(self) -> Plan:
        """This is slow in a large project."""
        return self._compilation.plan

    @property
    def library(self) -> Library:
        return self._compilation.analysis.pipeline.scope.library

    def parts(self, file: SourceFile) -> list[Part]:
        return parts_of(file.path, file.text, self.dialect)

    def files_with(self, *words: str) -> Iterator[SourceFile]:
        for file in self.files.values():
            text = file.text.lower()
            if any(word.lower() in text for word in words):
                yield file

    # Datasets

    @cached_property
    def _sources(self) -> list[OutsideSource]:
        return self._compilation.analysis.pipeline.declared(OutsideSource)

    @cached_property
    def _heads(self) -> dict[str, tuple[_Head | Dataset, Dataset | Json]]:
        pieces = self._compilation.pieces.datasets
        heads = (_decode_head(each) if isinstance(each, Json) else each for each in pieces)
        return {head.id: (head, piece) for head, piece in zip(heads, pieces, strict=True)}

    def _find(self, name: str) -> list[str]:
        last = fold_case(name).replace('"', "").strip().rpartition(".")[2]
        heads = (head for head, _ in self._heads.values() if last in fold_case(head.name))
        found = matching(name, heads, lambda h: keys_of(Name("", h.schema, h.name), h.id))
        return [head.id for head in found]

    def dataset(self, dataset: str) -> Dataset | None:
        if dataset not in self._decoded and dataset in self._heads:
            self._decoded[dataset] = decoded(self._heads[dataset][1], Dataset)
        return self._decoded.get(dataset)

    def column(self, dataset: str, key: str) -> Column | None:
        columns = table.columns if (table := self.dataset(dataset)) else ()
        return next((column for column in columns if fold_case(column.name) == key), None)

    def tables_named(self, name: str) -> list[str]:
        """The first part of a name may be a store's alias, which only a step knows."""
        while not (found := self._find(name)) and "." in name:
            name = name.partition(".")[2]
        return found

    def table_names(self) -> list[str]:
        """Those that are built or described. Any other may be a name that is half typed."""
        written = (
            writes[0].relation for each in self.footprints for writes in each.writes.values()
        )
        stored = (each.name for each in written if each.store != FILE_STORE)
        return sorted({*stored, *(source.table or source.title for source in self._sources)})

    def columns_of(self, name: str) -> tuple[str, list[str]]:
        """A table's id and columns. A source that no sound item reads may have no id."""
        for dataset in map(self.dataset, self.tables_named(name)):
            if dataset and dataset.columns:
                return dataset.id, [column.name for column in dataset.columns]
        key = fold_case(name.rpartition(".")[2])
        for source in self._sources:
            if key in map(fold_case, (source.table, source.title)) or name == source.file:
                return "", [column.name for column in source.columns]
        return "", []

    def describers(self, dataset: str) -> list[OutsideSource]:
        return [source for source in self._sources if dataset in self._described_by(source)]

    def own_tables(self, part: Part) -> list[str]:
        """The datasets that the part builds or describes."""
        built = (dataset for job in self.own_jobs(part) for dataset in tables_of(job))
        described = (
            dataset
            for source in self._sources
            if (part.is_whole_file or source.item == part.heading.id)
            and source.place.locate().file.path == part.file.path
            for dataset in self._described_by(source)
        )
        return list(dict.fromkeys([*built, *described]))

    def _described_by(self, source: OutsideSource) -> list[str]:
        if relation := self._compilation.analysis.source_tables.get(source):
            return [relation.id]
        return self._find(source.file or ".".join(filter(None, (source.schema, source.table))))

    # Jobs

    def jobs_where(self, is_wanted: Callable[[Footprint], object]) -> list[AnalysedJob]:
        """In the order of a run."""
        order, jobs = self._compilation.links.order, self._compilation.analysis.jobs
        with self._compiling:
            return [jobs[at] for at in order if is_wanted(self.footprints[at])]

    def stamps(self) -> dict[str, bytes]:
        """By node id. Jobs with the same stamp have the same SQL, unless it is empty."""
        jobs = self._compilation.analysis.jobs.members
        return {own.job.id: job.stamp for own, job in zip(self.footprints, jobs, strict=True)}

    def jobs_named(self, name: str) -> list[AnalysedJob]:
        name = name.strip().lower()
        by_id = self.jobs_where(lambda each: each.job.id.lower() == name)
        return by_id or self.jobs_where(lambda each: each.job.item.lower() == name)

    def writers(self, dataset: str) -> list[AnalysedJob]:
        return self.jobs_where(lambda each: dataset in each.writes)

    def jobs_touching(self, datasets: Collection[str]) -> list[AnalysedJob]:
        return self.jobs_where(lambda job: any(d in job.reads or d in job.writes for d in datasets))

    def jobs_mentioning(self, word: str) -> list[AnalysedJob]:
        """Those whose node has the word anywhere, in any case."""
        nodes = self._compilation.pieces.nodes
        pieces = (each if isinstance(each, Json) else node_piece(each) for each in nodes)
        word = word.lower()
        ids = {_decode_head(each).id for each in pieces if word in str(each, "utf-8").lower()}
        return self.jobs_where(lambda each: each.job.id in ids)

    def own_jobs(self, part: Part) -> list[AnalysedJob]:
        """Those that the part declares."""
        path, name = part.file.path, part.heading.id
        return self.jobs_where(lambda each: each.job.file == path and name in ("", each.job.id))

    def jobs_using(self, part: Part) -> list[AnalysedJob]:
        """Its own jobs; or, for a field or a shared block, those whose SQL it is a part of."""
        found: list[AnalysedJob] = []
        parts = [part.section if part.section and part.is_field else part]
        for each in parts:  # it grows
            found += (own := self.own_jobs(each))
            if not (own and (each.section or each.is_whole_file)):
                parts += (user for user in self._users_of(each) if user not in parts)
        return list(dict.fromkeys(found))

    def _users_of(self, part: Part) -> list[Part]:
        """The items and QueryDocs that name it. Those in its own file are enough."""
        if not (names := part.shared_names):
            return []
        is_local = not (part.is_whole_file or part.is_querydoc)
        for files in ([part.file], () if is_local else self.files.values()):
            users = [
                other.section if other.section and other.is_field else other
                for file in files
                if any(name in file.text for name in names)
                for other in self.parts(file)
                if any(other.mentions(name) for name in names)
                and (not is_local or other.section is part)
            ]
            if users := [each for each in users if each.extent[1:] != part.extent[1:]]:
                return list(dict.fromkeys(users))
        return []


def tables_of(job: AnalysedJob) -> list[str]:
    return [key for key, writes in job.writes.items() if writes[0].relation.store != FILE_STORE]


def statements_of(job: AnalysedJob) -> list[Effects]:
    """With those of `--clean`, `--drop` and `--rows`."""
    return [*job.statements(), *(each for script in job.maintenance.values() for each in script)]
