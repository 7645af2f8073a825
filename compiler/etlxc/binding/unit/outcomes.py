"""How a test ended."""

from collections import Counter
from collections.abc import Iterable
from textwrap import indent
from typing import Literal, NamedTuple

from etlxc.diagnostics import Diagnostic
from etlxc.ir.unit_tests import UnitTest

Status = Literal["passed", "failed", "invalid"]


class Outcome(NamedTuple):
    test: UnitTest
    # The rows that differ, or the model's error.
    failure: str
    # What is wrong with the test itself.
    diagnostics: tuple[Diagnostic, ...]

    @property
    def status(self) -> Status:
        if any(diagnostic.severity == "error" for diagnostic in self.diagnostics):
            return "invalid"
        return "failed" if self.failure else "passed"

    def describe(self) -> str:
        line = f"{self.status:8}{self.test.id}"
        if self.status != "passed":
            line += f" ({self.test.place.locate().describe()})"
        return f"{line}\n\n{indent(self.failure, '    ')}\n" if self.failure else line


def summary(outcomes: Iterable[Outcome]) -> str:
    counts = Counter(outcome.status for outcome in outcomes)
    listed = ", ".join(f"{counts[s]:,} {s}" for s in sorted(counts, reverse=True))
    return listed or "no tests: add a section with `runs_as: TESTS`"
