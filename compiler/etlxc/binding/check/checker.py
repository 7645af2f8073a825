"""Walk a pipeline's steps, binding every branch of each."""

from collections import deque
from collections.abc import Collection, Sequence
from itertools import chain

import duckdb
from sqlglot import exp

from etlxc.binding.check.binder import Binder
from etlxc.binding.check.findings import Findings
from etlxc.binding.check.shapes import Shape, Shapes
from etlxc.binding.check.statements import ErrorHandler, KnownNames, StepChecker, needed_by
from etlxc.binding.messages import ERRORS_AS_JSON, ErrorDetails
from etlxc.binding.scratch_database import ScratchDatabase
from etlxc.binding.splicing import defined_name, has_stand_in
from etlxc.compiler import Compilation
from etlxc.diagnostics import codes
from etlxc.ir.effects import MAKES, AnalysedStep, Effects
from etlxc.ir.jobs import Job, Recovery, Script

_STEP_SECONDS = 30
# The optimiser would evaluate constant expressions, which can take any amount of time.
_SETUP = f"{ERRORS_AS_JSON}; PRAGMA disable_optimizer"
_ON_ROWS = (exp.Query, exp.Insert, exp.Update, exp.Delete, exp.Merge, exp.Copy)


class Checker:
    def __init__(
        self, compilation: Compilation, scratch: ScratchDatabase, findings: Findings
    ) -> None:
        self.shapes = Shapes(compilation, scratch)
        self._scratch, self._findings = scratch, findings
        unusual = (effects for job in compilation.analysis.footprints for effects in job.unusual)
        self._known_names = KnownNames(set(map(defined_name, unusual)) - {""})

    def bind(
        self, job: Job, steps: Sequence[AnalysedStep], maintenance: Collection[list[Effects]] = ()
    ) -> None:
        for step in steps:
            self._known_names.defined.update(filter(None, map(defined_name, step.statements())))
            try:
                self._bind_step(job, step, maintenance if step is steps[-1] else ())
            except duckdb.Error as error:
                label = f"in its step {step.spec.name}: {ErrorDetails.of(error).label}"
                self._findings.report.add(codes.REFUSED, job.place, label)
                for write in (write for effects in step.statements() for write in effects.writes):
                    self.shapes.note(
                        write.relation, Shape(None, f"it follows an error in {job.id}")
                    )
            self.shapes.end_step()

    def _bind_step(
        self, job: Job, step: AnalysedStep, maintenance: Collection[list[Effects]]
    ) -> None:
        is_reusable = all(map(_leaves_no_trace, chain(step.statements(), *maintenance)))
        with self._scratch.step(step, _STEP_SECONDS, _SETUP, leaves_no_trace=is_reusable) as cursor:
            binder = Binder(cursor, self._scratch, self.shapes)
            _StepWalk(StepChecker(job, step, binder, self._known_names, self._findings)).bind(
                maintenance
            )


def is_plain(effects: Effects) -> bool:
    """Whether binding it uses only the tables that it names, and changes only their shapes."""
    if not has_stand_in(effects):
        return True
    tree = effects.statement.tree
    if effects.category != "work" or effects.unanalysed:
        return False
    if isinstance(tree, exp.Create):
        return bool(effects.writes) and isinstance(tree.expression, exp.Query)
    return bool(effects.writes) if isinstance(tree, exp.Drop) else isinstance(tree, _ON_ROWS)


def _leaves_no_trace(effects: Effects) -> bool:
    """Whether binding it changes nothing that belongs to the connection, such as a TEMP table."""
    return is_plain(effects) and not any(write.relation.local for write in effects.writes)


class _StepWalk:
    def __init__(self, checker: StepChecker) -> None:
        self._checker, self._step, self._shapes = checker, checker.step, checker.binder.shapes

    def bind(self, maintenance: Collection[list[Effects]]) -> None:
        spec = self._step.spec
        if spec.before:
            self._scripts([spec.before.script], spec.before.recovery)
        guards = [check.query for check in spec.checks]
        # A guard may read the table that the step makes on its first run.
        late = [g for g in guards if any(map(self._missing_inputs, self._step.scripts[g]))]
        self._scripts([guard for guard in guards if guard not in late])
        self._scripts(spec.action.scripts(), spec.recovery)
        self._scripts(late)
        self._checker.check_keys()
        for effects in (effects for statements in maintenance for effects in statements):
            self._checker.check(effects, may_not_run=True)
        if spec.after:
            self._scripts([spec.after.script], spec.after.recovery)

    def _scripts(self, scripts: Sequence[Script], recovery: Recovery | None = None) -> None:
        """Bind scripts, with their fallback where a first run needs it, or else last."""
        fallback = deque(self._step.scripts[recovery.script] if recovery else ())
        made = {w.relation.id for each in fallback for w in each.writes if w.change in MAKES}

        def fall_back() -> None:
            while fallback:
                self._checker.check(fallback.popleft(), may_not_run=True)

        handler = ErrorHandler(recovery.pattern, fall_back) if recovery else None
        for script in (script for script in scripts if not script.is_fixed):
            for effects in self._step.scripts[script]:
                if made and made & self._missing_inputs(effects):
                    fall_back()
                self._checker.check(effects, may_not_run=script.alternative, handler=handler)
        fall_back()

    def _missing_inputs(self, effects: Effects) -> set[str]:
        return {relation.id for relation in needed_by(effects) if self._shapes.is_new(relation)}
