"""The job of an action that runs: a model, an assertion or operations."""

from collections.abc import Sequence
from dataclasses import replace

from etlxc.diagnostics import Problem, codes
from etlxc.ir.jobs import Job, Script, StepSpec
from etlxc.ir.mentions import Mention
from etlxc.ir.scope import Composed
from etlxc.passes.declare.item import Item
from etlxc.passes.declare.models.actions import Assert, Assertion, BuildModel
from etlxc.passes.declare.models.declare import (
    Materialization,
    ModelSql,
    declare_model,
    managed_job,
)
from etlxc.passes.declare.sqlx.definitions import Sql
from etlxc.passes.declare.sqlx.incremental import as_dataform_adds, take_policy
from etlxc.passes.declare.sqlx.naming import Named
from etlxc.passes.declare.steps import RunScript


def job_of(action: Named) -> Job:
    if action.definition.is_plain_sql:
        scope = action.item.scope
        action.item.scope = replace(scope, code=replace(scope.code, is_on=False))
    body = body_of(action)
    match action.type:
        case "table" | "view" | "incremental" | "snapshot" as kind:
            return _model(action, kind, body)
        case "assertion":
            return _assertion(action, body)
    return replace(managed_job(action.item, "operations", RunScript(body)), managed=False)


def body_of(action: Named) -> Script:
    span = action.definition.span
    statements = [Composed(tuple(parts), parts[0]) for parts in action.definition.body]
    if statements:
        return script_of(action.item, statements)
    if action.is_dataform and action.type == "operations":
        return script_of(action.item, [Mention("", span)])  # it only gathers dependencies
    advice = "write its SQL, or set `disabled: true`"
    raise Problem(codes.BAD_SQLX, span, "this action has no SQL", advice)


def script_of(item: Item, statements: Sequence[Sql | Composed]) -> Script:
    return Script(tuple(statements), item.scope, statements[0])


def _model(action: Named, kind: Materialization, body: Script) -> Job:
    item, keys, definition = action.item, action.item.keys, action.definition
    pre = [*keys.mentions("preOperations"), *definition.pre]
    post = [*keys.mentions("postOperations"), *definition.post]
    sql = ModelSql(body, *(script_of(item, each) if each else None for each in (pre, post)))
    if kind != "incremental":
        return declare_model(item, kind, sql)
    policy = take_policy(keys) if action.is_dataform else None
    job = declare_model(item, kind, sql)
    steps = []
    for step in job.steps:
        if isinstance(step.action, BuildModel):
            build = as_dataform_adds(step.action, action)
            build = replace(build, on_schema_change=policy or build.on_schema_change)
            step = replace(step, action=build)
        steps.append(step)
    unread = keys.unread()
    metadata = {key: value for key, value in job.metadata.items() if key in unread}
    return replace(job, steps=tuple(steps), metadata=metadata)


def _assertion(action: Named, query: Script) -> Job:
    item, target = action.item, action.target
    message = f"assertion failed: {item.heading.title}"
    if not action.is_dataform:
        check = Assert(Assertion(query, message))
        return managed_job(item, "assertion", check, checks_data=True, asserts=True, loads=False)
    # Dataform keeps the query as a view, and lets readers of the checked tables go on.
    view = replace(query, wrap=(f"CREATE OR REPLACE VIEW {target.sql()} AS\n", ""))
    rows = script_of(item, [Composed((f"FROM {target.sql()}",), query.place)])
    job = managed_job(item, "assertion", Assert(Assertion(rows, message)), asserts=True)
    *prepare, check_step = job.steps
    create = StepSpec("view", RunScript(view), target.connection)
    return replace(job, steps=(*prepare, create, check_step))
