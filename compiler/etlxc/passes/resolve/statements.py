"""Split each script into statements, and parse each statement once."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from msgspec import Struct

from etlxc.cache.records import recall
from etlxc.cache.workers import turns
from etlxc.diagnostics import Diagnostic, Problem, Report, codes
from etlxc.ir.deferred import Deferred
from etlxc.ir.document import Block
from etlxc.ir.jobs import Generator, Job, Pipeline, Script
from etlxc.ir.mentions import Mention
from etlxc.ir.querydoc import QueryDoc, UsedQueryDoc
from etlxc.ir.scope import Composed, Source, Stack
from etlxc.ir.statements import Resolution, ResolvedJob, Statement, Statements
from etlxc.passes.resolve.dialects import warn_of_differences
from etlxc.passes.resolve.expansion import Expansion
from etlxc.passes.resolve.reading import Part, Reader
from etlxc.sql.text import SqlText
from etlxc.sql.translation import translations_in


class _Summary(Struct, array_like=True):
    attaches: list[str]
    warnings: tuple[Diagnostic, ...]


def resolve(pipeline: Pipeline, report: Report, root: str) -> Resolution:
    """`root` is the project's folder, which a recorded warning does not name."""
    declared = pipeline.jobs.members
    jobs: dict[int, Deferred[ResolvedJob]] = {}
    attaches: set[str] = set()
    for position in turns(len(declared)):
        job, found = declared[position], Report()
        work, summarise = partial(_resolve_job, job, found), partial(_summary, found)
        jobs[position], own = recall(_Summary, work, summarise, job.stamp, "resolve")
        attaches.update(own.attaches if own else _attaches(jobs[position].get()))
        for each in own.warnings if own else found.diagnostics:
            report.take(replace(each, root=root) if own else each)
    in_order = [jobs[position] for position in range(len(jobs))]
    unrecorded = (job.get() for job in in_order if not job.stamp)
    definitions = [each for job in unrecorded for each in job.all_statements() if each.may_define]
    return Resolution(in_order, attaches, definitions)


def _resolve_job(declared: Deferred[Job], report: Report) -> ResolvedJob:
    job = declared.get()
    resolved: Statements = {}
    earlier: list[Statement] = []
    for script in job.scripts():
        with report:
            resolved[script] = resolve_script(script, report, earlier)
            earlier += resolved[script]
    for step in () if job.managed else job.steps:
        warn_of_differences(step, resolved, report)
    return ResolvedJob(job, resolved)


def _summary(found: Report, job: ResolvedJob) -> _Summary | None:
    """Other jobs may need the whole of a definition, so a job that has one is not recorded."""
    if found.broken or any(each.may_define for each in job.all_statements()):
        return None
    warnings = tuple(replace(each, root="") for each in found.diagnostics)
    # The stamp of a `.sqlx` file's job covers all of its text, so no place in it can move.
    own = job.job.place.locate().file.path if warnings else ""
    is_fixed = all(each.file == own and own.endswith(".sqlx") for each in warnings)
    return _Summary(_attaches(job), warnings) if is_fixed else None


def _attaches(job: ResolvedJob) -> list[str]:
    texts = [step.connection.attach for step in job.job.steps if step.connection]
    return texts + [each.sql.text for each in job.all_statements() if "ATTACH" in each.words[:1]]


def resolve_script(
    script: Script, report: Report, earlier: Sequence[Statement] = ()
) -> tuple[Statement, ...]:
    """`earlier` are the statements that run before it."""
    ahead: list[Statement] = []
    listed: list[Statement] = []
    for position, source in enumerate(script.sources):
        if not isinstance(source, Generator):
            is_last = position == len(script.sources) - 1
            wrap = script.wrap if is_last else None
            listed += _statements(source, script, report, wrap, earlier=[*earlier, *listed])
            continue
        query = _generator(source, script, report)
        if source.around:
            before, after = (_statements(hook, script, report) for hook in source.around)
            ahead += *before, query, *after
        else:
            listed.append(query)
        slot = SqlText.of(Mention(source.name, script.place))
        listed.append(Statement(slot, None, (), query.origin, role="generated", name=source.name))
    return (*ahead, *listed)


def _generator(generator: Generator, script: Script, report: Report) -> Statement:
    match _statements(generator.query, script, report, is_generator=True):
        case [query]:
            return replace(query, role="generator", name=generator.name)
    raise Problem(codes.NOT_A_QUERY, script.place, f"`{generator.name}` must be one query")


def _statements(
    source: Source,
    script: Script,
    report: Report,
    wrap: tuple[str, str] | None = None,
    *,
    is_generator: bool = False,
    earlier: Sequence[Statement] = (),
) -> list[Statement]:
    expansion = Expansion(report, earlier)
    reader = Reader(report)
    text = expansion.expand(source, script.scope, script.place).strip()
    parts = reader.split(text, gets_suffix=bool(wrap and wrap[1].strip()))
    wrapped = _last_query(parts, script) if wrap else None
    statements = []
    for part in parts:
        is_wrapped = part is wrapped
        whole = part.sql.wrap(*wrap) if wrap and is_wrapped else part.sql
        sql, tree, words, stability = reader.read(whole, is_generator=is_generator)
        used = _querydocs_in(sql, expansion.querydocs) if len(parts) > 1 else expansion.querydocs
        origin, references = _origin(source, script), tuple(expansion.references)
        statements.append(
            Statement(
                sql,
                tree,
                words,
                origin,
                tuple(used),
                references,
                is_wrapped=is_wrapped,
                translations=translations_in(sql),
                stability=stability,
            )
        )
    return statements


def _last_query(parts: list[Part], script: Script) -> Part:
    for part in reversed(parts):
        if part.is_query:
            return part
    raise Problem(codes.NOT_A_QUERY, script.place, "this must be a query, such as a SELECT")


def _querydocs_in(sql: SqlText, candidates: list[UsedQueryDoc]) -> list[UsedQueryDoc]:
    present = {piece.field for piece in sql.pieces}
    return [used for used in candidates if any(f.id in present for f in used.document.fields)]


def _origin(source: Source, script: Script) -> str:
    if isinstance(source, QueryDoc):
        return f"{source.place.file.path} > {source.name}"
    if isinstance(source, Composed) and isinstance(source.place, Block):
        return source.place.origin
    if isinstance(source, Stack | Composed):
        return f"{script.scope.file} > {script.scope.title}"
    return source.origin
