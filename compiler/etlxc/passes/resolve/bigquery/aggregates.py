"""The aggregate and window functions that are verified."""

from typing import NamedTuple

from sqlglot import exp

from etlxc.passes.resolve.bigquery import guards, numbers
from etlxc.passes.resolve.bigquery.printer import Printer, require_only
from etlxc.passes.resolve.bigquery.values import (
    BOOL,
    COMPUTED,
    FLOAT64,
    INT64,
    STRING,
    UntranslatedError,
    Value,
    listed,
)


class _Aggregate(NamedTuple):
    name: str
    type: str = ""
    counts: tuple[int, ...] = (1,)
    # Which of DISTINCT, NULLS, ORDER and LIMIT it takes.
    modifiers: str = ""


AGGREGATES = {
    "COUNT": _Aggregate("count", INT64, modifiers="DISTINCT"),
    "COUNTIF": _Aggregate("count", INT64),
    "APPROX_COUNT_DISTINCT": _Aggregate("count", INT64),
    "SUM": _Aggregate("sum", COMPUTED, modifiers="DISTINCT"),
    "AVG": _Aggregate("sum", COMPUTED, modifiers="DISTINCT"),
    "MIN": _Aggregate("min"),
    "MAX": _Aggregate("max"),
    "ANY_VALUE": _Aggregate("any_value"),
    "MIN_BY": _Aggregate("arg_min_null", counts=(2,)),
    "MAX_BY": _Aggregate("arg_max_null", counts=(2,)),
    "LOGICAL_AND": _Aggregate("bool_and", BOOL),
    "LOGICAL_OR": _Aggregate("bool_or", BOOL),
    "STRING_AGG": _Aggregate("string_agg", STRING, (1, 2), "DISTINCT ORDER"),
    "ARRAY_AGG": _Aggregate("array_agg", modifiers="DISTINCT NULLS ORDER LIMIT"),
    "ARRAY_CONCAT_AGG": _Aggregate("array_agg", modifiers="ORDER LIMIT"),
    "STDDEV": _Aggregate("stddev_samp", FLOAT64),
    "STDDEV_SAMP": _Aggregate("stddev_samp", FLOAT64),
    "STDDEV_POP": _Aggregate("stddev_pop", FLOAT64),
    "VARIANCE": _Aggregate("var_samp", FLOAT64),
    "VAR_SAMP": _Aggregate("var_samp", FLOAT64),
    "VAR_POP": _Aggregate("var_pop", FLOAT64),
    "ROW_NUMBER": _Aggregate("row_number", INT64, (0,)),
    "RANK": _Aggregate("rank", INT64, (0,)),
    "DENSE_RANK": _Aggregate("dense_rank", INT64, (0,)),
    "PERCENT_RANK": _Aggregate("percent_rank", FLOAT64, (0,)),
    "CUME_DIST": _Aggregate("cume_dist", FLOAT64, (0,)),
    "NTILE": _Aggregate("ntile", INT64),
    "PERCENTILE_CONT": _Aggregate("quantile_cont", FLOAT64, (2,)),
    "LAG": _Aggregate("lag", counts=(1, 2, 3)),
    "LEAD": _Aggregate("lead", counts=(1, 2, 3)),
    "FIRST_VALUE": _Aggregate("first_value", modifiers="NULLS"),
    "LAST_VALUE": _Aggregate("last_value", modifiers="NULLS"),
    "NTH_VALUE": _Aggregate("nth_value", counts=(2,), modifiers="NULLS"),
}
# MAX needs no guard: it gives NaN, as in BigQuery.
_COMPARING = ("MIN", "MIN_BY", "MAX_BY", "PERCENTILE_CONT")
_MODIFIERS: dict[type[exp.Expr], str] = {
    exp.Limit: "LIMIT",
    exp.Order: "ORDER",
    exp.IgnoreNulls: "NULLS",
    exp.RespectNulls: "NULLS",
    exp.Distinct: "DISTINCT",
}


def aggregate(printer: Printer, name: str, nodes: list[exp.Expr], over: str = "") -> Value:
    match name, nodes:
        case "ANY_VALUE", [exp.HavingMax() as having]:
            name = "MAX_BY" if having.args.get("max") else "MIN_BY"
            nodes = [having.this, having.expression]
    row = AGGREGATES[name]
    nodes, modifiers = _without_modifiers(nodes)
    if len(nodes) not in row.counts or modifiers.keys() - row.modifiers.split():
        raise UntranslatedError(f"this form of {name}")
    arguments = printer.values(nodes)
    if name in ("LAG", "LEAD") and arguments[2:]:
        # DuckDB casts the default to the value's type, and BigQuery both to the wider one.
        value, default = numbers.unified(arguments[::2])
        arguments[::2] = numbers.as_wide_as(default, numbers.widened(value)), default
    if name in _COMPARING:
        at = 1 if name.endswith("_BY") else 0
        arguments[at] = guards.ordered(arguments[at])
    inside = f"nullif({arguments[0].sql}, false)" if name == "COUNTIF" else listed(arguments)
    if name == "PERCENTILE_CONT":
        inside = f"CAST({numbers.floating(arguments[0]).sql} AS DOUBLE), {arguments[1].sql}"
    if "DISTINCT" in modifiers or name == "APPROX_COUNT_DISTINCT":
        inside = f"DISTINCT {inside}"
    if order := modifiers.get("ORDER"):
        # With DISTINCT the key must be the argument as it stands, so the result has the guard.
        keys = [
            sort_key(each, arguments[0]) if "DISTINCT" in modifiers else printer.sql(each)
            for each in order.expressions
        ]
        inside += f" ORDER BY {', '.join(keys)}"
    if isinstance(modifiers.get("NULLS"), exp.IgnoreNulls) or name == "ARRAY_CONCAT_AGG":
        if row.name == "array_agg":
            over = f" FILTER (WHERE {arguments[0].operand} IS NOT NULL){over}"
        else:
            inside += " IGNORE NULLS"
    keeps_type = name in ("SUM", "AVG", "MIN", "MAX") and arguments[0].type
    result = Value(f"{row.name}({inside}){over}", keeps_type or row.type)
    if order and "DISTINCT" in modifiers and row.name == "array_agg":
        result = guards.without_nan(result, Value(f"max({arguments[0].sql})"))
    if limit := modifiers.get("LIMIT"):
        require_only(limit, {"this", "expression"})
        result = Value(f"list_slice({result.sql}, 1, {printer.sql(limit.expression)})")
    if name == "ARRAY_CONCAT_AGG":
        return Value(f"flatten({result.sql})")
    if name == "SUM":
        one = f"max({arguments[0].sql}){over and ' OVER ()'}"
        return numbers.total(arguments[0], result.sql, one)
    if name in ("LAG", "LEAD"):
        return guards.of_one_type(result, arguments[::2])
    if name == "AVG":
        # DuckDB's `avg` of decimals is a double.
        return numbers.quotient(result, Value(f"count({inside}){over}", INT64), by_zero="NULL")
    return result


def sort_key(node: exp.Expr, value: Value) -> str:
    require_only(node, {"this", "desc", "nulls_first"})
    nulls = "FIRST" if node.args.get("nulls_first") else "LAST"
    return f"{value.sql}{' DESC' if node.args.get('desc') else ''} NULLS {nulls}"


def _without_modifiers(nodes: list[exp.Expr]) -> tuple[list[exp.Expr], dict[str, exp.Expr]]:
    """sqlglot wraps the last argument in them."""
    nodes, modifiers = list(nodes), {}
    while nodes and (kind := _MODIFIERS.get(type(nodes[-1]))):
        modifiers[kind] = node = nodes.pop()
        nodes += node.expressions if kind == "DISTINCT" else [node.this]
    return nodes, modifiers
