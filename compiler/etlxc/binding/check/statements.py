"""Judge the statements of one step: sound, at fault, or beyond what can be known here."""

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
from etlxc.binding.check.uncheckable import doubt_in, excuse_for, pivots_on_data
from etlxc.binding.messages import Refusal, RefusedError, execute
from etlxc.binding.samples import Samples
from etlxc.binding.scratch_database import Columns
from etlxc.binding.splicing import Spliced, defined_name, has_stand_in
from etlxc.diagnostics import Code, codes
from etlxc.ir.effects import MAKES, AnalysedStep, Effects
from etlxc.ir.jobs import Job
from etlxc.passes.declare.models.actions import BuildModel
from etlxc.passes.declare.models.statements import duplicates
from etlxc.sql.relations import Relation


class Rescue(NamedTuple):
    """A fallback: the errors that it is for, and how to bind it."""

    pattern: str
    bind: Callable[[], None]


@dataclass
class Vocabulary:
    # The macros, types and sequences that the pipeline creates.
    defined: set[str]
    # The functions that have been found to exist.
    functions: set[str] = field(default_factory=set)


def needed_by(effects: Effects) -> list[Relation]:
    changed = (w for w in effects.writes if w.change not in (*MAKES, "drop") and w.kind != "file")
    return [read.relation for read in effects.reads] + [write.relation for write in changed]


@dataclass(frozen=True)
class Judge:
    job: Job
    step: AnalysedStep
    binder: Binder
    vocabulary: Vocabulary
    findings: Findings

    def check(self, effects: Effects, *, is_spare: bool, rescue: Rescue | None = None) -> None:
        """A spare statement is one that a run may well leave out."""
        if has_stand_in(effects):
            _Case(self, effects, is_spare).check(rescue)

    def check_keys(self) -> None:
        """A model's keys stand in SQL that the compiler writes."""
        model, (cursor, scratch, shapes) = self.step.spec.action, self.binder
        if not isinstance(model, BuildModel) or not (model.unique_key or model.partition_by):
            return
        table = self.step.scripts[model.full.build][-1].writes[0].relation
        if not shapes.get(cursor, table).doubt:
            query = duplicates(scratch.name(table), model.unique_key + model.partition_by)
            try:
                cursor.execute(f"DESCRIBE {query}")
            except duckdb.Error as error:
                refusal = Refusal.of(error)
                label = f"in `unique_key` or `partition_by`: {refusal.label}"
                self.findings.report.add(codes.REFUSED, self.job.place, label, refusal.help)


class _Case:
    """One statement."""

    def __init__(self, judge: Judge, effects: Effects, is_spare: bool) -> None:
        self._judge, self._effects, self._is_spare = judge, effects, is_spare
        self._binder, self._findings = judge.binder, judge.findings
        self._cursor, self._shapes = judge.binder.cursor, judge.binder.shapes
        self._statement = effects.statement
        self._spliced = Spliced(effects, judge.binder.scratch, Samples())

    def check(self, rescue: Rescue | None) -> None:
        effects = self._effects
        is_opaque = effects.unanalysed and any(effects.barriers.values())
        if effects.category != "work" and not is_opaque and self._statement.words[1] != "VARIABLE":
            self._attempt()
            return
        self._findings.statements += 1
        try:
            if is_opaque:
                self._pass_over()
            elif not isinstance(self._statement.tree, exp.Drop):
                self._judged(rescue)
            elif not effects.writes:
                self._attempt()
        except duckdb.Error as error:
            self._leave_out(f"DuckDB cannot make a stand-in: {Refusal.of(error).label}")
        for write in effects.writes:
            if write.change == "drop" and not (self._is_spare or write.relation.local):
                gone = Shape(None, f"`{write.relation.name}` has been dropped by then")
                self._shapes.note(write.relation, gone)

    def _judged(self, rescue: Rescue | None) -> None:
        error, code = self._bind(), codes.REFUSED
        if error and rescue and re.search(rescue.pattern, error.refusal.message):
            rescue.bind()
            error, code = self._bind(), codes.ALWAYS_FALLS_BACK
        # Both branches of a step are bound, so the second may find its work done.
        if error is None or "already exists" in error.refusal.label:
            return
        if excuse := self._doubt() or self._excuse(error.refusal):
            self._check_in_part(excuse)
        else:
            self._report(error, code)
            self._lose_outputs(f"it follows an error in {self._judge.job.id}")

    def _bind(self) -> RefusedError | None:
        try:
            if unknown := self._why_unbound():
                self._check_in_part(unknown)
                return None
            doubt = self._doubt()
            columns = self._binder.bind(self._effects, self._spliced, doubt, self._is_spare)
        except RefusedError as error:
            return error
        if not doubt:
            self._check_types(columns)
        return None

    def _used(self) -> list[Shape]:
        return [self._shapes.get(self._cursor, relation) for relation in needed_by(self._effects)]

    def _doubt(self) -> str:
        return next((shape.doubt for shape in self._used() if shape.doubt), doubt_in(self._effects))

    def _why_unbound(self) -> str:
        if unknown := next((shape.doubt for shape in self._used() if shape.columns is None), ""):
            return unknown
        return "a PIVOT's columns depend on the data" if pivots_on_data(self._statement) else ""

    def _check_in_part(self, reason: str) -> None:
        """Find what is wrong whatever the tables that are not known may hold."""
        effects, tree, cursor = self._effects, self._statement.tree, self._cursor
        doubted = (
            doubt_in(effects)
            or pivots_on_data(self._statement)
            or any(self._shapes.get(cursor, read.relation).doubt for read in effects.reads)
        )
        # VALUES is stricter outside an INSERT: it takes no DEFAULT and no mixed types.
        is_insert = isinstance(tree, exp.Insert) and not tree.find(exp.Values)
        self._leave_out(reason)
        try:
            check_syntax(cursor, self._spliced.statement())
            if is_insert and not doubted and (query := self._spliced.query()):
                self._check_types(self._binder.columns_of(query))
        except RefusedError as error:
            if not (self._excuse(error.refusal) or doubt_in(effects)):
                self._report(error, codes.REFUSED)
                return
        known = self._judge.vocabulary.functions
        for refusal, span in unknown_functions(cursor, self._statement, known):
            if not self._excuse(refusal):
                self._findings.report.add(codes.REFUSED, span, refusal.label, refusal.help)

    def _check_types(self, columns: Columns | None) -> None:
        if not (fields := typed_fields(self._effects, self._judge.job)):
            return
        with suppress(RefusedError):
            if columns is None and (query := self._spliced.query()):
                columns = self._binder.columns_of(query)
            check_types(fields, columns or {}, self._effects, self._findings.report)

    def _pass_over(self) -> None:
        effects, is_generated = self._effects, self._statement.role == "generated"
        if defined_name(effects) and self._attempt():
            return
        self._leave_out(f"it {'is SQL' if is_generated else 'has'} {effects.unanalysed}")
        if not effects.writes or self._statement.words[0] == "ALTER":
            reason = f"SQL in {self._judge.job.id} that cannot be analysed may alter its tables"
            self._shapes.doubt(effects.barriers, reason)

    def _attempt(self) -> bool:
        with suppress(RefusedError):
            execute(self._cursor, self._spliced.statement())
            return True
        return False

    def _leave_out(self, reason: str) -> None:
        self._findings.unchecked.append(Unchecked(self._judge.job.id, self._statement.sql, reason))
        self._lose_outputs(reason)

    def _lose_outputs(self, reason: str) -> None:
        for write in self._effects.writes:
            may_stay = self._is_spare or write.change == "ensure"
            is_made = write.change in MAKES and (
                not may_stay or self._shapes.is_new(write.relation)
            )
            if is_made or isinstance(self._statement.tree, exp.Alter):
                self._shapes.note(write.relation, Shape(None, reason))

    def _excuse(self, refusal: Refusal) -> str:
        if isinstance(refusal.error, duckdb.ParserException) and parses(
            self._cursor, self._statement
        ):
            return "a stand-in cannot take the place of one of its tables"
        return excuse_for(refusal, self._judge.step, self._judge.vocabulary.defined)

    def _report(self, error: RefusedError, code: Code) -> None:
        place = error.span or next((w.place for w in self._effects.writes), self._statement.sql)
        self._findings.report.add(code, place, error.refusal.label, error.refusal.help)
