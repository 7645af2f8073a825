"""Check the statements of one step. Each passes, is reported, or is listed as not checked."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import duckdb
from sqlglot import exp

from etlxc.binding.check.binder import Binder
from etlxc.binding.check.documented import check_types, typed_fields
from etlxc.binding.check.findings import Findings, Unchecked
from etlxc.binding.check.functions import check_syntax, parses, unknown_functions
from etlxc.binding.check.shapes import Shape
from etlxc.binding.check.uncheckable import caveat_of, excuse_for, pivots_on_data
from etlxc.binding.messages import ErrorDetails, RefusedError, execute
from etlxc.binding.samples import Samples
from etlxc.binding.scratch_database import Columns
from etlxc.binding.splicing import Spliced, defined_name, has_stand_in
from etlxc.diagnostics import Code, codes
from etlxc.ir.effects import MAKES, AnalysedStep, Effects
from etlxc.ir.jobs import Job
from etlxc.passes.declare.models.actions import BuildModel
from etlxc.passes.declare.models.statements import duplicates
from etlxc.sql.relations import Relation


class ErrorHandler(NamedTuple):
    """A fallback: the errors that it is for, and how to bind it."""

    pattern: str
    bind: Callable[[], None]


@dataclass
class KnownNames:
    # The macros, types and sequences that the pipeline creates.
    defined: set[str]
    # The functions that have been found to exist.
    functions: set[str] = field(default_factory=set)


def needed_by(effects: Effects) -> list[Relation]:
    changed = (w for w in effects.writes if w.change not in (*MAKES, "drop") and w.kind != "file")
    return [read.relation for read in effects.reads] + [write.relation for write in changed]


@dataclass(frozen=True)
class StepChecker:
    job: Job
    step: AnalysedStep
    binder: Binder
    known_names: KnownNames
    findings: Findings

    def check(
        self, effects: Effects, *, may_not_run: bool, handler: ErrorHandler | None = None
    ) -> None:
        """`may_not_run` is for SQL that a run can leave out, such as a fallback or `clean_sql`."""
        if has_stand_in(effects):
            _StatementChecker(self, effects, may_not_run).check(handler)

    def check_keys(self) -> None:
        """Check that `unique_key`, `partition_by` and `track` name columns of the model."""
        model, (cursor, scratch, shapes) = self.step.spec.action, self.binder
        if not isinstance(model, BuildModel) or not (model.unique_key or model.partition_by):
            return
        table = self.step.scripts[model.full.build][-1].writes[0].relation
        if not shapes.get(cursor, table).caveat:
            tracked = model.history.track if model.history else ()
            query = duplicates(scratch.name(table), model.unique_key + model.partition_by + tracked)
            try:
                cursor.execute(f"DESCRIBE {query}")
            except duckdb.Error as error:
                details = ErrorDetails.of(error)
                other = "track" if model.history else "partition_by"
                label = f"in `unique_key` or `{other}`: {details.label}"
                self.findings.report.add(codes.REFUSED, self.job.place, label, details.help)


class _StatementChecker:
    """Checks one statement."""

    def __init__(self, checker: StepChecker, effects: Effects, may_not_run: bool) -> None:
        self._checker, self._effects, self._may_not_run = checker, effects, may_not_run
        self._binder, self._findings = checker.binder, checker.findings
        self._cursor, self._shapes = checker.binder.cursor, checker.binder.shapes
        self._statement = effects.statement
        self._spliced = Spliced(effects, checker.binder.scratch, Samples())

    def check(self, handler: ErrorHandler | None) -> None:
        effects = self._effects
        is_opaque = effects.unanalysed and any(effects.barriers.values())
        if effects.category != "work" and not is_opaque and self._statement.words[1] != "VARIABLE":
            self._try_to_run()
            return
        self._findings.statements += 1
        try:
            if untranslated := ", ".join(self._statement.untranslated):
                self._list_as_unchecked(f"it has SQL that is not translated: {untranslated}")
            elif is_opaque:
                self._skip_opaque()
            elif not isinstance(self._statement.tree, exp.Drop):
                self._bind_and_report(handler)
            elif not effects.writes:
                self._try_to_run()
        except duckdb.Error as error:
            self._list_as_unchecked(
                f"DuckDB cannot make a stand-in: {ErrorDetails.of(error).label}"
            )
        for write in effects.writes:
            if write.change == "drop" and not (self._may_not_run or write.relation.local):
                gone = Shape(None, f"`{write.relation.name}` has been dropped by then")
                self._shapes.note(write.relation, gone)

    def _bind_and_report(self, handler: ErrorHandler | None) -> None:
        error, code = self._bind(), codes.REFUSED
        if error and handler and re.search(handler.pattern, error.details.message):
            handler.bind()
            error, code = self._bind(), codes.ALWAYS_FALLS_BACK
        # Both branches of a step are bound, so the first may have created the table already.
        if error is None or "already exists" in error.details.label:
            return
        if excuse := self._caveat() or self._excuse(error.details):
            self._check_in_part(excuse)
        else:
            self._report(error, code)
            self._mark_outputs_unknown(f"it follows an error in {self._checker.job.id}")

    def _bind(self) -> RefusedError | None:
        try:
            if unknown := self._why_unbound():
                self._check_in_part(unknown)
                return None
            caveat = self._caveat()
            columns = self._binder.bind(self._effects, self._spliced, caveat, self._may_not_run)
        except RefusedError as error:
            return error
        if not caveat:
            self._check_types(columns)
        return None

    def _used(self) -> list[Shape]:
        return [self._shapes.get(self._cursor, relation) for relation in needed_by(self._effects)]

    def _caveat(self) -> str:
        return next(
            (shape.caveat for shape in self._used() if shape.caveat), caveat_of(self._effects)
        )

    def _why_unbound(self) -> str:
        if unknown := next((shape.caveat for shape in self._used() if shape.columns is None), ""):
            return unknown
        return "a PIVOT's columns depend on the data" if pivots_on_data(self._statement) else ""

    def _check_in_part(self, reason: str) -> None:
        """List the statement as not checked, but still report errors that no table could excuse."""
        effects, tree, cursor = self._effects, self._statement.tree, self._cursor
        is_uncertain = (
            caveat_of(effects)
            or pivots_on_data(self._statement)
            or any(self._shapes.get(cursor, read.relation).caveat for read in effects.reads)
        )
        # VALUES is stricter outside an INSERT: it takes no DEFAULT and no mixed types.
        is_insert = isinstance(tree, exp.Insert) and not tree.find(exp.Values)
        self._list_as_unchecked(reason)
        try:
            check_syntax(cursor, self._spliced.statement())
            if is_insert and not is_uncertain and (query := self._spliced.query()):
                self._check_types(self._binder.columns_of(query))
        except RefusedError as error:
            if not (self._excuse(error.details) or caveat_of(effects)):
                self._report(error, codes.REFUSED)
                return
        known = self._checker.known_names.functions
        for details, span in unknown_functions(cursor, self._statement, known):
            if not self._excuse(details):
                self._findings.report.add(codes.REFUSED, span, details.label, details.help)

    def _check_types(self, columns: Columns | None) -> None:
        if not (fields := typed_fields(self._effects, self._checker.job)):
            return
        with suppress(RefusedError):
            if columns is None and (query := self._spliced.query()):
                columns = self._binder.columns_of(query)
            check_types(fields, columns or {}, self._effects, self._findings.report)

    def _skip_opaque(self) -> None:
        effects, is_generated = self._effects, self._statement.role == "generated"
        if defined_name(effects) and self._try_to_run():
            return
        self._list_as_unchecked(f"it {'is SQL' if is_generated else 'has'} {effects.unanalysed}")
        if not effects.writes or self._statement.words[0] == "ALTER":
            reason = f"SQL in {self._checker.job.id} that cannot be analysed may alter its tables"
            self._shapes.mark_uncertain(effects.barriers, reason)

    def _try_to_run(self) -> bool:
        with suppress(RefusedError):
            execute(self._cursor, self._spliced.statement())
            return True
        return False

    def _list_as_unchecked(self, reason: str) -> None:
        self._findings.unchecked.append(
            Unchecked(self._checker.job.id, self._statement.sql, reason)
        )
        self._mark_outputs_unknown(reason)

    def _mark_outputs_unknown(self, reason: str) -> None:
        for write in self._effects.writes:
            may_stay = self._may_not_run or write.change == "ensure"
            is_made = write.change in MAKES and (
                not may_stay or self._shapes.is_new(write.relation)
            )
            if is_made or isinstance(self._statement.tree, exp.Alter):
                self._shapes.note(write.relation, Shape(None, reason))

    def _excuse(self, details: ErrorDetails) -> str:
        if isinstance(details.error, duckdb.ParserException) and parses(
            self._cursor, self._statement
        ):
            return "a stand-in cannot take the place of one of its tables"
        return excuse_for(details, self._checker.step, self._checker.known_names.defined)

    def _report(self, error: RefusedError, code: Code) -> None:
        place = error.span or next((w.place for w in self._effects.writes), self._statement.sql)
        self._findings.report.add(code, place, error.details.label, error.details.help)
