"""Analyse every job."""

from etlxc.diagnostics import Report
from etlxc.ir.effects import AnalysedJob, AnalysedStep, Analysis, Effects, Read, Write
from etlxc.ir.jobs import Job, Pipeline, Script
from etlxc.ir.sources import GivenFile, OutsideSource
from etlxc.ir.statements import Statements
from etlxc.passes.analyse.definitions import definitions_in
from etlxc.passes.analyse.given_files import check_given_file
from etlxc.passes.analyse.search_paths import settle_namesakes
from etlxc.passes.analyse.steps import StepAnalyser, Surroundings, connect
from etlxc.passes.analyse.stores import stores_of
from etlxc.passes.analyse.typed_reads import add_typed_reads
from etlxc.passes.analyse.view_stores import attach_for_views
from etlxc.sql.attachments import read_attach
from etlxc.sql.names import Name
from etlxc.sql.relations import Relation

_Chores = dict[Script, list[Effects]]


def analyse(pipeline: Pipeline, statements: Statements, report: Report) -> Analysis:
    """A job with an error is reported and left out."""
    sqlite_files = _sqlite_files(pipeline, statements)
    surroundings = Surroundings(statements, sqlite_files, definitions_in(statements), report)
    analysed = []
    for job in pipeline.jobs:
        if all(script in statements and script.sources for script in job.scripts()):
            with report:
                analysed.append((job, *_steps_of(job, surroundings)))
    tables = _source_tables(pipeline, sqlite_files, report)
    every_statement = [e for _, steps, _ in analysed for step in steps for e in step.statements()]
    settle_namesakes(every_statement, tables.values())
    jobs = []
    for each in analysed:
        with report:
            jobs.append(_summed_up(*each))
    attach_for_views(jobs, report)
    steps_of = {job.job.id: job.steps for job in jobs}
    for given in pipeline.declared(GivenFile):
        check_given_file(given, steps_of.get(given.node, []), report)
    return Analysis(pipeline, jobs, *stores_of(jobs), sqlite_files, tables)


def _source_tables(
    pipeline: Pipeline, sqlite_files: frozenset[str], report: Report
) -> dict[OutsideSource, Relation]:
    tables = {}
    for source in pipeline.declared(OutsideSource):
        if source.connection:
            with report:
                session = connect(source.connection, sqlite_files)
                tables[source] = session.place_of(Name("", source.schema, source.table)).relation
    return tables


def _steps_of(job: Job, surroundings: Surroundings) -> tuple[list[AnalysedStep], _Chores]:
    analysers = [StepAnalyser(spec, surroundings) for spec in job.steps]
    steps = [analyser.analyse() for analyser in analysers]
    chores = {script: analysers[-1].chore(script) for script in (job.maintenance or {}).values()}
    return steps, chores


def _summed_up(job: Job, steps: list[AnalysedStep], chores: _Chores) -> AnalysedJob:
    reads: dict[str, Read] = {}
    writes: dict[str, list[Write]] = {}
    barriers: dict[str, bool] = {}
    for step in steps:
        add_typed_reads(step)
        statements = list(step.statements())
        for read in [*(r for effects in statements for r in effects.all_reads()), *step.file_reads]:
            if not read.relation.local:
                reads.setdefault(read.relation.id, read)
        for write in [*(w for effects in statements for w in effects.writes), *step.file_writes]:
            if not write.relation.local:
                writes.setdefault(write.relation.id, []).append(write)
        for effects in statements:
            for store, may_write in effects.barriers.items():
                barriers[store] = barriers.get(store, False) or may_write
    references = [r for step in steps for e in step.statements() for r in e.statement.references]
    resolved = {r.spelling for r in references} - {r.spelling for r in references if r.depends}
    ignored = {dataset for dataset, read in reads.items() if read.spelling in resolved}
    return AnalysedJob(job, steps, chores, reads, writes, barriers, references, ignored)


def _sqlite_files(pipeline: Pipeline, statements: Statements) -> frozenset[str]:
    texts = {s.connection.attach for job in pipeline.jobs for s in job.steps if s.connection}
    texts |= {
        s.sql.text for script in statements.values() for s in script if "ATTACH" in s.words[:1]
    }
    stores = (attachment.store for attachment in map(read_attach, texts) if attachment)
    return frozenset(store.id for store in stores if store and store.kind == "sqlite")
