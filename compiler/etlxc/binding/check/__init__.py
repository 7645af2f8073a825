"""`etlxc check`: bind every statement, in the order of a run, against empty tables."""

from contextlib import ExitStack, closing
from dataclasses import dataclass

import duckdb

from etlxc.binding.check.findings import Findings, Unchecked
from etlxc.binding.check.order import CHECKED, record_key, shared_out
from etlxc.binding.check.reuse import Jobs
from etlxc.binding.check.uncheckable import TOO_COSTLY
from etlxc.binding.scratch_database import Columns, ScratchDatabase
from etlxc.cache.workers import start_workers, workers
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


def check_pipeline(
    compilation: Compilation, *, strict: bool = False, processes: int = 1
) -> CheckResult:
    """`processes` is as for `compile_pipeline`, whose records the check uses and adds to."""
    findings = Findings(Report(strict=strict))
    analysis, order = compilation.analysis, compilation.links.order
    with ExitStack() as checking:
        scratch = checking.enter_context(closing(ScratchDatabase()))
        jobs = Jobs(compilation, scratch, findings)
        if records := compilation.records:
            checking.enter_context(records.in_later_use(CHECKED))
            checking.enter_context(workers(records, processes))
            if processes > 1:
                # Importing DuckDB starts threads, and none may run at a fork. A worker inherits the
                # scratch database, because the sandbox does not let it start one.
                duckdb.execute("SET threads = 1")
                keys = (record_key(analysis, position) for position in order)
                start_workers(sum(key not in records for key in keys if key))
        for position in shared_out(analysis, order):
            jobs.bind(position)
    diagnostics = tuple(sorted((*compilation.diagnostics, *findings.report.diagnostics)))
    if any(each.reason == TOO_COSTLY for each in findings.unchecked):
        compilation.project.is_repeatable = False
    types = jobs.checker.shapes.certain_columns()
    return CheckResult(diagnostics, findings.statements, tuple(findings.unchecked), types)
