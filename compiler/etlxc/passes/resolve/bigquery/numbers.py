"""Arithmetic. BigQuery's NUMERIC rounds each result to nine decimals, and `1.5` is a FLOAT64."""

from collections.abc import Sequence

from etlxc.passes.resolve.bigquery.values import FLOAT64, INT64, NUMERIC, Value, fill

# A type for `cast_to_type`: DECIMAL with nine decimals if `x` is a DECIMAL, and otherwise DOUBLE.
_FRACTIONAL = "ceil({x}) * 0.000000001"
# DuckDB divides decimals as doubles. This divides whole numbers, to ten decimals, and rounds.
_EXACT_QUOTIENT = (
    "CAST(CAST(CAST(CAST({0} AS DECIMAL(28, 9)) * 1000000000 AS HUGEINT) * 10000000000"
    " // CAST(CAST({1} AS DECIMAL(28, 9)) * 1000000000 AS HUGEINT) AS DECIMAL(38, 0))"
    " * 0.0000000001 AS DECIMAL(38, 9))"
)
_ANY_QUOTIENT = (
    f"CASE WHEN typeof({{0}} + {{1}}) ^@ 'DEC' THEN {_EXACT_QUOTIENT}"
    f" ELSE cast_to_type({{0}} / {{1}}, {_FRACTIONAL.format(x='{0} + {1}')}) END"
)
# Rounding to 400 decimals leaves a double or an integer as it is.
_ANY_PRODUCT = "round({0} * {1}, CASE WHEN typeof({0} * {1}) ^@ 'DEC' THEN 9 ELSE 400 END)"
_WIDEST_FIRST = (FLOAT64, NUMERIC, INT64)


def unified(values: Sequence[Value]) -> list[Value]:
    """Values that must have one type. Next to a NUMERIC, a literal such as `1.5` is one too."""
    others = [each for each in values if each.literal is None and each.sql != "NULL"]
    peers = [each for each in others if each.type in ("", NUMERIC)]
    if not peers or any(each.type == FLOAT64 for each in others):
        return list(values)
    return [
        _beside(each.literal, peers[0]) if each.literal and each.type == FLOAT64 else each
        for each in values
    ]


def _beside(literal: str, peer: Value) -> Value:
    # DuckDB reads an exponent, or more than 18 digits, less exactly than the text that has them.
    number = f"'{literal}'"
    if peer.type == NUMERIC:
        return Value(f"CAST({number} AS {NUMERIC})", NUMERIC)
    return Value(f"cast_to_type({number}, {_FRACTIONAL.format(x=peer.sql)})")


def common_type(values: Sequence[Value]) -> str:
    types = {each.type for each in values if each.sql != "NULL"}
    if len(types) == 1:
        return types.pop()
    if FLOAT64 in types or types <= {*_WIDEST_FIRST}:
        return next((each for each in _WIDEST_FIRST if each in types), "")
    return ""


def add(left: Value, right: Value, operator: str) -> Value:
    left, right = unified([left, right])
    first = left.sql if left.operator in ("+", "-") else left.operand
    result = common_type([left, right])
    known = result if result in _WIDEST_FIRST else ""
    return Value(f"{first} {operator} {right.operand}", known, operator)


def multiply(left: Value, right: Value) -> Value:
    left, right = map(widened, unified([left, right]))
    result = common_type([left, right])
    if {left.type, right.type} & {INT64, FLOAT64}:
        return Value(f"{left.operand} * {right.operand}", result, "*")
    return fill(_ANY_PRODUCT, result, left, right)


def widened(value: Value) -> Value:
    """DuckDB gives a small literal 32 bits."""
    return value if value.integer is None else Value(f"CAST({value.sql} AS BIGINT)", INT64)


def quotient(left: Value, right: Value, *, by_zero: str) -> Value:
    """`by_zero` is the result when `right` is 0, where DuckDB would give infinity."""
    may_be_zero = right.literal is None or right.type not in _WIDEST_FIRST
    may_be_zero = may_be_zero or not float(right.literal or 0)
    left, right = unified([left, right])
    result = common_type([left, right])
    forms = {"": _ANY_QUOTIENT, NUMERIC: _EXACT_QUOTIENT}
    template = forms.get(result, "({0} / {1})")
    if may_be_zero:
        template = unless_zero(template, by_zero)
    return fill(template, result if result in forms else FLOAT64, left, right)


DIVISION_BY_ZERO = "error('division by zero')"


def unless_zero(template: str, by_zero: str = DIVISION_BY_ZERO) -> str:
    return f"CASE WHEN {{1}} = 0 AND {{0}} IS NOT NULL THEN {by_zero} ELSE {template} END"
