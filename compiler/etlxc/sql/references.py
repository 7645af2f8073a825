"""Find what a statement's tree refers to: tables, files and table functions."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sqlglot import exp

from etlx_plan.text import FileHole
from etlxc.diagnostics import Span
from etlxc.sql import holes
from etlxc.sql.names import Name, fold_case
from etlxc.sql.text import SqlText

_FILE_SUFFIXES = tuple(
    f".{kind}{packing}"
    for kind in ("csv", "tsv", "parquet", "json", "jsonl", "ndjson", "xlsx")
    for packing in ("", ".gz", ".zst")
)
_FILE_FUNCTIONS = frozenset(
    {"parquet_scan", "parquet_metadata", "parquet_schema", "parquet_file_metadata", "sniff_csv"}
    | {"parquet_kv_metadata", "parquet_full_metadata", "parquet_bloom_probe"}
    | {"glob", "st_read", "delta_scan", "iceberg_scan"}
)
_HARMLESS_FUNCTIONS = frozenset(
    {"range", "generate_series", "unnest", "explode", "repeat", "repeat_row", "json_each"}
    | {"json_tree", "icu_calendar_names", "pg_timezone_names", "sql_auto_complete"}
    | {"summary", "test_all_types", "test_vector_types", "which_secret"}
)
_LEAVES = frozenset({type(None), bool, str, exp.Identifier, exp.Literal})


class NodePlace(NamedTuple):
    """The place in the source of a table's name, or of a literal."""

    sql: SqlText
    node: exp.Expr

    def locate(self) -> Span:
        parts = self.node.parts if isinstance(self.node, exp.Table) else [self.node]
        metas = [part.meta for part in parts if "start" in part.meta]
        if not metas:
            return self.sql.locate()
        return self.sql.span(metas[0]["start"], metas[-1]["end"] + 1)


def name_of(table: exp.Table) -> Name:
    return Name(table.catalog, table.db, table.name)


def branches_of(tree: exp.Expr) -> list[exp.Expr]:
    """A tree's nodes, breadth first, without identifiers and literals. Twice as fast as `bfs`."""
    nodes = [tree]
    for node in nodes:
        for value in node.args.values():
            if type(value) in _LEAVES:
                continue
            if type(value) is list:
                nodes += [v for v in value if type(v) not in _LEAVES and isinstance(v, exp.Expr)]
            elif isinstance(value, exp.Expr):
                nodes.append(value)
    return nodes


def with_subclasses(*kinds: type[exp.Expr]) -> frozenset[type[exp.Expr]]:
    """To test every node of a tree: a look-up in a set is faster than `isinstance`."""
    return frozenset(kind for kind in exp.EXPR_CLASSES.values() if issubclass(kind, kinds))


_SOURCES = with_subclasses(exp.Table, exp.CTE, exp.Lateral, exp.Summarize)


def sources_in(tree: exp.Expr) -> Iterator[exp.Expr]:
    """The tables, files and table functions in a tree. References to CTEs are left out."""
    return sources_among(branches_of(tree))


def sources_among(branches: Iterable[exp.Expr]) -> Iterator[exp.Expr]:
    found = [node for node in branches if type(node) in _SOURCES]
    ctes = {fold_case(node.alias) for node in found if isinstance(node, exp.CTE)}
    for node in found:
        may_name_cte = ctes and isinstance(node, exp.Table) and fold_case(node.name) in ctes
        if not isinstance(node, exp.CTE) and not (may_name_cte and _sees_cte(node)):
            yield node


def referenced_tables(tree: exp.Expr) -> Iterator[exp.Table]:
    return (node for node in sources_in(tree) if isinstance(node, exp.Table))


def _sees_cte(table: exp.Expr) -> bool:
    if table.text("db"):
        return table.text("db").lower() == "recurring"
    name = fold_case(table.name)
    path: list[exp.Expr] = [table]
    while (parent := path[-1].parent) is not None:
        if isinstance(parent, exp.With):
            visible = parent.expressions[: (path[-1].index or 0) + _is_recursion(parent, path)]
        else:
            clause = parent.args.get("with_")
            visible = clause.expressions if clause and clause is not path[-1] else []
        if any(fold_case(cte.alias) == name for cte in visible):
            return True
        path.append(parent)
    return False


def _is_recursion(clause: exp.With, path: list[exp.Expr]) -> bool:
    """A recursive CTE sees itself only from the last arm of its union."""
    arms = (step for step in reversed(path[:-1]) if isinstance(step.parent, exp.SetOperation))
    outermost = next(arms, None)
    return bool(clause.args.get("recursive") and outermost and outermost.arg_key == "expression")


def path_named_by(table: exp.Table, sql: SqlText) -> str | None:
    """The path in `FROM 'x.csv'`, with holes marked."""
    name = table.name
    if table.db:
        is_bare_file = not table.catalog and name.lower() in ("csv", "parquet")
        return f"{table.db}.{name}" if is_bare_file and not table.this.quoted else None
    if not table.this.quoted:
        return None
    is_string = sql.text[table.this.meta.get("start", 0)] == "'"
    if is_string and (holes.has_holes(name) or "." in name or "/" in name):
        return name
    is_file_hole = any(isinstance(hole, FileHole) for hole in holes.holes_in(name))
    return name if is_file_hole or has_file_suffix(name) else None


def has_file_suffix(name: str) -> bool:
    return name.lower().endswith(_FILE_SUFFIXES)


def function_name(call: exp.Expr) -> str:
    """In lower case; empty for what is no call."""
    if isinstance(call, exp.GenerateSeries):
        return "range" if call.args.get("is_end_exclusive") else "generate_series"
    if isinstance(call, exp.Anonymous):
        return call.name.lower()
    return call.sql_name().lower() if isinstance(call, exp.Func) else ""


def arguments_of(call: exp.Expr) -> list[exp.Expr]:
    first = [] if isinstance(call, exp.Anonymous) or not call.this else [call.this]
    return first + call.expressions


def reads_files(function: str) -> bool:
    return function.startswith("read_") or function in _FILE_FUNCTIONS


def is_harmless(function: str) -> bool:
    """Whether a table function reads no stored rows. It may still read the catalog."""
    return function in _HARMLESS_FUNCTIONS or function.startswith(("duckdb_", "pragma_"))


def literal_paths(argument: exp.Expr) -> list[str] | None:
    """The paths in a string or a list of strings; `None` if they are known only at run time."""
    values = argument.expressions if isinstance(argument, exp.Array) else [argument]
    paths = [literal_text(value) for value in values]
    return None if None in paths else [path for path in paths if path]


def literal_text(value: exp.Expr) -> str | None:
    if isinstance(value, exp.Column) and not value.table and value.this.args.get("quoted"):
        return value.name  # DuckDB takes "x.csv" for a string here
    if isinstance(value, exp.DPipe):
        left, right = literal_text(value.this), literal_text(value.expression)
        return None if left is None or right is None else left + right
    is_text = value.is_string or isinstance(value, exp.RawString | exp.Identifier)
    return value.name if is_text else None
