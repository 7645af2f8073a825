"""Rename a column, and each column downstream that has its name from it."""

from etlx_plan.datasets import Dataset
from etlxc.ir.effects import AnalysedJob
from etlxc.lsp.messages import RefusalError
from etlxc.lsp.worker.document_names import symbol_of
from etlxc.lsp.worker.navigation import Navigator
from etlxc.lsp.worker.rename.change import Change, keeps_rows
from etlxc.lsp.worker.rename.doubts import check_visible, unlisted_statements
from etlxc.lsp.worker.rename.repair import Repair
from etlxc.lsp.worker.snapshot import Snapshot
from etlxc.lsp.worker.symbols import Column, Symbol
from etlxc.lsp.worker.words import text_of
from etlxc.sql.names import fold_case


def rename_column(column: Column, change: Change, navigator: Navigator) -> None:
    snapshot = navigator.snapshot
    repairs: dict[AnalysedJob, Repair] = {}
    found, mentioning = {column.dataset}, snapshot.jobs_mentioning(change.old)
    while found:
        tables = [table for table in map(snapshot.dataset, sorted(found)) if table]
        for table in tables:
            _add(table, change, snapshot)
        others = (job for job in mentioning if _mentions(job, tables, change.old))
        for job in dict.fromkeys([*snapshot.jobs_touching(found), *others]):
            repairs[job] = Repair(job, change, snapshot)
        found = {dataset for each in repairs.values() for dataset in each.spread} - change.tables
    symbols: set[Symbol] = {Column(dataset, column.key) for dataset in change.tables}
    for job, repair in repairs.items():
        change.edits |= repair.edits
        change.expected[job.job.id] = repair.steps
        symbols.update(filter(None, map(symbol_of, repair.fields)))
    uses = navigator.everywhere(symbols, {change.old.lower()}, with_sql=False)
    change.replace(use.span for use in uses if fold_case(text_of(use.span)) == column.key)


def _add(table: Dataset, change: Change, snapshot: Snapshot) -> None:
    if snapshot.column(table.id, fold_case(change.new)):
        raise RefusalError(f"`{table.name}` already has a column `{change.new}`")
    if table.open:
        advice = "describe the tables that it reads in a SOURCES section"
        raise RefusalError(f"the columns of `{table.name}` are not all known: {advice}")
    check_visible(table, snapshot)
    change.tables.add(table.id)
    if keeps_rows(table.id, snapshot.writers(table.id)):
        change.notes.append(
            f"`{table.name}` keeps its rows between runs. Before the next run, rename the stored "
            f"column too: ALTER TABLE {table.name} RENAME {change.old} TO {change.new}"
        )


def _mentions(job: AnalysedJob, tables: list[Dataset], column: str) -> bool:
    texts = (effects.statement.sql.text.lower() for effects in unlisted_statements(job))
    return any(column.lower() in text and t.name.lower() in text for text in texts for t in tables)
