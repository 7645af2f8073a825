"""One test: load its inputs, run its model, and compare the result."""

from dataclasses import replace

import duckdb

from etlx_exec.executor import StepResult
from etlxc.binding.messages import ErrorDetails
from etlxc.binding.types import store_of
from etlxc.binding.unit.comparison import compare
from etlxc.binding.unit.differences import as_table
from etlxc.binding.unit.inputs import CaseContext, Inputs
from etlxc.binding.unit.preparation import Upstream
from etlxc.binding.unit.running import run_in_scratch
from etlxc.diagnostics.redaction import redact
from etlxc.ir.effects import AnalysedStep
from etlxc.sql.relations import Relation


def run_case(context: CaseContext, upstream: Upstream) -> str:
    """Return why the test failed, or "". A mistake in the test itself goes to the report."""
    inputs = Inputs(context, upstream)
    output = inputs.roles.output(context.test)
    skipped: dict[str, str] = {}
    try:
        inputs.load()
        if context.report.broken:
            return ""
        for step in context.subject.steps:
            if step.spec.skipped_with not in skipped:
                result = run_in_scratch(_without_ungiven(step, inputs), context)
                if result.status == "failed":
                    return _explained(result, inputs)
                if result.status == "skipped":
                    skipped[step.spec.name] = f"step {step.spec.name} was skipped: {result.message}"
        failure = _difference(context, inputs, output)
    except duckdb.Error as error:
        failure = ErrorDetails.of(error).label
    return failure and "\n".join([*skipped.values(), failure])


def _without_ungiven(step: AnalysedStep, inputs: Inputs) -> AnalysedStep:
    """Leave out each relationship to a table that the test does not give."""
    action, known = step.spec.action, inputs.given.keys() | inputs.roles.written.keys()
    ungiven = [
        script
        for script in action.relationships()
        if any(
            read.relation.id not in known for each in step.scripts[script] for read in each.reads
        )
    ]
    if not ungiven:
        return step
    return replace(step, spec=replace(step.spec, action=action.split(ungiven)[0]))


def _explained(result: StepResult, inputs: Inputs) -> str:
    lines = [result.message.partition("\n\tCandidate functions")[0], result.where]
    guessed = inputs.guessed()
    if guessed and result.message.startswith(("Binder Error", "Conversion Error")):
        lines.append(
            f"The types of `{inputs.roles.all[guessed[0]].name}` were taken from its rows. "
            "To set them, describe it in SOURCES, or give it as SQL."
        )
    return redact("\n".join(filter(None, lines)))


def _difference(context: CaseContext, inputs: Inputs, output: Relation) -> str:
    ordered = context.test.ordered
    if ordered is None:
        ordered = output.id not in inputs.given and inputs.roles.sorts(output)
    loose_text = store_of(output).has_few_types or inputs.holds_text(output)
    with context.connection() as cursor:
        expect, table = context.bound(context.test.expect, cursor), context.scratch.name(output)
        found = compare(cursor, table, expect, ordered=ordered, loose_text=loose_text)
    return as_table(found) if found else ""
