"""Find what a test's `model` names, as steps that can be run."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from etlx_plan.datasets import FILE_STORE
from etlx_plan.delivery import Delivery
from etlx_plan.operations import WriteLog
from etlxc.binding.splicing import defined_name
from etlxc.compiler import Compilation
from etlxc.diagnostics import Problem, Report, codes, did_you_mean
from etlxc.diagnostics.codes import AMBIGUOUS
from etlxc.ir.effects import AnalysedJob, AnalysedStep, Effects
from etlxc.ir.jobs import Job, Script, StepSpec
from etlxc.ir.querydoc import QueryDoc
from etlxc.ir.scope import Scope
from etlxc.ir.statements import Statement
from etlxc.ir.targets import Connection
from etlxc.ir.unit_tests import UnitTest
from etlxc.passes.analyse.steps import StepAnalyser, Surroundings
from etlxc.passes.declare.kinds.quality import CountViolations
from etlxc.passes.declare.models.actions import Assert
from etlxc.passes.declare.steps import RunScript
from etlxc.passes.resolve.statements import resolve_script

# A lone query runs as a step that saves its rows here.
_SAVE = ("COPY (\n", "\n) TO 'the result.parquet'")
_ANY_STORE = "ATTACH 'inputs.duckdb' AS etlx_inputs"


@dataclass(frozen=True, eq=False)
class Subject:
    job: Job
    steps: list[AnalysedStep]
    # The job's position in the analysis; `None` for a QueryDoc that no job uses.
    position: int | None

    def statements(self) -> list[Effects]:
        return [effects for step in self.steps for effects in step.statements()]


class Subjects:
    def __init__(self, compilation: Compilation) -> None:
        self._analysis = compilation.analysis
        self._nodes = compilation.plan.nodes
        self._by_heading: dict[str, list[int]] = defaultdict(list)
        self._by_table: dict[str, list[int]] = defaultdict(list)
        for position, footprint in enumerate(self._analysis.footprints):
            job, written = footprint.job, [each[0].relation for each in footprint.writes.values()]
            tables = [r for r in written if r.store != FILE_STORE and job.loads]
            for index, names in (
                (self._by_heading, {job.id, job.item}),
                (self._by_table, {n for r in tables for n in (r.name, f"{r.schema}.{r.name}")}),
            ):
                for name in {name.lower() for name in names if name}:
                    index[name].append(position)

    @cached_property
    def _by_document(self) -> dict[str, list[int]]:
        """For each QueryDoc's name, the jobs that use it. To find that out compiles them all."""
        users = defaultdict(list)
        for position, job in enumerate(self._analysis.jobs):
            used = (each for e in job.statements() for each in e.statement.querydocs)
            for name in {each.document.name.lower() for each in used}:
                users[name].append(position)
        return users

    def find(self, test: UnitTest, report: Report) -> Subject:
        name, scope = test.model.text.lower(), test.scope
        if name not in self._by_heading and scope:
            document = scope.library.find(test.model.text, scope.file, test.model)
            if isinstance(document, QueryDoc):
                return self._query(document, scope, test, report)
        match self._by_heading.get(name) or self._by_table.get(name):
            case [position]:
                return self._item(position, test, report)
            case [*several]:
                ids = " or ".join(f"`{self._analysis.jobs[i].job.id}`" for i in several[:5])
                raise Problem(AMBIGUOUS, test.model, f"this may mean {ids}", "write one of these")
        jobs = [footprint.job for footprint in self._analysis.footprints]
        known = [n for job in jobs for n in (job.id, job.item)]
        advice = did_you_mean(name, [*known, *(scope.library.names() if scope else ())])
        label = "no active item, model or QueryDoc has this name"
        raise Problem(codes.UNKNOWN_MODEL, test.model, label, advice)

    def _item(self, position: int, test: UnitTest, report: Report) -> Subject:
        analysed = self._analysis.jobs[position]
        step, lowered = analysed.steps[-1], self._nodes[position].steps
        if any(
            isinstance(op, Delivery | WriteLog)
            for s in lowered
            for op in s.connect + s.main.operations
        ):
            label = "a test runs only SQL, and this renders, logs, sends or moves something"
            raise Problem(codes.UNKNOWN_MODEL, test.model, label)
        if analysed.writes or not isinstance(step.spec.action, CountViolations | Assert):
            return Subject(analysed.job, analysed.steps, position)
        # What only checks gives the rows of its query.
        script = step.spec.action.scripts()[0]
        setup = _setup_for(step.scripts[script][0], step)
        alone = self._alone(script, step.spec.connection, setup, report)
        return Subject(analysed.job, [alone], position)

    def _query(self, document: QueryDoc, scope: Scope, test: UnitTest, report: Report) -> Subject:
        """A QueryDoc's tables and placeholders mean what they do in the first step that uses it."""
        job = Job(id=document.name, kind="etl", place=document.place, steps=())
        for position in self._by_document.get(document.name.lower(), ()):
            user = self._analysis.jobs[position]
            for step, script, effects in _uses(document, user):
                query = Script((document,), script.scope, test.model)
                alone = self._alone(query, step.spec.connection, _setup_for(effects, step), report)
                return Subject(replace(job, date=user.job.date), [alone], position)
        query, connection = (
            Script((document,), scope, test.model),
            Connection(_ANY_STORE, test.model),
        )
        return Subject(job, [self._alone(query, connection, [], report)], None)

    def _alone(
        self, query: Script, connection: Connection | None, setup: list[Statement], report: Report
    ) -> AnalysedStep:
        script = replace(query, wrap=_SAVE)
        statements = {script: (*setup, *resolve_script(script, report, setup))}
        surroundings = Surroundings(statements, self._analysis.sqlite_files, {}, Report())
        return StepAnalyser(
            StepSpec("query", RunScript(script), connection), surroundings
        ).analyse()


def _uses(document: QueryDoc, job: AnalysedJob) -> Iterator[tuple[AnalysedStep, Script, Effects]]:
    for step in job.steps:
        for script, statements in step.scripts.items():
            for effects in statements:
                if any(used.document is document for used in effects.statement.querydocs):
                    yield step, script, effects


def _setup_for(target: Effects, step: AnalysedStep) -> list[Statement]:
    """The statements before it that attach, set or define something, or fill TEMP tables."""
    setup: list[Statement] = []
    for script, statements in step.scripts.items():
        for effects in statements:
            if effects is target:
                return setup
            is_local = effects.writes and all(write.relation.local for write in effects.writes)
            is_setup = effects.category in ("setup", "use", "detach") or defined_name(effects)
            if (is_setup or is_local) and not script.alternative:
                setup.append(effects.statement)
    return setup
