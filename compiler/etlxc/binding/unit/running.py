"""Run a step in the scratch database, with the runtime's own interpreter."""

from contextlib import nullcontext
from dataclasses import replace

import duckdb
import msgspec

from etlx_exec import delivery
from etlx_exec.engine.attempt import Attempt
from etlx_exec.engine.instance import Instance
from etlx_exec.engine.notes import Notes
from etlx_exec.engine.session import Session
from etlx_exec.engine.step import run_step
from etlx_exec.executor import RunFacts, StepRequest, StepResult
from etlx_exec.stopping import Stop
from etlx_exec.values import Redirect, Values
from etlx_plan.plan import Step
from etlx_plan.text import Text, display
from etlxc.binding.samples import Samples
from etlxc.binding.scratch_database import Cursor, ScratchDatabase
from etlxc.binding.splicing import Spliced, has_stand_in
from etlxc.binding.unit.inputs import CaseContext
from etlxc.diagnostics import Report
from etlxc.ir.effects import AnalysedStep, Effects
from etlxc.ir.jobs import Job
from etlxc.passes.emit.lowering import Facts
from etlxc.passes.emit.steps import lower_step


class _ScratchInstance(Instance):
    """Gives the interpreter the scratch connection, to which every store is already attached."""

    reuses_cursors = False

    def __init__(self, cursor: Cursor) -> None:
        self.broken = False
        self.notes = Notes()
        self._cursor = cursor

    def cursor(self) -> Cursor:
        return self._cursor

    def take_cursor(self, alias: str) -> None:
        return None

    def other_stores(self, cursor: Cursor | None = None) -> dict[str, str]:
        return {}

    def detach_idle(self) -> None:
        pass

    def note(self, error: duckdb.Error) -> None:
        pass


class _Unfilled(Values):
    """Only holes in names remain, and stand-ins spell those as placeholders."""

    def fill(self, text: Text, redirect: Redirect | None = None) -> str:
        return display(text)


def run_in_scratch(step: AnalysedStep, context: CaseContext) -> StepResult:
    job, scratch, samples, seconds = (
        context.subject.job,
        context.scratch,
        context.samples,
        context.seconds,
    )
    stop = Stop(timeout=seconds)
    with scratch.step(step, seconds) as cursor:
        lowered = _lowered(step, job, scratch, samples)
        run = RunFacts(run_id="test", date=samples.date, started=samples.date)
        attempt = Attempt(StepRequest(run=run, node=job.id, step=lowered), stop, lambda _: None)
        attempt.values = _Unfilled(run)
        session = Session(attempt, _ScratchInstance(cursor), 0)
        return run_step(attempt, nullcontext(session), delivery.perform)


def _lowered(step: AnalysedStep, job: Job, scratch: ScratchDatabase, samples: Samples) -> Step:
    def stand_in(effects: Effects) -> Effects:
        sql = Spliced(effects, scratch, samples).statement()
        return replace(
            effects,
            statement=replace(effects.statement, sql=sql),
            writes=[write._replace(may_be_sqlite=False) for write in effects.writes],
            edits=[],
            extensions=(),
        )

    scripts = {
        script: [stand_in(effects) for effects in statements if has_stand_in(effects)]
        for script, statements in step.scripts.items()
    }
    stores = {each.store.id: each.store for each in step.attachments() if each.store}
    lowered = lower_step(
        replace(step, scripts=scripts), job, Facts(stores, {}, frozenset(), Report())
    )
    # Files have stand-ins in a database of their own, and a transaction can write only one
    # database.
    return msgspec.structs.replace(lowered, connect=(), atomic=False, private=True)
