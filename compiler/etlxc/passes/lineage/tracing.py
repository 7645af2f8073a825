"""Follow a run, job by job, and keep what each statement does to the catalog."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise

from etlx_plan.datasets import FILE_STORE
from etlxc.dataflow.builder import frame_of
from etlxc.dataflow.catalog import Catalog
from etlxc.dataflow.context import Context, Macro
from etlxc.dataflow.frames import stacked, unknown_frame
from etlxc.dataflow.statements import StatementTracer, UntraceableError
from etlxc.diagnostics import Report
from etlxc.ir.effects import MAKES, AnalysedJob, AnalysedStep, Effects, Read
from etlxc.ir.links import Input
from etlxc.ir.questions import digest
from etlxc.passes.lineage.checks import DocumentationCheck, report_missing
from etlxc.passes.lineage.doubts import Doubts
from etlxc.passes.lineage.notes import ColumnNote, DatasetNote, Notes
from etlxc.passes.lineage.querydocs import FieldColumn, find_querydoc
from etlxc.passes.lineage.stored_views import StoredViews
from etlxc.sql.names import fold_case
from etlxc.sql.relations import Relation, file_relation

# A QueryDoc's column, and the reads of its statement.
_Documented = tuple[FieldColumn, Sequence[Read]]


class Tracer:
    def __init__(self, report: Report) -> None:
        self.catalog = Catalog()
        self.notes: Notes = defaultdict(DatasetNote)
        self._report = report
        # The ids of the datasets that have been changed after the job that first used them.
        self.changed: set[str] = set()
        self.views = StoredViews(self.catalog, self._trace_again)
        self.doubts = Doubts(self.catalog, self.changed)
        # The columns of QueryDocs that the step has put in its local tables.
        self._carried: list[_Documented] = []
        # A digest of the statements that have defined a macro so far.
        self.macros = b""
        self._has_missed = False

    def trace_job(self, analysed: AnalysedJob, all_reads: Mapping[str, Input]) -> bool:
        """Returns whether it found nothing amiss."""
        reported, self._has_missed = self._report.count, False
        self.changed.update(
            dataset for dataset in analysed.writes if self.catalog.versions(dataset)
        )
        self._note_job(analysed)
        for step in analysed.steps:
            self._follow_globs(analysed, all_reads)
            may_skip = any(check.otherwise == "skip" for check in step.spec.checks)
            for script, statements in step.scripts.items():
                certain = analysed.job.loads and not script.alternative and not may_skip
                for effects in statements:
                    self._trace_statement(effects, certain)
                    self.doubts.follow(effects)
                    self.views.follow(effects)
            self._trace_files(step)
            self.catalog.end_step()
            self.doubts.end_step()
            self._carried.clear()
        return self._report.count == reported and not self._has_missed

    def _trace_statement(self, effects: Effects, certain: bool) -> None:
        if _macro_named_by(effects.statement.words):
            self.macros = digest(self.macros, effects.statement.sql.text)
        tree = effects.statement.tree
        if tree is None:
            self._trace_unanalysed(effects, effects.unanalysed, certain)
        else:
            tracer = StatementTracer(self.catalog, effects.relations, certain=certain)
            try:
                tracer.trace(tree)
                self._check(effects, tracer.context)
            except UntraceableError as error:
                self._trace_unanalysed(effects, str(error), certain)
        if effects.unanalysed:
            self.catalog.note_unanalysed(
                [store for store, may_write in effects.barriers.items() if may_write]
            )

    def _trace_again(self, effects: Effects) -> None:
        """Its warnings and descriptions were taken the first time."""
        self.changed.update(write.relation.id for write in effects.writes)
        try:
            if tree := effects.statement.tree:
                StatementTracer(self.catalog, effects.relations).trace(tree)
                return
        except UntraceableError:
            pass
        self._trace_unanalysed(effects, "SQL that is not understood", certain=True)

    def _trace_unanalysed(self, effects: Effects, reason: str, certain: bool) -> None:
        """Only the target is known, and what its QueryDoc says."""
        for write in effects.writes:
            rows = unknown_frame(f"it is written by {reason}")
            if write.change in MAKES:
                self.catalog.create(write.relation, rows, certain=certain)
            else:
                self.catalog.table(write.relation).write(rows)
            for used in effects.statement.querydocs[:1] if not write.relation.local else ():
                for field in used.document.fields:
                    if "select" in field.blocks:
                        self._list_column(write.relation, field.name)
                        self.notes[write.relation.id].add_field(field.name, field, effects.reads)
        if macro := _macro_named_by(effects.statement.words):
            self.catalog.macros[fold_case(macro)] = Macro((), None)

    def _list_column(self, relation: Relation, name: str) -> None:
        frame = self.catalog.table(relation).frame
        if frame.may_have(fold_case(name)):
            frame.assume(name)

    def _check(self, effects: Effects, context: Context) -> None:
        if context.missing:
            self._has_missed = True
            touched = [r.relation for r in effects.reads] + [w.relation for w in effects.writes]
            if not any(map(self.catalog.may_be_altered, touched)):
                for missing in context.missing:
                    report_missing(missing, effects, self._report)
        reads_local = any(read.relation.local for read in effects.reads)
        documented: list[_Documented] = []
        for used in effects.statement.querydocs:
            if found := find_querydoc(used.document, effects.statement.sql, context.selects):
                select, columns = found
                check = DocumentationCheck(effects, self.catalog, self._report)
                check.check_source(used, context.reads[select.reads])
                check.check_fields(select, columns)
                documented += [(column, effects.reads) for column in columns]
        for write in effects.writes:
            if write.relation.local:
                self._carried += documented
            elif described := self._carried * reads_local + documented:
                self._note_columns(write.relation, described)

    def _note_columns(self, relation: Relation, documented: list[_Documented]) -> None:
        """A field describes the column that takes its value unchanged, under whatever name."""
        note, rows = self.notes[relation.id], self.catalog.table(relation).latest
        by_value = {
            id(field.value): key for key, field in rows.columns.items() if field.value.inputs
        }
        for found, reads in documented:
            value, key = found.column.value, fold_case(found.column.name)
            namesake = rows.columns.get(key)
            if namesake and value.inputs.items() <= namesake.value.inputs.items():
                note.add_field(key, found.field, reads)
            elif id(value) in by_value:
                note.add_field(by_value[id(value)], found.field, reads)

    def _note_job(self, analysed: AnalysedJob) -> None:
        job = analysed.job
        for dataset, writes in analysed.writes.items() if job.loads else ():
            if not any(write.change in MAKES or write.change == "append" for write in writes):
                continue
            note = self.notes[dataset]
            for effects in analysed.statements():
                if any(write.relation.id == dataset for write in effects.writes):
                    for used in effects.statement.querydocs[:1]:
                        note.describe(used.document.description, used.document.owner)
            if document := job.query_doc:
                note.describe(document.description, document.owner)
                for field in document.fields:
                    note.add_field(field.name, field, list(analysed.reads.values()))
            note.describe(job.description, job.owner)
            for name, description in job.columns.items():
                note.columns[fold_case(name)] = ColumnNote(description)

    def _trace_files(self, step: AnalysedStep) -> None:
        """The files that an action writes. A download is like any file from outside."""
        for use in step.spec.action.files():
            relation = file_relation(use.path)
            if use.writes and use.copy_of:
                originals = [self.catalog.table(file_relation(path)).frame for path in use.copy_of]
                self.catalog.create(relation, frame_of([stacked(originals).run()]))
            elif use.writes and step.spec.action.scripts():
                self.catalog.create(relation, unknown_frame("it is not written by SQL"))

    def _follow_globs(self, analysed: AnalysedJob, all_reads: Mapping[str, Input]) -> None:
        """A path that matches files of the pipeline's own has their columns, and perhaps more."""
        matches: dict[str, list[Relation]] = defaultdict(list)
        for dataset, read in all_reads.items():
            is_made = read.relation.store == FILE_STORE and self.catalog.exists(read.relation)
            if is_made and (pattern := file_relation(read.spelling).id) != dataset:
                matches[pattern].append(read.relation)
        for pattern, files in matches.items():
            if pattern in analysed.reads:
                self.catalog.gather(analysed.reads[pattern].relation, files)


def _macro_named_by(words: Sequence[str]) -> str:
    names = (name for kind, name in pairwise(words) if kind in ("MACRO", "FUNCTION"))
    return next(names, "") if words and words[0] == "CREATE" else ""
