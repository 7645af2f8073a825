"""What `--clean`, `--drop` and `--rows` run for a node."""

import msgspec

from etlx_plan.operations import LoadExtension
from etlx_plan.plan import Maintenance, Step, Work
from etlx_plan.statement import Sql
from etlx_stores import Table
from etlxc.ir.effects import MAKES, AnalysedJob, AnalysedStep, Effects, Write
from etlxc.passes.emit.guarantees import is_atomic
from etlxc.passes.emit.lowering import Facts, ScriptLowering
from etlxc.sql import holes


def lower_maintenance(job: AnalysedJob, last: Step, facts: Facts) -> dict[Maintenance, Step] | None:
    """`last` is the node's last step, whose connection and hooks these steps share."""
    if job.job.maintenance is None:
        return None
    steps = {
        task: Step(task, main=work, private=last.private)
        for task, work in _defaults(job, facts).items()
    }
    for task, script in job.job.maintenance.items():
        sql, statements = ScriptLowering(job.maintenance, facts), job.maintenance[script]
        work = sql.work(script)
        needed = [name for effects in statements for name in effects.extensions]
        opening = (*map(LoadExtension, dict.fromkeys(needed)), *work.opening)
        operations = work.operations
        if task == "rows" and operations and isinstance(operations[-1], Sql):
            operations = (*operations[:-1], msgspec.structs.replace(operations[-1], counted=True))
        main = Work(opening, operations, work.closing)
        kept = () if task == "rows" else _kept(job, statements)
        steps[task] = Step(
            task, main=main, atomic=is_atomic(sql.enclosed), private=True, keeps=kept
        )
    return {task: step for task, step in steps.items() if task == "rows" or not job.job.protected}


def _kept(job: AnalysedJob, statements: list[Effects]) -> tuple[str, ...]:
    """What the job adds to or changes in place, and these statements are known not to touch."""
    if any(any(effects.barriers.values()) for effects in statements):
        return ()
    touched = {write.relation.id for effects in statements for write in effects.writes}
    return tuple(
        id for id, writes in job.writes.items() if id not in touched and not _is_rebuilt(writes)
    )


def _defaults(job: AnalysedJob, facts: Facts) -> dict[Maintenance, Work]:
    """The default SQL, which only an item has that writes one table, in its last step."""
    tables = [writes for writes in job.writes.values() if writes[0].kind != "file"]
    step = job.steps[-1]
    scripts = step.spec.main_scripts()
    own = {id(write) for s in scripts for effects in step.scripts[s] for write in effects.writes}
    if len(tables) != 1 or not (writes := [write for write in tables[0] if id(write) in own]):
        return {}
    if all(write.change == "drop" for write in writes):
        return {}
    setup = _setup(step.scripts[scripts[0]], ScriptLowering(step.scripts, facts), job)
    target = next((write for write in writes if write.change in MAKES), writes[0])
    statements: dict[Maintenance, str] = {}
    # A table that the item only adds to or repairs may hold rows from elsewhere.
    if target.kind == "table" and (job.job.managed or _is_rebuilt(tables[0])):
        statements["clean"] = f"DELETE FROM {target.spelling}"
    if target.change in MAKES:
        statements["drop"] = _drop(target, step)
    statements["rows"] = f"SELECT count(*) FROM {target.spelling}"
    return {
        name: Work(
            setup.opening, (Sql(holes.to_lines(sql), counted=name != "drop"),), setup.closing
        )
        for name, sql in statements.items()
    }


def _drop(target: Write, step: AnalysedStep) -> str:
    relation = target.relation
    for each in step.attachments() if target.kind == "view" else ():
        if each.store and each.store.id == relation.store and not holes.has_holes(target.spelling):
            schema = "" if relation.schema == each.default_schema else relation.schema
            if statement := each.adapter.drop_view(Table(each.alias, schema, relation.name)):
                return statement
    return f"DROP {target.kind.upper()} IF EXISTS {target.spelling}"


def _is_rebuilt(writes: list[Write]) -> bool:
    first = next((write.change for write in writes if write.change != "ensure"), "ensure")
    return first in ("create", "replace", "clear", "drop") or all(
        w.change == "ensure" for w in writes
    )


def _setup(main: list[Effects], sql: ScriptLowering, job: AnalysedJob) -> Work:
    """The main part's own ATTACH and DETACH, if it has any."""
    has_setup = any(effects.category != "work" for effects in main)
    return sql.work(job.steps[-1].spec.main_scripts()[0]) if has_setup else Work()
