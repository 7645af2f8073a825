"""Rename a model: its heading or its file, its table, and each use of those names."""

import json
import posixpath

from sqlglot import exp

from etlxc.ir.effects import AnalysedJob
from etlxc.lsp.messages import Range, RefusalError
from etlxc.lsp.worker.navigation import Navigator
from etlxc.lsp.worker.parts import Part
from etlxc.lsp.worker.rename.change import Change, copied_steps, keeps_rows, refusal
from etlxc.lsp.worker.rename.doubts import check_understood, check_visible, unlisted_statements
from etlxc.lsp.worker.snapshot import Snapshot
from etlxc.lsp.worker.sql_names import qualifiers_of
from etlxc.lsp.worker.symbols import Occurrence, Table
from etlxc.lsp.worker.tracing import Sql, steps_of
from etlxc.lsp.worker.words import text_of, whole, words_in
from etlxc.passes.declare.kinds.exports import WriteText
from etlxc.passes.declare.kinds.notify import Mail
from etlxc.passes.declare.sites import Site
from etlxc.sql.names import fold_case


def rename_model(
    occurrence: Occurrence, change: Change, navigator: Navigator, *, can_move: bool
) -> None:
    snapshot, old = navigator.snapshot, fold_case(change.old)
    if snapshot.tables_named(change.new) or snapshot.jobs_named(change.new):
        raise RefusalError(f"the pipeline already has a `{change.new}`")
    _check_templates(change, snapshot)
    symbols, _ = navigator.same_as(occurrence)
    word = change.old.lower()
    mentioning = [*filter(unlisted_statements, snapshot.jobs_mentioning(word))]
    uses = [*navigator.everywhere(symbols, {word}, with_sql=True)]
    for job in mentioning:
        uses += (use for use in navigator.sql_names(job).occurrences(word) if use.symbol in symbols)
    change.replace(use.span for use in uses if fold_case(text_of(use.span)) == old)
    for job in navigator.builders(occurrence.symbol):
        for part in snapshot.parts(job.job.place.file)[:1]:
            if part.site is Site.SQLX and not part.value("name"):
                _rename_file(part, change, snapshot, can_move)
    for table in (snapshot.dataset(each.dataset) for each in symbols if isinstance(each, Table)):
        # The item's heading and its table may have different names.
        if table and fold_case(table.name) == old:
            check_visible(table, snapshot)
            for job in dict.fromkeys([*snapshot.jobs_touching([table.id]), *mentioning]):
                _rename_in_sql(job, table.id, change)
            if keeps_rows(table.id, snapshot.writers(table.id)):
                change.notes.append(
                    f"`{table.name}` keeps its rows between runs. Before the next run, rename the "
                    f"stored table too: ALTER TABLE {table.name} RENAME TO {change.new}"
                )
    _check_no_other_mention(change, mentioning if change.expected else [])


def _check_templates(change: Change, snapshot: Snapshot) -> None:
    """Under `.conf`, a template finds an item by its heading."""
    for job in snapshot.jobs_mentioning("conf") if snapshot.has_conf else ():
        for step in job.job.steps:
            match step.action:
                case WriteText(template=template) | Mail(body=template):
                    if words_in(whole(template.text), change.old):
                        reason = f"this template may look up `{change.old}` in `.conf`"
                        raise RefusalError(f"{job.job.place.describe()}: {reason}")


def _rename_file(part: Part, change: Change, snapshot: Snapshot, can_move: bool) -> None:
    """A `.sqlx` model is named after its file, unless it has a `name`."""
    path, config = part.file.path, part.heading.metadata_block
    if fold_case(part.heading.title) != fold_case(change.old):
        return
    moved = posixpath.join(posixpath.dirname(path), change.new + posixpath.splitext(path)[1])
    if can_move and moved not in snapshot.files:
        change.moves[path] = moved
    elif config:
        start = config.start + 1
        change.edits[Range(path, start, start)] = f" name: {json.dumps(change.new)},"


def _rename_in_sql(job: AnalysedJob, dataset: str, change: Change) -> None:
    steps = change.expected.setdefault(job.job.id, copied_steps(job))
    for sql in (each for step in steps for each in step):
        if any(read.relation.id == dataset for read in sql.effects.reads):
            check_understood(sql)
        for table in [*sql.tree.find_all(exp.Table)] if sql.tree else ():
            if any(relation.id == dataset for relation in sql.relations.get(id(table), ())):
                _rename_table(table, sql, change)


def _rename_table(table: exp.Table, sql: Sql, change: Change) -> None:
    for alias in table.root().find_all(exp.TableAlias):
        if fold_case(alias.name) == fold_case(change.new):
            raise refusal(f"`{alias.name}` already names something here", sql, alias.this)
    for name in (table.this, *([] if table.alias else qualifiers_of(table))):
        name.set("this", change.new)


def _check_no_other_mention(change: Change, jobs: list[AnalysedJob]) -> None:
    """CREATE INDEX and COMMENT ON neither read nor write a table's rows."""
    for job in jobs:
        for sql in (
            each for step in change.expected.get(job.job.id) or steps_of(job) for each in step
        ):
            if not (
                sql.effects.reads
                or sql.effects.writes
                or sql.effects.operation
                or sql.effects.new_schema
            ):
                text = sql.tree.sql() if sql.tree else sql.effects.statement.sql.text
                if words_in(whole(text), change.old):
                    raise refusal(f"it is not known what `{change.old}` means here", sql)
