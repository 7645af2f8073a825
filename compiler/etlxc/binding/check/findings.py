"""What a check found, and what it had to leave out."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from etlx_plan.wording import counted
from etlxc.diagnostics import Place, Report

_SHOWN = 5


class Unchecked(NamedTuple):
    node: str
    place: Place
    reason: str


@dataclass
class Findings:
    report: Report = field(default_factory=Report)
    statements: int = 0
    unchecked: list[Unchecked] = field(default_factory=list)

    @property
    def problems(self) -> int:
        return self.report.count + len(self.unchecked)


def summary(statements: int, unchecked: Sequence[Unchecked], *, in_full: bool = False) -> str:
    """List the statements that were not checked, grouped by cause."""
    by_reason: dict[str, list[Unchecked]] = defaultdict(list)
    for each in unchecked:
        by_reason[each.reason].append(each)
    lines = []
    for reason, group in by_reason.items():
        group.sort(key=lambda each: (each.place.locate().file.path, each.place.locate().start))
        shown = group if in_full else group[:_SHOWN]
        lines.append(f"not checked: {reason}")
        lines += [f"  {each.place.locate().describe()}  {each.node}" for each in shown]
        if len(shown) < len(group):
            lines.append(f"  and {len(group) - len(shown):,} more (--verbose lists them)")
    if unchecked:
        share = f"{math.ceil(100 * len(unchecked) / statements)}%"
        lines.append(f"{counted(len(unchecked), 'statement')} ({share}) could not be checked")
    if any("SOURCES" in reason for reason in by_reason):
        lines[-1] += ": run `etlxc sources --write` to describe the sources"
    lines.append(f"checked {statements - len(unchecked):,} of {counted(statements, 'statement')}")
    return "\n".join(lines)
