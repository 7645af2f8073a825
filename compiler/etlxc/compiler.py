"""The compiler: a row of passes, each taking a typed value and giving another."""

import gc
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path

from etlx_plan.plan import Plan
from etlxc.cache.records import Records
from etlxc.cache.workers import meanwhile, workers
from etlxc.diagnostics import Diagnostic, Report
from etlxc.ir.document import Document
from etlxc.ir.footprints import Analysis
from etlxc.ir.links import Links
from etlxc.ir.pieces import Pieces
from etlxc.load import load, locate
from etlxc.load.disk import Disk
from etlxc.load.left_out import report_left_out
from etlxc.load.project import Project
from etlxc.load.settings import sqlx_dialect
from etlxc.passes.analyse.jobs import analyse
from etlxc.passes.declare.item import OtherPasses
from etlxc.passes.declare.pipeline import declare
from etlxc.passes.emit import emit
from etlxc.passes.emit.nodes import Nodes
from etlxc.passes.lineage import trace_columns
from etlxc.passes.link import link
from etlxc.passes.link.relationships import with_late_checks
from etlxc.passes.parse.files import parse_all
from etlxc.passes.parse.outline import parse
from etlxc.passes.resolve.statements import resolve, resolve_script
from etlxc.sql.relations import file_relation

StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Compilation:
    pieces: Pieces
    # Warnings, in source order.
    diagnostics: tuple[Diagnostic, ...]
    # What the plan was made from, for tools that point back into the source.
    analysis: Analysis
    links: Links
    project: Project
    records: Records | None = None
    # The Markdown files that were compiled, by path.
    documents: Mapping[str, Document] = field(default_factory=dict)

    @cached_property
    def plan(self) -> Plan:
        return self.pieces.to_plan()

    def log_files(self) -> set[str]:
        """The dataset ids of the files in which a run hands over its log records."""
        loggers = {node.id for node in self.plan.nodes if node.saves_records}
        jobs = self.analysis.jobs_where(lambda footprint: footprint.job.id in loggers)
        return {file_relation(s.log_file).id for job in jobs for s in job.job.steps if s.log_file}


class CompileError(Exception):
    """The pipeline has errors. `diagnostics` holds them, and the warnings too."""

    def __init__(
        self, diagnostics: tuple[Diagnostic, ...], partial: Compilation | None = None
    ) -> None:
        errors = [each for each in diagnostics if each.severity == "error"]
        lines = (f"{e.file}:{e.line}: {e.code} {e.headline}: {e.label}" for e in errors)
        super().__init__("\n".join(lines))
        self.diagnostics = diagnostics
        # What the sound items gave, for an editor. Its plan is incomplete, and must not be run.
        self.partial = partial


def compile_pipeline(
    path: StrPath | None = None,
    *,
    project: StrPath | None = None,
    variables: Mapping[str, str] | None = None,
    now: datetime | None = None,
    strict: bool = False,
    records: Records | None = None,
    processes: int = 1,
    confine: Callable[[Path | None], None] = lambda folder: None,
    disk: Disk | None = None,
    keep_going: bool = False,
) -> Compilation:
    """Compile a file or a folder.

    `now` is what JavaScript's clock shows, in UTC unless it has a time zone.
    `records` saves work from one call to the next, and never changes a result.
    With `processes` above 1 a large compile forks, so the caller must have only one thread.
    `confine` is told which folder is about to be read, and then `None` once all reading is done.
    `disk` stands in for the project's folder, as an editor's unsaved text does.
    With `keep_going`, a `CompileError` has a `partial` result even if a file does not parse.
    """
    records = records or (Records() if processes > 1 else None)
    report = Report(strict=strict)
    sources, target = locate(Path(path) if path else None, Path(project) if project else None)
    sources.disk = disk or sources.disk
    with ExitStack() as compiling:
        compiling.enter_context(_without_collection())
        if records:
            compiling.enter_context(records.in_use(sources.questions, report))
            compiling.enter_context(workers(records, processes))
        confine(sources.root)
        documents = parse_all(load(sources, target, report), report, sqlx_dialect(sources))
        # Without one of its files, a project would only give more errors that follow from that.
        file_errors = report.diagnostics if report.broken else ()
        if file_errors and not keep_going:
            raise CompileError(file_errors)
        pipeline = declare(
            documents, sources, variables or {}, now, OtherPasses(parse, resolve_script), report
        )
        report_left_out(sources, target, report, is_default=not path)
        confine(None)

        resolution = resolve(pipeline, report, str(sources.root))
        analysis = analyse(pipeline, resolution, report)
        if with_more_jobs := with_late_checks(analysis, resolution):
            analysis = analyse(pipeline, with_more_jobs, report)
        links = link(analysis, report)
        nodes = Nodes(analysis, links)
        # Lineage goes from one job to the next, so a process often has to wait for another.
        with meanwhile(nodes.record, len(analysis.jobs)):
            datasets = trace_columns(analysis, links, report)
        pieces = emit(nodes, datasets, report)
        found = file_errors or report.diagnostics
        markdown = {each.file.path: each for each in documents if isinstance(each, Document)}
        compilation = Compilation(pieces, found, analysis, links, sources, records, markdown)
        if report.failed:
            raise CompileError(found, compilation)
    return compilation


@contextmanager
def _without_collection() -> Iterator[None]:
    """A compile makes many objects and almost no garbage, so looking for some only takes time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
