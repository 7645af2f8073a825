"""`etlxc check`: bind every statement, in the order of a run, against empty tables."""

from contextlib import closing
from dataclasses import dataclass

from etlxc.binding.check.checker import Checker
from etlxc.binding.check.findings import Findings, Unchecked
from etlxc.binding.check.uncheckable import TOO_COSTLY
from etlxc.binding.scratch_database import Columns, ScratchDatabase
from etlxc.compiler import Compilation
from etlxc.diagnostics import Diagnostic, Report


@dataclass(frozen=True)
class CheckResult:
    # These include the compile's warnings.
    diagnostics: tuple[Diagnostic, ...]
    statements: int
    unchecked: tuple[Unchecked, ...]
    # By dataset id, the columns and types at the end of a run. Those in doubt are left out.
    types: dict[str, Columns]

    @property
    def failed(self) -> bool:
        return any(diagnostic.severity == "error" for diagnostic in self.diagnostics)


def check_pipeline(compilation: Compilation, *, strict: bool = False) -> CheckResult:
    findings = Findings(Report(strict=strict))
    with closing(ScratchDatabase()) as scratch:
        checker = Checker(compilation, scratch, findings)
        for position in compilation.links.order:
            job = compilation.analysis.jobs[position]
            checker.bind(job.job, job.steps, job.maintenance.values())
    diagnostics = tuple(sorted((*compilation.diagnostics, *findings.report.diagnostics)))
    if any(each.reason == TOO_COSTLY for each in findings.unchecked):
        compilation.project.is_repeatable = False
    types = checker.shapes.certain_columns()
    return CheckResult(diagnostics, findings.statements, tuple(findings.unchecked), types)
