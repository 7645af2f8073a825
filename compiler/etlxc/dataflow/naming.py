"""The name that DuckDB gives to a select item with no alias, where it is easy to be sure of."""

from sqlglot import exp

from etlxc.sql.names import fold_case
from etlxc.sql.vocabulary import KEYWORDS

_FUNCTIONS = {exp.Avg: "avg", exp.Count: "count", exp.Max: "max", exp.Min: "min", exp.Sum: "sum"}
_OPERATORS = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/"}
_DEEPEST = 8


def default_name(node: exp.Expr) -> str:
    """Empty for an expression that DuckDB may print in a way of its own."""
    try:
        return _printed(node, 0)
    except ValueError:
        return ""


def _printed(node: exp.Expr, depth: int) -> str:
    kind = type(node)
    if depth > _DEEPEST:
        raise ValueError
    if isinstance(node, exp.Column):
        return ".".join(_identifier(part.name) for part in node.parts)
    if kind is exp.Literal and not node.is_string and node.name.isdigit():
        return str(int(node.name))
    if kind is exp.Paren:
        return _printed(node.this, depth + 1)
    if kind is exp.Distinct and len(node.expressions) == 1:
        return f"DISTINCT {_printed(node.expressions[0], depth + 1)}"
    if kind is exp.Count and (node.this is None or type(node.this) is exp.Star):
        return "count_star()"
    if kind in _FUNCTIONS and not node.expressions:
        return f"{_FUNCTIONS[kind]}({_printed(node.this, depth + 1)})"
    if kind in _OPERATORS:
        left, right = _printed(node.this, depth + 1), _printed(node.expression, depth + 1)
        return f"({left} {_OPERATORS[kind]} {right})"
    raise ValueError


def _identifier(name: str) -> str:
    if not (name.isascii() and name.isidentifier()):
        raise ValueError
    return f'"{name}"' if fold_case(name) in KEYWORDS else name
