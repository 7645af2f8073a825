"""Find the nodes, datasets and columns that each heading of a project declares."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from etlxc.compiler import Compilation
from etlxc.diagnostics import Span
from etlxc.diagnostics.redaction import redact
from etlxc.ir.deferred import Deferred
from etlxc.ir.document import Document
from etlxc.ir.effects import AnalysedJob
from etlxc.ir.querydoc import QueryDoc
from etlxc.ir.sources import OutsideSource
from etlxc.sql.names import dataset_keys, fold_case, matcher
from etlxc.sql.relations import file_relation
from etlxc.views.docs.documented import Passage
from etlxc.views.docs.reuse import recalled


class Address(NamedTuple):
    """Names a heading by its text, since an edit above it moves its position."""

    file: str
    section: str
    # The heading as it is written, with its `#` marks.
    line: str

    @staticmethod
    def of(section: str, heading: Span) -> "Address":
        return Address(heading.file.path, section, heading.file.text[heading.start : heading.end])


class _Field(NamedTuple):
    line: str
    name: str
    description: str


class _Declared(NamedTuple):
    """A job's own heading, or that of a QueryDoc that it uses."""

    heading: Address
    datasets: list[str]
    fields: list[_Field]


class Subjects:
    def __init__(self, compilation: Compilation, documents: Mapping[str, Document]) -> None:
        self._compilation, self._documents = compilation, documents
        self._starts = {
            path: [section.span.start for section in document.sections]
            for path, document in documents.items()
        }

    def by_heading(self, with_prose: Container[Address]) -> dict[Address, Passage]:
        """Passages that have no text yet. A field has one only if it has prose."""
        analysis, plan = self._compilation.analysis, self._compilation.plan
        subjects: dict[Address, Passage] = defaultdict(Passage)
        datasets = {dataset.id: dataset for dataset in plan.datasets}
        for node, (heading, written, fields) in self._of_jobs():
            subjects[heading].nodes.append(node)
            subjects[heading].datasets += written
            own = ((Address(heading.file, heading.section, each.line), each) for each in fields)
            described = [(address, field) for address, field in own if address in with_prose]
            for dataset in written if described else ():
                columns = {fold_case(each.name): each for each in datasets[dataset].columns}
                for address, field in described:
                    column = columns.get(fold_case(field.name))
                    # SQL around the QueryDoc may give the name to another column.
                    if column and redact(field.description) in ("", column.description):
                        subjects[address].columns.append((dataset, column.name))
        find = matcher(plan.datasets, dataset_keys)
        for source in analysis.pipeline.declared(OutsideSource):
            table = (
                file_relation(source.file) if source.file else analysis.source_tables.get(source)
            )
            name = ".".join(filter(None, (source.schema, source.table)))
            found = [table.id] if table else [dataset.id for dataset in find(name)]
            subjects[self._address(source.place.locate())].datasets += found
        return subjects

    def _of_jobs(self) -> Iterator[tuple[str, _Declared]]:
        analysis, records = self._compilation.analysis, self._compilation.records
        for footprint, job in zip(analysis.footprints, analysis.jobs.members, strict=True):
            declared = recalled(records, list[_Declared], partial(self._of_job, job), job.stamp)
            yield from ((footprint.job.id, each) for each in declared)

    def _of_job(self, deferred: Deferred[AnalysedJob]) -> list[_Declared]:
        job = deferred.get()
        found = [_Declared(self._address(job.job.place), [*job.writes] * job.job.loads, [])]
        for document, written in _querydocs(job):
            fields = [
                _Field(self._address(field.place).line, field.name, field.description)
                for field in document.fields
            ]
            found.append(_Declared(self._address(document.place), written, fields))
        return found

    def _address(self, heading: Span) -> Address:
        above = bisect_right(self._starts.get(heading.file.path, ()), heading.start)
        section = self._documents[heading.file.path].sections[above - 1].title if above else ""
        return Address.of(section, heading)


def _querydocs(job: AnalysedJob) -> Iterator[tuple[QueryDoc, list[str]]]:
    """Each QueryDoc that a job uses, with the ids of the datasets that get its rows."""
    if job.job.query_doc:
        yield job.job.query_doc, list(job.writes)
    for effects in job.statements():
        targets = [write.relation for write in effects.writes]
        is_staged = any(target.local for target in targets)
        written = list(job.writes) if is_staged else [target.id for target in targets]
        yield from ((used.document, written) for used in effects.statement.querydocs)
