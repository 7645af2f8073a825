"""`etlxc test`: run one item at a time on made-up rows, and compare what it gives."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import datetime

from etlxc.binding.samples import DEFAULT_DATE, Samples
from etlxc.binding.scratch_database import ScratchDatabase
from etlxc.binding.unit.case import run_case
from etlxc.binding.unit.inputs import CaseContext
from etlxc.binding.unit.outcomes import Outcome
from etlxc.binding.unit.preparation import Upstream
from etlxc.binding.unit.subjects import Subject, Subjects
from etlxc.compiler import Compilation
from etlxc.diagnostics import Report
from etlxc.ir.unit_tests import UnitTest

DEFAULT_TIMEOUT = 60


def run_tests(
    compilation: Compilation,
    tests: Sequence[UnitTest] | None = None,
    *,
    timeout: float = DEFAULT_TIMEOUT,
) -> Iterator[Outcome]:
    """Run these tests, or all of the pipeline's. `timeout` is in seconds, for each step."""
    if tests is None:
        tests = compilation.analysis.pipeline.declared(UnitTest)
    subjects = Subjects(compilation)
    reports = {test: Report() for test in tests}
    found: dict[UnitTest, Subject] = {}
    for test, report in reports.items():
        with report:
            found[test] = subjects.find(test, report)
    with closing(ScratchDatabase()) as scratch:
        upstream = Upstream(compilation, scratch, found.values())
        for test, report in reports.items():
            failure = ""
            if not report.broken:
                subject = found[test]
                context = CaseContext(
                    test, subject, scratch, _samples(test, subject), report, timeout
                )
                with report:
                    failure = run_case(context, upstream)
            yield Outcome(test, failure, report.diagnostics)


def _samples(test: UnitTest, subject: Subject) -> Samples:
    own_date = datetime.fromisoformat(subject.job.date) if subject.job.date else None
    return Samples(test.date or own_date or DEFAULT_DATE, test.environment)
