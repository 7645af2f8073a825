"""Pick the headings that count."""

from collections.abc import Callable, Sequence

from etlxc.diagnostics import Report, codes
from etlxc.ir.document import Heading
from etlxc.passes.declare.accounting import warn_of_credentials
from etlxc.passes.declare.keys import Keys, is_active
from etlxc.passes.declare.sites import NOWHERE


def active_headings(
    headings: Sequence[Heading],
    report: Report,
    repeats_matter: Callable[[Heading], bool] = lambda heading: True,
) -> list[Heading]:
    """The active ones whose metadata could be read. Reports their faults, and repeated titles."""
    active = []
    seen: dict[str, Heading] = {}
    for heading in headings:
        with report:
            is_sound = heading.stamp or heading.whole_stamp
            if not (is_sound or is_active(heading)):
                for problem in heading.problems:
                    # A repeated block may be the next item's, under a heading that is mistyped.
                    code = (
                        problem.code if problem.code == codes.REPEATED else codes.FAULT_IN_INACTIVE
                    )
                    report.add(code, problem.place, problem.label, problem.help)
                for each in (heading, *heading.items):
                    warn_of_credentials(
                        Keys.of(each, NOWHERE), each.metadata.keys() - {"description"}, report
                    )
                continue
            problems = () if is_sound else heading.problems
            for problem in problems:
                report.record(problem)
            first = seen.setdefault(heading.title, heading)
            if first is not heading and repeats_matter(first) and repeats_matter(heading):
                label = f'"{heading.title}" is already a heading at {first.span.describe()}'
                advice = "rename one of them, or set `active: false` on one"
                report.add(codes.REPEATED, heading.span, label, advice)
            elif not problems:
                active.append(heading)
    return active
