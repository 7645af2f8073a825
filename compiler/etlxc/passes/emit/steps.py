"""Lower one step, with the decisions that the runtime relies on."""

from collections.abc import Iterator

import msgspec

from etlx_plan.operations import Guard, LoadExtension, Operation, Operations, WriteLog
from etlx_plan.plan import Fallback, Step, Work
from etlxc.diagnostics import codes
from etlxc.ir.effects import MAKES, AnalysedStep, Effects
from etlxc.ir.jobs import Check, Hook, Job
from etlxc.passes.emit.guarantees import is_atomic
from etlxc.passes.emit.locks import locks_of
from etlxc.passes.emit.lowering import Facts, ScriptLowering, lower_attach
from etlxc.sql import holes


def lower_step(step: AnalysedStep, job: Job, facts: Facts) -> Step:
    spec = step.spec
    sql = ScriptLowering(step.scripts, facts, step.connection.key if step.connection else "")
    main = spec.action.lower(sql)
    if spec.recovery:
        fallback = Fallback(spec.recovery.pattern, sql.work(spec.recovery.script))
        main = msgspec.structs.replace(main, on_error=fallback)
    atomic = is_atomic(sql.enclosed)
    if not atomic:
        _warn_of_partial_commits(sql.enclosed, facts)
    # A hook that begins a transaction holds the main part in it.
    hooks = (effects for script in spec.before_scripts() for effects in step.scripts[script])
    atomic = atomic and not any(e.statement.words[:1] in (("BEGIN",), ("START",)) for e in hooks)
    # A copy limits the memory of its DuckDB instance.
    private = spec.action.copies_rows or any(effects.private for effects in step.statements())
    return Step(
        name=spec.name,
        connect=_connect(step, facts),
        before=_hook(spec.before, sql),
        guards=tuple(_guard(check, step, sql) for check in spec.checks),
        main=main,
        after=_hook(spec.after, sql),
        atomic=atomic,
        private=private,
        locks=locks_of(step, facts, job.date, private=private),
        copies_rows=spec.action.copies_rows,
        skipped_with=spec.skipped_with,
        file=holes.to_text(spec.file),
    )


def _connect(step: AnalysedStep, facts: Facts) -> Operations:
    operations: list[Operation] = [*map(LoadExtension, dict.fromkeys(_extensions(step)))]
    operations += (lower_attach(attachment, facts) for attachment in step.borrowed)
    if step.connection:
        operations.append(lower_attach(step.connection, facts, use=True))
    if step.spec.log_file:
        operations.append(WriteLog(holes.to_text(step.spec.log_file)))
    return tuple(operations)


def _extensions(step: AnalysedStep) -> Iterator[str]:
    for attachment in filter(None, (step.connection, *step.borrowed)):
        yield from attachment.extensions
    for script, statements in step.scripts.items():
        for effects in statements if not script.alternative else ():
            # From here on, the author says where extensions come from.
            if effects.private and {"INSTALL", "LOAD"} & set(effects.statement.words[:2]):
                return
            yield from effects.extensions


def _hook(hook: Hook | None, sql: ScriptLowering) -> Work | None:
    if hook is None:
        return None
    recovery = hook.recovery
    fallback = recovery and Fallback(recovery.pattern, sql.hook(recovery.script), retry=True)
    return msgspec.structs.replace(sql.hook(hook.script), on_error=fallback)


def _guard(check: Check, step: AnalysedStep, sql: ScriptLowering) -> Guard:
    read = {read.relation.id for effects in step.scripts[check.query] for read in effects.reads}
    created = {
        write.name: None
        for script in step.spec.main_scripts()
        for effects in step.scripts[script]
        for write in effects.writes
        if write.change in MAKES and write.relation.id in read and check.expect != "true"
    }
    return Guard(
        sql.query(check.query),
        check.expect,
        check.otherwise,
        holes.to_text(check.message),
        tuple(map(holes.value_text, created)),
    )


def _warn_of_partial_commits(statements: list[Effects], facts: Facts) -> None:
    lasting = [
        effects for effects in statements if effects.written_stores() and effects.category == "work"
    ]
    generated = [effects for effects in statements if effects.statement.role == "generated"]
    if len(lasting) + len(generated) > 1:
        label = "if this step fails part of the way, the writes before that will stay"
        advice = (
            "a transaction writes one database (`memory` counts, TEMP does not) and holds no "
            "DETACH, CHECKPOINT, COMMIT or generated SQL: use TEMP tables, hooks or another step"
        )
        facts.report.add(codes.NOT_ATOMIC, (lasting + generated)[1].statement.sql, label, advice)
