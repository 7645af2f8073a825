"""Describe each data check of a plan, for the page's Quality tab."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from etlx_plan.operations import Guard, Rule, Write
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
    # What its query reads. None if the plan, which is then of format 1, does not say.
    tables: Sequence[str] | None
    description: str
    effect: Effect
    # What causes the effect, such as "it finds a row".
    when: str
    sql: str
    fix: str = ""
    message: str = ""


def quality_rules(node: Node) -> Iterator[QualityRule]:
    """A node's quality rules, assertions and validations. Conditions are left out."""
    for step in node.steps:
        yield from (_from_rule(rule, node) for rule in find_all(Rule, step))
        # A model of format 1 holds its assertions once for each way of building it.
        guards = {(guard.query.sql, guard.message): guard for guard in find_all(Guard, step)}
        # These read a model's new rows from a staging table, on their way into the model's table.
        staged = [
            guard
            for write in find_all(Write, step)
            for guard in (write.key_check, write.window and write.window.check)
        ]
        for guard in guards.values():
            if guard.expect != "true":
                yield _from_guard(
                    guard, node, node.writes if guard in staged else guard.query.reads
                )


def _from_rule(rule: Rule, node: Node) -> QualityRule:
    violations = f"more than {rule.threshold:,.15g} violations" if rule.threshold else "a violation"
    return QualityRule(
        job=node.id,
        tables=rule.query.reads,
        description=node.description,
        effect="fails" if rule.severity == "error" else "warns",
        when=f"it counts {violations}{' after the fix' if rule.fix else ''}",
        sql=display_lines(rule.query.sql),
        fix=";\n".join(display_lines(sql.sql) for sql in find_all(Sql, rule.fix)),
    )


def _from_guard(guard: Guard, node: Node, tables: Sequence[str] | None) -> QualityRule:
    found = f"more than {counted(guard.threshold, 'row')}" if guard.threshold else "a row"
    return QualityRule(
        job=node.id,
        tables=tables,
        description=node.description if role_of(node) == "check" else "",
        effect=_EFFECTS[guard.otherwise],
        when=f"it finds {'no row' if guard.expect == 'rows' else found}",
        sql=display_lines(guard.query.sql),
        message=display(guard.message),
    )
