"""DATA_QUALITY: rules that count violations, and may repair them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from etlx_plan.operations import Rule
from etlx_plan.plan import Work
from etlxc.diagnostics import Problem, codes
from etlxc.ir.jobs import Action, Job, Lowering, Script
from etlxc.passes.declare.item import Item, Section
from etlxc.passes.declare.kinds import each_item
from etlxc.passes.declare.steps import RunScript, single_step


@dataclass(frozen=True)
class CountViolations(Action):
    query: Script
    fix: Script | None = None
    column: str = ""
    threshold: float = 0
    severity: Literal["error", "warn"] = "error"

    def scripts(self) -> Sequence[Script]:
        return (self.query, self.fix) if self.fix else (self.query,)

    def lower(self, sql: Lowering) -> Work:
        fix = sql.operations(self.fix) if self.fix else ()
        rule = Rule(sql.query(self.query), self.column, self.threshold, self.severity, fix)
        return Work(operations=(rule,))


def declare(section: Section) -> Iterable[Job]:
    return each_item(section, _job)


def _job(item: Item) -> Job:
    keys = item.keys
    check_only, fix_only = keys.flag("check_only"), keys.flag("fix_only")
    warns = keys.choice("severity", ("error", "warn", "warning")) in ("warn", "warning")
    column, threshold = keys.text("column"), float(keys.number("threshold") or 0)
    keys.allow("query", "fix_quality_err")
    if check_only and fix_only:
        label = "`check_only` and `fix_only` leave nothing to do"
        raise Problem(codes.BAD_VALUE, keys.place.child("fix_only"), label, "keep one of them")
    action: Action
    if fix_only:
        action = RunScript(item.required_script("fix_quality_err"))
    else:
        fix = None if check_only else item.script("fix_quality_err")
        query = item.required_script("query")
        action = CountViolations(query, fix, column, threshold, "warn" if warns else "error")
    step = single_step(item, action)
    return item.job("data_quality", [step], checks_data=not (warns or fix_only), loads=False)
