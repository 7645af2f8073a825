"""Find a statement's target, and match the names in it to a node's datasets."""

from collections.abc import Sequence

from sqlglot import exp

from etlx_plan.datasets import Dataset
from etlxc.sql.names import dataset_keys, fold_case, matching
from etlxc.sql.options import is_off
from etlxc.sql.references import function_name, is_harmless
from etlxc.sql.relations import normal_path


def table_of(statement: exp.Expr) -> exp.Table:
    """The table that a statement names first."""
    table = statement.this.this if isinstance(statement.this, exp.Schema) else statement.this
    return table if isinstance(table, exp.Table) else exp.Table()


def files_of(statement: exp.Expr) -> list[exp.Expr]:
    return statement.args.get("files") or []


def puts_rows(statement: exp.Expr) -> bool:
    """Whether it changes the rows of a table that exists."""
    is_load = isinstance(statement, exp.Copy) and bool(statement.args.get("kind"))
    return is_load or isinstance(statement, exp.Insert | exp.Update | exp.Delete | exp.Merge)


def written_by(statement: exp.Expr) -> exp.Expr | None:
    """The table or the path that gets the statement's rows."""
    if puts_rows(statement) or isinstance(statement, exp.Create):
        return table_of(statement)
    return next(iter(files_of(statement)), None)


def find(node: exp.Expr, datasets: Sequence[Dataset]) -> list[Dataset]:
    """Every dataset that a table's name or a path may mean."""
    files = [each for each in datasets if each.kind == "file"]
    tables = [each for each in datasets if each.kind != "file"]
    if isinstance(node.parent, exp.Copy) and node.arg_key == "files":
        is_exact = not puts_rows(node.parent)
        return [f for f in files if is_exact and f.name == normal_path(node.name)] or files
    if isinstance(node.this, exp.Func):
        if is_harmless(function_name(node.this)):
            return []
        texts = [each.name for each in node.this.find_all(exp.Literal)]
        return files + [d for text in texts for d in matching(text, tables, dataset_keys)]
    if not isinstance(node, exp.Table):
        return files if isinstance(node.this, exp.Literal) else []
    if not (named := matching(node.name, tables, dataset_keys)):
        is_path = not node.name.isidentifier() or fold_case(node.name) in ("csv", "parquet")
        return files if is_path else []
    in_schema = matching(f"{node.db}.{node.name}", named, dataset_keys)
    return in_schema if in_schema and len({each.store for each in named}) == 1 else named


def loses_names(statement: exp.Expr) -> bool:
    """Whether it writes a file that does not read back with the query's columns."""
    params = statement.args.get("params") or () if isinstance(statement, exp.Copy) else ()
    options = {fold_case(option.name): option.expression for option in params}
    return "partition_by" in options or is_off(options.get("header"))
