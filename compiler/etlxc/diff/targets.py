"""Match the names in a statement to a node's datasets, and tell what its targets are like."""

from collections.abc import Iterator, Sequence, Set

from sqlglot import exp

from etlx_plan.datasets import Dataset
from etlx_plan.operations import Generate
from etlx_plan.text import display_lines
from etlxc.dataflow.values import fold
from etlxc.diff.delta import NAMELESS
from etlxc.diff.program import Program, is_ours
from etlxc.diff.sql.selects import column_keys
from etlxc.sql.names import dataset_keys, matching
from etlxc.sql.options import is_off
from etlxc.sql.references import function_name, is_harmless
from etlxc.sql.relations import normal_path

LOCAL_DATABASES = ("temp", "memory")


def table_of(statement: exp.Expr) -> exp.Table:
    """The table that a statement writes."""
    table = statement.this.this if isinstance(statement.this, exp.Schema) else statement.this
    return table if isinstance(table, exp.Table) else exp.Table()


def listed_columns(statement: exp.Expr) -> list[str]:
    """The names in `INSERT INTO t (x, y)` and the like."""
    is_listed = isinstance(statement.this, exp.Schema)
    columns = statement.this.expressions if is_listed else table_of(statement).alias_column_names
    named = (each for each in columns if isinstance(each, str | exp.Identifier | exp.ColumnDef))
    return [fold(each if isinstance(each, str) else each.name) for each in named]


def files(datasets: Sequence[Dataset]) -> list[Dataset]:
    return [dataset for dataset in datasets if dataset.kind == "file"]


def find(table: exp.Table, datasets: Sequence[Dataset]) -> list[Dataset]:
    """Every dataset that the name may mean. One file is not told from another."""
    tables = [each for each in datasets if each.kind != "file"]
    if isinstance(table.this, exp.Func):
        if is_harmless(function_name(table.this)):
            return []
        texts = [each.name for each in table.this.find_all(exp.Literal)]
        return files(datasets) + [d for text in texts for d in matching(text, tables, dataset_keys)]
    if not (named := matching(table.name, tables, dataset_keys)):
        is_path = not table.name.isidentifier() or fold(table.name) in ("csv", "parquet")
        return files(datasets) if is_path else []
    in_schema = matching(f"{table.db}.{table.name}", named, dataset_keys)
    return in_schema if in_schema and len({each.store for each in named}) == 1 else named


def files_written(copy: exp.Copy, datasets: Sequence[Dataset]) -> list[Dataset]:
    paths = {normal_path(file.name) for file in copy.args.get("files") or ()}
    return [each for each in files(datasets) if each.name in paths] or files(datasets)


def loses_names(copy: exp.Copy) -> bool:
    """The file does not read back with the query's columns."""
    options = {fold(option.name): option.expression for option in copy.args.get("params") or ()}
    return "partition_by" in options or is_off(options.get("header"))


def is_bare_definition(statement: exp.Expr) -> bool:
    return isinstance(statement, exp.Create) and statement.kind in ("TABLE", "SCHEMA")


def may_be_local(program: Program, name: str) -> bool:
    """The node makes a scratch table of this name."""
    return any(
        tree.find(exp.TemporaryProperty) or not table.db or fold(table.db) in LOCAL_DATABASES
        for tree in _trees(program)
        if isinstance(tree, exp.Create) and fold((table := table_of(tree)).name) == name
    )


def columns_made(program: Program, table: exp.Table) -> list[str] | None:
    """The table's columns, if the node is sure to make it anew and its SQL lists them."""
    has_fallback = any("on_error" in entry.path for entry in program.entries)
    for entry in program.statements:
        tree = entry.tree
        if isinstance(tree, exp.Create) and fold(table_of(tree).name) == fold(table.name):
            is_sure = len(entry.path) == 2 and (tree.args.get("replace") or not has_fallback)
            if is_sure and not tree.args.get("exists"):
                return listed_columns(tree) or column_keys(tree.expression)
    return None


def dropped(program: Program, datasets: Sequence[Dataset]) -> set[str]:
    """The ids of the datasets that the node drops or renames, and does not make again."""
    gone: set[str] = set()
    for tree in _trees(program):
        if isinstance(tree, exp.Drop) and tree.kind in ("TABLE", "VIEW"):
            gone |= {
                each.id for table in tree.find_all(exp.Table) for each in find(table, datasets)
            }
        elif isinstance(tree, exp.Alter) and tree.find(exp.AlterRename):
            gone |= {each.id for each in find(table_of(tree), datasets)}
        elif isinstance(tree, exp.Create):
            gone -= {each.id for each in find(table_of(tree), datasets)}
    return gone


def lacking(program: Program, columns: Set[str]) -> list[str]:
    """Those of an INSERT's new columns for which the node does not make room first."""
    for entry in program.entries:
        if isinstance(entry.record, Generate) and is_ours(entry.record):
            fitting = display_lines(entry.record.query.sql)
            if "ADD COLUMN" in fitting or "DROP COLUMN" in fitting:
                return []
    alterations = (tree for tree in _trees(program) if isinstance(tree, exp.Alter))
    added = {fold(column.name) for tree in alterations for column in tree.find_all(exp.ColumnDef)}
    return [key.removeprefix(NAMELESS) for key in sorted(columns - added)]


def _trees(program: Program) -> Iterator[exp.Expr]:
    return (entry.tree for entry in program.statements if entry.tree)
