"""Turn the TEXT of `etlxc query` into a query: a model's, a QueryDoc's, or the SQL itself."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from msgspec.structs import replace as replace_fields

from etlxc.compiler import Compilation, CompileError
from etlxc.diagnostics import Problem, Report, codes, did_you_mean
from etlxc.ir.document import Block
from etlxc.ir.effects import AnalysedJob, AnalysedStep, Effects
from etlxc.ir.footprints import Footprint
from etlxc.ir.jobs import Script, StepSpec
from etlxc.ir.querydoc import QueryDoc
from etlxc.ir.sources import OutsideSource
from etlxc.ir.statements import Statement
from etlxc.ir.targets import Connection, Target
from etlxc.passes.analyse.steps import StepAnalyser, Surroundings
from etlxc.passes.analyse.typed_reads import add_typed_reads
from etlxc.passes.declare.steps import RunScript
from etlxc.passes.resolve.statements import resolve_script
from etlxc.query.lowering import lower_query, sets_up, statements_before
from etlxc.query.request import Query, QueryError
from etlxc.query.stored import StoredTables
from etlxc.query.typed_sql import (
    TYPED,
    check_only_reads,
    checked_text,
    reach_tables,
    typed,
    with_refs_as_code,
)
from etlxc.sql import holes
from etlxc.sql.names import key_of
from etlxc.sql.references import has_file_suffix


def prepare_query(compilation: Compilation, text: str) -> Query:
    """Raises `CompileError` for faulty SQL, and `QueryError` for a name that means nothing."""
    report = Report()
    with report:
        query = _Preparer(compilation, report).prepare(checked_text(text))
        if not report.broken:
            return query
    raise CompileError(report.diagnostics)


class _Preparer:
    def __init__(self, compilation: Compilation, report: Report) -> None:
        self._analysis = compilation.analysis
        self._scope = compilation.analysis.pipeline.scope
        self._tables = StoredTables(compilation.analysis)
        self._report = report

    def prepare(self, text: str) -> Query:
        models = self._models(text)
        documents = [name for name in self._scope.library.names() if key_of(name) == key_of(text)]
        # `revenue` may be a model, and `Revenue` its QueryDoc.
        if text in documents and not any(text == job.job.item for job, _, _ in models):
            models = []
        if len(models) > 1:
            raise _ambiguous(text, [job.job.id for job, _, _ in models])
        if models:
            job, step, effects = models[0]
            check_only_reads(sql := effects.statement.sql.edit(effects.edits))
            # The first line is the compiler's `CREATE ... AS`.
            own = sql.slice(sql.text.index("\n") + 1, len(sql.text))
            return replace_fields(lower_query(step, effects, self._tables, own), date=job.job.date)
        if documents:
            name = text if text in documents else documents[0]
            document = self._scope.library.find(name, TYPED, typed(text))
            assert document
            return self._document(document)
        return self._alone(typed(self._stored_rows(text) or with_refs_as_code(text)))

    def _models(self, text: str) -> list[tuple[AnalysedJob, AnalysedStep, Effects]]:
        """By node id or heading, else by the table's name. A dataset's id means its stored rows."""
        tables = {t.relation.id for t in self._tables.find(text) if t.relation.id != text}
        named = self._queries(lambda job: key_of(text) in map(key_of, (job.job.id, job.job.item)))
        return named or self._queries(lambda job: not tables.isdisjoint(job.writes))

    def _queries(
        self, is_wanted: Callable[[Footprint], bool]
    ) -> list[tuple[AnalysedJob, AnalysedStep, Effects]]:
        return [
            (job, step, effects)
            for job in self._analysis.jobs_where(lambda job: job.job.managed and is_wanted(job))
            for step in job.steps[-1:]
            for script, statements in step.scripts.items()
            for effects in statements
            if effects.statement.is_wrapped and not script.alternative
        ]

    def _document(self, document: QueryDoc | Block) -> Query:
        """It runs on the connection of the first step that uses it, after that step's hooks."""
        for job, step, script, effects in self._statements():
            if any(used.document is document for used in effects.statement.querydocs):
                alone = Script((document,), script.scope, script.place)
                earlier = statements_before(step, effects)
                setup = [each.statement for each in earlier if sets_up(each)]
                new, query = self._analyse(
                    alone, step.spec.connection, [*setup, self._resolve(alone)]
                )
                new.borrowed.extend(each for each in step.borrowed if each not in new.borrowed)
                left_out = sum(bool(each.written_stores()) for each in earlier)
                lowered = lower_query(new, query, self._tables)
                return replace_fields(lowered, date=job.job.date, left_out=left_out)
        return self._alone(document)

    def _statements(self) -> Iterator[tuple[AnalysedJob, AnalysedStep, Script, Effects]]:
        for job in self._analysis.jobs:
            for step in job.steps:
                for script, statements in step.scripts.items():
                    yield from ((job, step, script, effects) for effects in statements)

    def _stored_rows(self, text: str) -> str:
        """The query for a source, a table, a hand-written item or a file that `text` names."""
        sources = self._analysis.pipeline.declared(OutsideSource)
        jobs = [job for job in self._analysis.footprints if text in (job.job.id, job.job.item)]
        found = self._tables.find(text) or [
            table
            for job in jobs
            for table in self._tables.tables
            if table.relation.id in job.writes
        ]
        for source in sources:
            if (
                key_of(text) in map(key_of, (source.title, source.file or source.title))
                and not found
            ):
                return f"FROM ${{ref({source.title!r})}}"
        if len(found) > 1:
            raise _ambiguous(text, [table.relation.id for table in found])
        if found:
            return f"FROM {holes.identifier(found[0].relation.id)}"
        if len(text.split()) > 1 or "(" in text or "'" in text:
            return ""
        if has_file_suffix(text):
            return f"FROM '{text}'"
        known = [
            *(job.job.item for job in self._analysis.footprints if job.job.managed),
            *(table.relation.name for table in self._tables.tables),
            *(source.title for source in sources),
            *self._scope.library.names(),
        ]
        advice = did_you_mean(text, known, "name one, or give a whole SQL query")
        raise QueryError(f"no model, QueryDoc, source or table is called `{text}`; {advice}")

    def _alone(self, source: QueryDoc | Block) -> Query:
        """A query that belongs to no step. Its default database is the project's main store."""
        place = source.place if isinstance(source, QueryDoc) else source
        main = self._tables.main
        connection = Connection(main.sql, place) if main else None
        code = replace(self._scope.code, target=Target("", place, connection=connection))
        script = Script((source,), replace(self._scope, code=code), place)
        statement, stores = reach_tables(self._resolve(script), self._tables)
        secrets = {
            effects.statement.sql.text: effects
            for store in (*stores, *filter(None, [main]))
            for effects in self._tables.secrets_for(store)
        }
        step, query = self._analyse(script, connection, [statement])
        for read in query.all_reads():
            if view := self._tables.view_step(read.relation.id):
                taken = {each.key for each in step.attachments()}
                step.borrowed.extend(a for a in view.attachments() if a.key not in taken)
        return lower_query(step, query, self._tables, secrets=list(secrets.values()))

    def _resolve(self, script: Script) -> Statement:
        statements = resolve_script(script, self._report)
        if len(statements) != 1:
            place = statements[1].sql if statements else script.place
            raise Problem(codes.NOT_A_QUERY, place, "give exactly one query")
        check_only_reads(statements[0].sql, is_whole_query=True)
        return statements[0]

    def _analyse(
        self, script: Script, connection: Connection | None, statements: Sequence[Statement]
    ) -> tuple[AnalysedStep, Effects]:
        """The statements as one step, and the effects of the last."""
        known = Surroundings({script: tuple(statements)}, self._analysis.sqlite_files, {}, Report())
        step = StepAnalyser(StepSpec("query", RunScript(script), connection), known).analyse()
        add_typed_reads(step)
        return step, step.scripts[script][-1]


def _ambiguous(text: str, meanings: list[str]) -> QueryError:
    return QueryError(f"`{text}` may mean {' or '.join(f'`{each}`' for each in meanings)}")
