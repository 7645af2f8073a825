"""Warn of SQL that DuckDB reads in one way, and the engine that a connection names in another.

DuckDB runs every statement. On `sqlite3:shop.db` an author may still expect SQLite's `7 / 2 = 3`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from sqlglot import exp

from etlxc.diagnostics import Report, Span, codes
from etlxc.ir.jobs import StepSpec
from etlxc.ir.statements import Statement, Statements

_ENGINES = {"sqlite": "SQLite", "postgres": "PostgreSQL", "mysql": "MySQL"}
_Type = exp.DataType.Type


class _Difference(NamedTuple):
    engines: str
    nodes: tuple[type[exp.Expr], ...]
    applies: Callable[[Any], bool]
    # DuckDB's reading, and then the other engine's, whose name goes in `{}`.
    readings: str
    # How to get the other engine's result.
    rewrite: str


def warn_of_differences(step: StepSpec, resolved: Statements, report: Report) -> None:
    """For a hand-written step. A `.sqlx` file, or a declared dialect, leaves no doubt."""
    engine = step.connection.driver if step.connection else ""
    if engine not in _ENGINES:
        return
    for script in step.scripts():
        if not (script.scope.dialect or script.scope.is_sqlx):
            for statement in resolved.get(script, ()):
                _warn(statement, engine, report)


def _warn(statement: Statement, engine: str, report: Report) -> None:
    name = _ENGINES[engine]
    differences = [each for each in _DIFFERENCES if engine in each.engines]
    types = [node for each in differences for node in each.nodes]
    for node in statement.tree.find_all(*types) if statement.tree else ():
        for each in differences:
            if isinstance(node, each.nodes) and each.applies(node):
                advice = (
                    f"for {name}'s result, {each.rewrite}. If you mean DuckDB's, "
                    "add `dialect: duckdb` to the section or the project"
                )
                label = each.readings.format(name)
                report.add(codes.DIALECTS_DIFFER, _span(statement, node), label, advice)


def _span(statement: Statement, node: exp.Expr) -> Span:
    """sqlglot records where names and literals are, but not operators."""
    metas = [part.meta for part in node.walk() if "start" in part.meta]
    if not metas:
        return statement.sql.locate()
    return statement.sql.span(min(m["start"] for m in metas), max(m["end"] for m in metas) + 1)


def _is_fractional(node: exp.Expr) -> bool:
    """Whether its type is certainly not an integer's."""
    node = node.unnest()
    if isinstance(node, exp.Add | exp.Sub | exp.Mul | exp.Div):
        return _is_fractional(node.this) or _is_fractional(node.expression)
    if isinstance(node, exp.Sum | exp.Min | exp.Max | exp.Abs | exp.Nullif):
        return _is_fractional(node.this)
    if isinstance(node, exp.Cast):
        return node.to.this in exp.DataType.REAL_TYPES
    return isinstance(node, exp.Avg) or (node.is_number and not node.is_int)


def _may_round(cast: exp.Cast) -> bool:
    whole = cast.this.unnest()
    is_whole = whole.is_int or isinstance(whole, exp.Count | exp.Floor | exp.Ceil | exp.Trunc)
    return cast.to.this in exp.DataType.INTEGER_TYPES and not is_whole


def _has_letters(node: exp.Expr) -> bool:
    return node.is_string and node.name.lower() != node.name.upper()


def _may_depend_on_case(like: exp.Like) -> bool:
    if isinstance(like.this, exp.Lower | exp.Upper):
        return False
    return not like.expression.is_string or _has_letters(like.expression)


def _compares_letters(node: exp.Expr) -> bool:
    is_assignment = isinstance(node.parent, exp.Update | exp.SetItem)
    is_folded = isinstance(node.this, exp.Lower | exp.Upper)
    return not (is_assignment or is_folded) and any(map(_has_letters, node.iter_expressions()))


def _has_backslash(like: exp.Like) -> bool:
    has_escape = isinstance(like.parent, exp.Escape)
    return like.expression.is_string and "\\" in like.expression.name and not has_escape


def _has_default_scale(cast: exp.Cast) -> bool:
    """sqlglot fills in DuckDB's `DECIMAL(18, 3)`, whose offsets count from that text's start."""
    precision = cast.to.find(exp.Literal)
    is_typed = precision is not None and precision.meta.get("start", 0) > len("DECIMAL(")
    return cast.to.this == _Type.DECIMAL and not is_typed


def _is_operator(node: exp.Expr) -> bool:
    """`a ~ b` and `regexp_matches(a, b)` have one tree, but only a function has an offset."""
    return "start" not in node.meta


def _always(_: exp.Expr) -> bool:
    return True


# fmt: off
_DIFFERENCES = (
    _Difference("sqlite postgres", (exp.Div,), lambda node: not _is_fractional(node),
                "DuckDB makes `7 / 2` 3.5, and {} makes it 3", "write `//`"),
    _Difference("sqlite mysql", (exp.Like,), _may_depend_on_case,
                "DuckDB's `LIKE` tells `a` from `A`, and {}'s does not", "write `ILIKE`"),
    _Difference("postgres mysql", (exp.Like,), _has_backslash,
                "in `LIKE`, DuckDB takes `\\` as text, and {} as an escape", "add `ESCAPE '\\'`"),
    _Difference("sqlite", (exp.Cast,), _may_round,
                "DuckDB casts 2.7 to the integer 3, and {} to 2", "cast `trunc(x)`"),
    _Difference("sqlite", (exp.Cast,), lambda node: node.to.this == _Type.FLOAT,
                "DuckDB's `REAL` keeps 7 digits, and {}'s keeps 15", "write `DOUBLE`"),
    _Difference("sqlite postgres", (exp.Cast,), _has_default_scale,
                "DuckDB's `NUMERIC` keeps 3 decimals, and {}'s keeps all", "give a scale"),
    _Difference("postgres", (exp.RegexpLike,), _is_operator,
                "DuckDB's `~` matches the whole text, and {}'s any part", "use `regexp_matches`"),
    _Difference("mysql", (exp.EQ, exp.NEQ, exp.In), _compares_letters,
                "DuckDB tells `a` from `A`, and {} by default does not", "compare `lower(x)`"),
    _Difference("mysql", (exp.DPipe,), _always,
                "DuckDB's `||` joins texts, and {}'s means OR", "write `OR`"),
    _Difference("mysql", (exp.Concat, exp.Greatest, exp.Least), _always,
                "DuckDB skips a NULL argument here, and {} gives NULL", "test for NULL first"),
    _Difference("mysql", (exp.Length,), _always,
                "DuckDB's `length` counts characters, and {}'s bytes", "write `strlen`"),
)
# fmt: on
