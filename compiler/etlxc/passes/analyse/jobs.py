"""Analyse every job."""

from collections.abc import Iterable
from functools import partial

from etlxc.cache.records import is_recording, recall
from etlxc.cache.workers import turns
from etlxc.diagnostics import Report
from etlxc.ir.deferred import Deferred, DeferredList
from etlxc.ir.effects import MAKES, AnalysedJob, AnalysedStep, Effects, Read, Write
from etlxc.ir.footprints import Analysis, Footprint
from etlxc.ir.jobs import Job, Pipeline, Script
from etlxc.ir.questions import digest
from etlxc.ir.sources import GivenFile, OutsideSource
from etlxc.ir.statements import Resolution, ResolvedJob
from etlxc.passes.analyse.definitions import Definitions, definitions_in
from etlxc.passes.analyse.footprints import footprint_of
from etlxc.passes.analyse.given_files import check_given_file
from etlxc.passes.analyse.search_paths import settle_namesakes
from etlxc.passes.analyse.steps import StepAnalyser, Surroundings, connect
from etlxc.passes.analyse.stored import StoredFootprint, restore, store
from etlxc.passes.analyse.stores import guard_stores_handled_as_files, stores_of, whole_files
from etlxc.passes.analyse.typed_reads import add_typed_reads
from etlxc.passes.analyse.view_stores import ViewStores
from etlxc.sql.attachments import read_attach
from etlxc.sql.names import Name
from etlxc.sql.relations import Relation

_Chores = dict[Script, list[Effects]]


def analyse(pipeline: Pipeline, resolution: Resolution, report: Report) -> Analysis:
    """A job with an error is reported and left out."""
    sqlite_files = _sqlite_files(resolution.attaches)
    jobs, footprints = _each_job(resolution, sqlite_files, report)
    tables = _source_tables(pipeline, sqlite_files, report)
    _settle(jobs, footprints, tables.values(), report)
    # A job that takes part in the rest is never recorded.
    unrecorded = [job.get() for job in jobs if not job.stamp]
    steps_of = {job.job.id: job.steps for job in unrecorded}
    for given in pipeline.declared(GivenFile):
        check_given_file(given, steps_of.get(given.node, []), report)
    guard_stores_handled_as_files(unrecorded, footprints)
    stores, aliases = stores_of(footprints)
    return Analysis(pipeline, DeferredList(jobs), footprints, stores, aliases, sqlite_files, tables)


def _each_job(
    resolution: Resolution, sqlite_files: frozenset[str], report: Report
) -> tuple[list[Deferred[AnalysedJob]], list[Footprint]]:
    definitions = definitions_in(resolution.definitions)
    shared = digest(sorted(sqlite_files), [each.sql.text for each in resolution.definitions])
    found: dict[int, tuple[Deferred[AnalysedJob], Footprint]] = {}
    for position in turns(len(resolution.jobs)):
        resolved = resolution.jobs[position]
        if resolved.stamp or _is_whole(resolved.get()):
            with report:
                work = partial(_analyse_job, resolved, sqlite_files, definitions, report)
                stamp = shared and resolved.stamp
                job, stored = recall(StoredFootprint, work, _summary, stamp, "analyse", shared)
                footprint = restore(stored, job) if stored else _unrecorded_footprint(job.get())
                found[position] = job, footprint
    in_order = [found[position] for position in sorted(found)]
    return [job for job, _ in in_order], [footprint for _, footprint in in_order]


def _is_whole(resolved: ResolvedJob) -> bool:
    job, statements = resolved
    return all(script in statements and script.sources for script in job.scripts())


def _analyse_job(
    resolved: Deferred[ResolvedJob],
    sqlite_files: frozenset[str],
    definitions: Definitions,
    report: Report,
) -> AnalysedJob:
    job, statements = resolved.get()
    surroundings = Surroundings(statements, sqlite_files, definitions, report)
    analysers = [StepAnalyser(spec, surroundings) for spec in job.steps]
    steps = [analyser.analyse() for analyser in analysers]
    chores = {script: analysers[-1].chore(script) for script in (job.maintenance or {}).values()}
    for step in steps:
        add_typed_reads(step)
    return _summed_up(job, steps, chores)


def _summary(job: AnalysedJob) -> StoredFootprint | None:
    return _stored(job, footprint_of(job))


def _stored(job: AnalysedJob, footprint: Footprint) -> StoredFootprint | None:
    """`None` if other jobs, or a later part of this pass, need more of it than is stored."""
    lends_stores = footprint.views and any(step.borrowed for step in job.steps)
    if footprint.unusual or footprint.has_relationships or lends_stores or any(whole_files(job)):
        return None
    stored = store(footprint, [])
    stored.stamp = digest(stored)
    return stored


def _unrecorded_footprint(job: AnalysedJob) -> Footprint:
    """A job with a warning has no record, but its links may have one."""
    footprint = footprint_of(job)
    if is_recording() and (stored := _stored(job, footprint)):
        footprint.stamp = stored.stamp
    return footprint


def _settle(
    jobs: list[Deferred[AnalysedJob]],
    footprints: list[Footprint],
    sources: Iterable[Relation],
    report: Report,
) -> None:
    """Correct the jobs whose analysis depends on what other jobs make."""

    def correct(position: int, job: AnalysedJob) -> None:
        jobs[position] = Deferred.of(_summed_up(job.job, job.steps, job.maintenance))
        footprints[position] = footprint_of(jobs[position].get())

    if unsure := [n for n, job in enumerate(footprints) if any(e.namesakes for e in job.unusual)]:
        writes = (write for job in footprints for each in job.writes.values() for write in each)
        known = {write.relation.id for write in writes if write.change in MAKES}
        known.update(source.id for source in sources)
        for position in unsure:
            job = jobs[position].get()
            made = (w for e in job.statements() for w in e.writes if w.change in MAKES)
            known.update(write.relation.id for write in made)  # its local tables
            settle_namesakes(footprints[position].unusual, known)
            correct(position, job)
    views = ViewStores((job.get() for job in jobs if not job.stamp), footprints)
    for position in views.readers():
        views.attach_for(jobs[position].get(), report)
        correct(position, jobs[position].get())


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


def _summed_up(job: Job, steps: list[AnalysedStep], chores: _Chores) -> AnalysedJob:
    reads: dict[str, Read] = {}
    writes: dict[str, list[Write]] = {}
    barriers: dict[str, bool] = {}
    for step in steps:
        statements = list(step.statements())
        for read in [*(r for effects in statements for r in effects.all_reads()), *step.file_reads]:
            if not read.relation.local:
                reads.setdefault(read.relation.id, read)
        for write in [*(w for effects in statements for w in effects.writes), *step.file_writes]:
            if not write.relation.local:
                writes.setdefault(write.relation.id, []).append(write)
        for effects in statements:
            for store_id, may_write in effects.barriers.items():
                barriers[store_id] = barriers.get(store_id, False) or may_write
    references = [r for step in steps for e in step.statements() for r in e.statement.references]
    ignored = set()
    if resolved := {r.spelling for r in references if not r.depends}:
        resolved -= {r.spelling for r in references if r.depends}
        ignored = {dataset for dataset, read in reads.items() if read.spelling in resolved}
    return AnalysedJob(job, steps, chores, reads, writes, barriers, references, ignored)


def _sqlite_files(attaches: Iterable[str]) -> frozenset[str]:
    stores = (attachment.store for attachment in map(read_attach, attaches) if attachment)
    return frozenset(each.id for each in stores if each and each.kind == "sqlite")
