"""DATA_QUALITY: rules that count violations, and may repair them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from sqlglot import exp

from etlx_plan.operations import Rule
from etlx_plan.plan import Work
from etlx_plan.statement import Sql
from etlxc.dataflow.references import is_aggregate
from etlxc.diagnostics import Problem, codes
from etlxc.ir.jobs import Action, Job, Lowering, Script
from etlxc.passes.declare.item import Item, Section
from etlxc.passes.declare.kinds import each_job
from etlxc.passes.declare.steps import RunScript, single_step
from etlxc.sql import holes
from etlxc.sql.parsing import parse_tree
from etlxc.sql.tokens import tokens_of


@dataclass(frozen=True)
class CountViolations(Action):
    query: Script
    returns_rows: bool
    fix: Script | None
    column: str
    threshold: float
    severity: Literal["error", "warn"]

    def scripts(self) -> Sequence[Script]:
        return (self.query, self.fix) if self.fix else (self.query,)

    def lower(self, sql: Lowering) -> Work:
        fix = sql.operations(self.fix) if self.fix else ()
        query = sql.query(self.query)
        answer: Literal["aggregate", "value", "rows"] = "rows"
        if not self.returns_rows:
            answer = "aggregate" if _is_aggregated(query, self.column or "total") else "value"
        rule = Rule(query, self.column, self.threshold, self.severity, fix, answer)
        return Work(operations=(rule,))


def _is_aggregated(query: Sql, column: str) -> bool:
    """Whether an aggregate gives the count, directly or through subqueries and CTEs."""
    text = holes.from_lines(query.sql)
    tree = parse_tree(text, tokens_of(text))
    selects = list(tree.find_all(exp.Select)) if tree else []
    if not selects:
        return False
    outputs = [output for select in selects for output in select.expressions]
    first = next((select for select in selects if not select.is_star), selects[0]).expressions
    pending = list(first) if len(first) == 1 else _named(outputs, {column.lower()})
    seen: set[str] = set()
    while pending:
        if any(is_aggregate(node) for output in pending for node in output.walk()):
            return True
        names = {used.name.lower() for output in pending for used in output.find_all(exp.Column)}
        pending = _named(outputs, names - seen)
        seen |= names
    return False


def _named(outputs: list[exp.Expr], names: set[str]) -> list[exp.Expr]:
    return [output for output in outputs if output.alias_or_name.lower() in names]


def declare(section: Section) -> list[object]:
    return each_job(section, _job)


def _job(item: Item) -> Job:
    keys = item.keys
    check_only, fix_only = keys.flag("check_only"), keys.flag("fix_only")
    warns = keys.choice("severity", ("error", "warn", "warning")) in ("warn", "warning")
    column, threshold = keys.text("column"), float(keys.number("threshold") or 0)
    keys.allow("query", "bad_rows", "fix_quality_err")
    if check_only and fix_only:
        label = "`check_only` and `fix_only` leave nothing to do"
        raise Problem(codes.BAD_VALUE, keys.place.child("fix_only"), label, "keep one of them")
    action: Action
    if fix_only:
        action = RunScript(item.required_script("fix_quality_err"))
    else:
        fix = None if check_only else item.script("fix_quality_err")
        rows = item.script("bad_rows")
        if rows and (other := next(filter(keys.entry, ("query", "column")), None)):
            label = f"`bad_rows` counts its own rows, so `{other}` would have no effect"
            place = keys.place.child(other, on_key=True)
            raise Problem(codes.BAD_VALUE, place, label, "keep one of them")
        query = rows or item.required_script("query")
        severity: Literal["error", "warn"] = "warn" if warns else "error"
        action = CountViolations(query, bool(rows), fix, column, threshold, severity)
    step = single_step(item, action)
    return item.job("data_quality", [step], checks_data=not (warns or fix_only), loads=False)
