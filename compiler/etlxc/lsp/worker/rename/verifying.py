"""Hold the compile of the edited text against what the rename was meant to do."""

import re
from collections import Counter
from collections.abc import Callable, Collection

from sqlglot import exp

from etlx_plan.datasets import Dataset
from etlxc.ir.effects import AnalysedJob
from etlxc.lsp.messages import RefusalError
from etlxc.lsp.worker.rename.change import Change, models_of, refusal
from etlxc.lsp.worker.snapshot import Snapshot, statements_of
from etlxc.lsp.worker.tracing import Sql
from etlxc.sql.names import fold_case
from etlxc.sql.tokens import DIALECT

_Ids = Callable[[str], str]


def verify(change: Change, before: Snapshot, after: Snapshot) -> None:
    known = Counter(each.code for each in before.diagnostics)
    for each in after.diagnostics:
        known[each.code] -= 1
        if known[each.code] < 0:
            raise RefusalError(f"{each.file}:{each.line} would have a new problem: {each.label}")
    stamps, new_stamps = before.stamps(), after.stamps()
    node_id = _new_ids(change, stamps, new_stamps)
    changed = {name for name, stamp in stamps.items() if not stamp or stamp != new_stamps.get(name)}
    changed.update(change.expected)
    new_names = set(map(node_id, changed))
    edited = {job.job.id: job for job in after.jobs_where(lambda each: each.job.id in new_names)}
    for job in before.jobs_where(lambda each: each.job.id in changed):
        _check_sql(job, edited[node_id(job.job.id)], change)
    needs = {node.id: set(node.needs) for node in after.plan.nodes}
    for node in before.plan.nodes:
        if set(map(node_id, node.needs)) != needs.get(node_id(node.id)):
            raise RefusalError(f"`{node.id}` would wait for other nodes")
    tables = {table.id: table for table in after.plan.datasets}
    dataset_id = _new_ids(change, [table.id for table in before.plan.datasets], tables)
    for table in before.plan.datasets:
        expected = _lineage(table, dataset_id, change)
        if expected != _lineage(tables[dataset_id(table.id)], str, Change("", "")):
            raise RefusalError(f"the lineage of `{table.name}` would change")


def _new_ids(change: Change, before: Collection[str], after: Collection[str]) -> _Ids:
    gone, new = set(before).difference(after), set(after).difference(before)
    last = re.compile(rf"(?is)(.*)(?<!\w){re.escape(change.old)}(?!\w)")
    spelt = {name.lower(): name for name in new}
    ids = {name: spelt.get(last.sub(rf"\g<1>{change.new}", name).lower(), "") for name in gone}
    if sorted(ids.values()) != sorted(new):
        raise RefusalError(f"it would also change `{min(gone | new)}`")
    return lambda name: ids.get(name, name)


def _check_sql(job: AnalysedJob, edited: AnalysedJob, change: Change) -> None:
    steps = change.expected.get(job.job.id)
    expected = (
        [sql for step in steps for sql in step]
        if steps
        else [Sql(e, None, {}) for e in statements_of(job)]
    )
    found = [effects.statement for effects in statements_of(edited)]
    if len(found) != len(expected):
        raise RefusalError(f"`{job.job.id}` would run other statements")
    for sql, statement in zip(expected, found, strict=True):
        if sql.tree and statement.tree:
            is_same = _printed(sql.tree) == _printed(statement.tree)
        else:
            is_same = sql.effects.statement.sql.text == statement.sql.text
        if not is_same:
            cause = "JavaScript or a placeholder may make a part of it, or another item share it"
            if statement.translations:
                cause = f"to BigQuery a name here may be an alias or a member; or {cause}"
            raise refusal(f"the edits would not give the SQL that is meant: {cause}", sql)
    for model in models_of(edited) if not change.tables.isdisjoint(job.writes) else ():
        history = (*model.history.track, model.history.updated_at) if model.history else ()
        words = re.findall(r"\w+", " ".join((*model.unique_key, *model.partition_by, *history)))
        if fold_case(change.old) in map(fold_case, words):
            raise RefusalError(f"a key of `{job.job.id}` is computed, and names `{change.old}`")


def _printed(tree: exp.Expr) -> str:
    """Quotes, comments and the case of names do not count."""
    tree = tree.copy()
    for name in tree.find_all(exp.Identifier):
        name.set("this", fold_case(name.name))
    return tree.sql(DIALECT, identify=True, comments=False, copy=False)


def _lineage(table: Dataset, dataset_id: _Ids, change: Change) -> object:
    def named(dataset: str, column: str) -> tuple[str, str]:
        is_renamed = dataset in change.tables and fold_case(column) == fold_case(change.old)
        return dataset_id(dataset), fold_case(change.new if is_renamed else column)

    columns = [
        (
            named(table.id, c.name),
            c.status,
            {(named(i.dataset, i.column), i.kind) for i in c.inputs},
        )
        for c in table.columns
    ]
    influences = {(named(each.dataset, each.column), each.kind) for each in table.influences}
    # An open table lists its columns in the order in which they are first read.
    return sorted(columns, key=lambda column: column[0]) if table.open else columns, influences
