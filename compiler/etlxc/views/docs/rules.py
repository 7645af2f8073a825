"""Describe each data check of a plan, for the page's Quality tab."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from etlx_plan.operations import Guard, Rule
from etlx_plan.plan import Node
from etlx_plan.statement import Sql
from etlx_plan.text import display, display_lines
from etlx_plan.walk import find_all
from etlx_plan.wording import counted
from etlxc.views.graph.dag import role_of

Effect = Literal["fails", "warns", "skips"]
_EFFECTS: dict[str, Effect] = {"fail": "fails", "warn": "warns", "skip": "skips"}


class QualityRule(Struct, frozen=True):
    job: str
    tables: Sequence[str]
    says: str
    effect: Effect
    # What sets off the effect.
    when: str
    sql: str
    fix: str = ""
    message: str = ""


def quality_rules(node: Node) -> Iterator[QualityRule]:
    """A node's quality rules, assertions and validations. Conditions are left out."""
    is_check = role_of(node) == "check"
    tables = node.reads if is_check else node.writes or node.reads
    for step in node.steps:
        yield from (_counting(rule, node, tables) for rule in find_all(Rule, step))
        # A model holds its assertions once for each way of building it.
        guards = {guard.query.sql: guard for guard in find_all(Guard, step)}
        for guard in guards.values():
            if guard.expect != "true":
                yield _guarding(guard, node, tables, node.description if is_check else "")


def _counting(rule: Rule, node: Node, tables: Sequence[str]) -> QualityRule:
    violations = f"more than {rule.threshold:,.15g} violations" if rule.threshold else "a violation"
    return QualityRule(
        job=node.id,
        tables=tables,
        says=node.description,
        effect="fails" if rule.severity == "error" else "warns",
        when=f"it counts {violations}{' after the fix' if rule.fix else ''}",
        sql=display_lines(rule.query.sql),
        fix=";\n".join(display_lines(sql.sql) for sql in find_all(Sql, rule.fix)),
    )


def _guarding(guard: Guard, node: Node, tables: Sequence[str], description: str) -> QualityRule:
    found = f"more than {counted(guard.threshold, 'row')}" if guard.threshold else "a row"
    return QualityRule(
        job=node.id,
        tables=(guard.subject.dataset,) if guard.subject and guard.subject.dataset else tables,
        says=description,
        effect=_EFFECTS[guard.otherwise],
        when=f"it finds {'no row' if guard.expect == 'rows' else found}",
        sql=display_lines(guard.query.sql),
        message=display(guard.message),
    )
