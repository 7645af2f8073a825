"""Check items that have `file`, for which the Go ETLX runs only `load`."""

from etlxc.diagnostics import Report, codes
from etlxc.diagnostics.suggestions import Suggestion
from etlxc.ir.effects import AnalysedStep
from etlxc.ir.sources import GivenFile
from etlxc.sql.relations import file_relation


def check_given_file(given: GivenFile, steps: list[AnalysedStep], report: Report) -> None:
    """Here the earlier steps run too, and one that writes the file would destroy an input."""
    file = file_relation(given.path).id
    earlier = [step for step in steps if step.spec.name != "load"]
    for step in earlier:
        if any(write.relation.id == file for each in step.statements() for write in each.writes):
            name = step.spec.name
            label = f"`{name}` would overwrite this file, where the Go ETLX would only load it"
            advice = f"write `path` if `{name}` should write it; remove `{name}_sql` if it is given"
            report.add(codes.TWO_READINGS, given.key, label, Suggestion(advice, "file", "path"))
            return
    if earlier and len(earlier) < len(steps):
        label = f"`{earlier[0].spec.name}` runs here, where the Go ETLX would run only `load`"
        advice = "write `path` if every step should run; else remove the other steps"
        report.add(codes.DIFFERS_FROM_GO, given.key, label, Suggestion(advice, "file", "path"))
