"""What `--clean`, `--drop` and `--rows` run for a node."""

import msgspec

from etlx_plan.operations import LoadExtension
from etlx_plan.plan import Chore, Maintenance, Work
from etlx_plan.statement import Sql
from etlxc.ir.effects import MAKES, AnalysedJob, Effects, Write
from etlxc.passes.emit.guarantees import is_atomic
from etlxc.passes.emit.lowering import Facts, ScriptLowering
from etlxc.sql import holes


def lower_maintenance(job: AnalysedJob, facts: Facts) -> dict[Maintenance, Chore]:
    if job.job.maintenance is None:
        return {}
    chores = _defaults(job, facts)
    for name, script in job.job.maintenance.items():
        sql = ScriptLowering(job.maintenance, facts)
        work = sql.work(script)
        needed = [name for effects in job.maintenance[script] for name in effects.extensions]
        opening = (*map(LoadExtension, dict.fromkeys(needed)), *work.opening)
        operations = work.operations
        if name == "rows" and operations and isinstance(operations[-1], Sql):
            operations = (*operations[:-1], msgspec.structs.replace(operations[-1], counted=True))
        chores[name] = Chore(opening, operations, work.closing, atomic=is_atomic(sql.enclosed))
    return chores


def _defaults(job: AnalysedJob, facts: Facts) -> dict[Maintenance, Chore]:
    """For an item that writes one table, and does so in its last step."""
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
    # What an item only adds to or repairs is not all its own to delete.
    if target.kind == "table" and (job.job.managed or _is_rebuilt(tables[0])):
        statements["clean"] = f"DELETE FROM {target.spelling}"
    if target.change in MAKES:
        statements["drop"] = f"DROP {target.kind.upper()} IF EXISTS {target.spelling}"
    statements["rows"] = f"SELECT count(*) FROM {target.spelling}"
    return {
        name: Chore(
            setup.opening, (Sql(holes.to_lines(sql), counted=name != "drop"),), setup.closing
        )
        for name, sql in statements.items()
    }


def _is_rebuilt(writes: list[Write]) -> bool:
    first = next((write.change for write in writes if write.change != "ensure"), "ensure")
    return first in ("create", "replace", "clear", "drop") or all(
        w.change == "ensure" for w in writes
    )


def _setup(main: list[Effects], sql: ScriptLowering, job: AnalysedJob) -> Work:
    """The main part's own ATTACH and DETACH, if it has any."""
    has_setup = any(effects.category != "work" for effects in main)
    return sql.work(job.steps[-1].spec.main_scripts()[0]) if has_setup else Work()
