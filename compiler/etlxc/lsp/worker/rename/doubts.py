"""Refuse a rename where SQL may use a table in a way that the analysis does not follow."""

from sqlglot import exp

from etlx_plan.changes import ANY_STORE
from etlx_plan.datasets import Dataset
from etlxc.dataflow.stars import is_star
from etlxc.ir.effects import AnalysedJob, Effects
from etlxc.lsp.messages import RefusalError
from etlxc.lsp.worker.rename.change import refusal
from etlxc.lsp.worker.snapshot import Snapshot, statements_of
from etlxc.lsp.worker.tracing import Sql
from etlxc.sql.names import fold_case
from etlxc.sql.vocabulary import word_set

# These put the name of an argument into their result.
_NAME_TAKERS = word_set("alias struct_insert struct_pack struct_update union_value")


def check_visible(table: Dataset, snapshot: Snapshot) -> None:
    """That every statement which reads the table names it."""
    if table.may_be:
        raise RefusalError(f"`{table.name}` may be the same table as `{table.may_be[0]}`")
    for job in snapshot.jobs_where(lambda each: each.unusual):
        for effects in statements_of(job):
            if table.store in effects.barriers or ANY_STORE in effects.barriers:
                reason = (
                    f"this may use any table, since it is {effects.unanalysed or 'not analysed'}"
                )
            elif any(read.relation.id == table.id for read in effects.indirect_reads):
                reason = f"this reads `{table.name}` through a macro or a string"
            else:
                continue
            raise refusal(reason, Sql(effects, None, {}))


def check_understood(sql: Sql) -> None:
    if sql.tree is None or sql.effects.statement.untranslated:
        raise refusal("this statement is not analysed, and may use the name", sql)


def check_names_are_not_data(sql: Sql, job: AnalysedJob, snapshot: Snapshot) -> None:
    """For a statement in a job that has the renamed column."""
    datasets = filter(None, map(snapshot.dataset, [*job.reads, *job.writes]))
    has_open_table = any(each.open for each in datasets)
    for node in sql.tree.walk() if sql.tree else ():
        if isinstance(node, exp.Pivot | exp.Summarize | exp.Describe):
            raise refusal(f"{node.key.upper()} makes values or columns from columns' names", sql)
        if has_open_table and _picks_by_name(node):
            raise refusal("this picks columns by name, and not all of them are known", sql)


def check_name_is_not_taken(name: exp.Expr, sql: Sql) -> None:
    """`struct_pack(x)` and `x.struct_pack()` both have a member `x`."""
    argument = name.parent if isinstance(name.parent, exp.Column) else name
    while isinstance(argument.parent, exp.Paren):
        argument = argument.parent
    call = argument.parent.expression if isinstance(argument.parent, exp.Dot) else argument.parent
    if isinstance(call, exp.Struct) or (
        isinstance(call, exp.Anonymous) and fold_case(call.name) in _NAME_TAKERS
    ):
        raise refusal("a value or a struct's member takes its name from the column", sql, name)


def _picks_by_name(node: exp.Expr) -> bool:
    if isinstance(node, exp.Columns):
        return type(node.this) is not exp.Star
    return node.args.get("method") == "NATURAL" or (isinstance(node, exp.Binary) and is_star(node))


def unlisted_statements(job: AnalysedJob) -> list[Effects]:
    """Those that may name a table which is not among the job's reads and writes."""
    chores = (effects for script in job.maintenance.values() for effects in script)
    return [*(e for e in job.statements() if not (e.reads or e.writes)), *chores]
