"""Arithmetic. BigQuery's NUMERIC rounds each result to nine decimals, and `1.5` is a FLOAT64."""

from collections.abc import Sequence

from msgspec.structs import replace

from etlxc.passes.resolve.bigquery import dates, floats, guards
from etlxc.passes.resolve.bigquery.values import (
    COMPUTED,
    DATE,
    FLOAT64,
    INT64,
    NUMERIC,
    SHIFTED,
    STRING,
    UNKNOWN,
    UntranslatedError,
    Value,
    fill,
    guarded,
    refusing,
)

# A type for `cast_to_type`: DECIMAL with nine decimals if `x` is a DECIMAL, and otherwise DOUBLE.
_FRACTIONAL = "ceil({x}) * 0.000000001"
# DuckDB divides decimals as doubles. This divides whole numbers, to ten decimals, and rounds.
_EXACT_QUOTIENT = (
    "CAST(CAST(CAST(CAST({0} AS DECIMAL(28, 9)) * 1000000000 AS HUGEINT) * 10000000000"
    " // CAST(CAST({1} AS DECIMAL(28, 9)) * 1000000000 AS HUGEINT) AS DECIMAL(38, 0))"
    " * 0.0000000001 AS DECIMAL(38, 9))"
)
_ANY_QUOTIENT = (
    f"«CASE WHEN typeof({{0}} + {{1}}) ^@ 'DEC' THEN {_EXACT_QUOTIENT}"
    f" ELSE cast_to_type»({{0}} / {{1}}«, {_FRACTIONAL.format(x='{0} + {1}')}»)« END»"
)
# Rounding to 400 decimals leaves a double or an integer as it is.
_ANY_PRODUCT = "«round(»{0} * {1}«, CASE WHEN typeof(%s) ^@ 'DEC' THEN 9 ELSE 400 END)»"
_DIVISION_BY_ZERO = "error('division by zero')"
_WIDEST_FIRST = (FLOAT64, NUMERIC, INT64)


def unified(values: Sequence[Value]) -> list[Value]:
    """Values that must have one type. Next to a NUMERIC, a literal such as `1.5` is one too."""
    if FLOAT64 not in [each.type for each in values if each.literal]:
        return list(values)
    others = [each for each in values if each.literal is None and each.sql != "NULL"]
    peers = [each for each in others if each.type in (*UNKNOWN, NUMERIC)]
    if not peers or any(each.type == FLOAT64 for each in others):
        return list(values)
    return [
        _beside(each.literal, peers[0]) if each.literal and each.type == FLOAT64 else each
        for each in values
    ]


def _beside(literal: str, peer: Value) -> Value:
    # As text, so that a NUMERIC is not rounded to a double first.
    number = f"'{literal}'"
    if peer.type == NUMERIC:
        return Value(f"CAST({number} AS {NUMERIC})", NUMERIC)
    kind = _FRACTIONAL.format(x=peer.sql)
    return Value(guarded("cast_to_type(", number, f", {kind})"), COMPUTED)


def common_type(values: Sequence[Value]) -> str:
    types = {each.type for each in values if each.sql != "NULL"}
    if len(types) == 1:
        return types.pop()
    if FLOAT64 in types or types <= {*_WIDEST_FIRST}:
        return next((each for each in _WIDEST_FIRST if each in types), "")
    if types.isdisjoint({COMPUTED, *_WIDEST_FIRST}):
        return SHIFTED if SHIFTED in types else ""
    return COMPUTED


def one_of(sql: str, values: Sequence[Value]) -> Value:
    """An expression whose result is one of the values, as with COALESCE."""
    result = guards.of_one_type(Value(sql, common_type(values)), values)
    if result.type:
        return result
    # Of whatever type they are, the fields of the first are those of all.
    first = next((each for each in values if guards.may_hold_struct(each)), result)
    return Value(result.sql, sample=first.sample or first.sql)


def as_wide_as(other: Value, value: Value) -> Value:
    """The value, in the type that it has in common with another."""
    is_same = value.known_type and value.type == other.type
    if is_same or other.type in (INT64, STRING) or other.sql == "NULL":
        return value
    return fill("«if(TRUE, »{0}«, {1})»", common_type([value, other]), value, other)


def _result(left: Value, right: Value) -> str:
    common = common_type([left, right])
    return common if common in _WIDEST_FIRST else COMPUTED


def add(left: Value, right: Value, operator: str) -> Value:
    if operator == "-" and right.type == DATE:
        raise UntranslatedError("one date minus another")
    operands = left, right
    if operator == "-" and left.type in UNKNOWN and right.type in UNKNOWN and right.sql != "NULL":
        # BigQuery gives an interval, and DuckDB a number.
        right = refusing("typeof({0}) = 'DATE'", "one date minus another: use DATE_DIFF", right)
    if right.type == DATE and left.type == INT64:
        return add(right, left, operator)
    if left.type == DATE and right.type in (*UNKNOWN, INT64):
        # DuckDB adds only 32 bits of days to a date.
        days = right.operand if right.integer is not None else f"CAST({right.sql} AS INTEGER)"
        return dates.in_range(Value(f"{left.operand} {operator} {days}", DATE, operator))
    left, right = unified([left, right])
    if right.integer is not None:
        left = widened(left)
    sql = f"{left.bare_if('+', '-', '*')} {operator} {right.bare_if('*')}"
    result = Value(sql, _result(left, right), operator)
    if any(each.terms for each in operands):
        return _with_terms(result, *operands)
    if (left.type == "INTERVAL") != (right.type == "INTERVAL"):
        return dates.in_range(result)
    other = left if right.type == INT64 else right if left.type == INT64 else None
    if other and other.type in ("", SHIFTED):
        return dates.shifted(other, Value(sql, SHIFTED, operator))
    return floats.finite_sum(result, *operands)


def multiply(left: Value, right: Value) -> Value:
    # With a literal such as `1.5`, the other operand alone decides the type.
    decides = "{1}" if left.literal else "{0}" if right.literal else "{0} * {1}"
    first, second = map(widened, unified([left, right]))
    if {first.type, second.type} & {INT64, FLOAT64}:
        product = Value(f"{first.bare_if('*')} * {second.operand}", _result(first, second), "*")
    else:
        product = fill(_ANY_PRODUCT % decides, _result(first, second), first, second)
    is_safe = (_is_fraction(left) or _is_fraction(right)) and not (left.terms or right.terms)
    return product if is_safe else _with_terms(product, left, right)


def _is_fraction(value: Value) -> bool:
    is_number = value.literal and value.type in (INT64, FLOAT64)
    return bool(is_number) and abs(float(value.literal or 0)) <= 1


def _with_terms(result: Value, left: Value, right: Value) -> Value:
    """An infinity outlasts `+`, `-` and `*`, so only the last of them needs to be `checked`."""
    return replace(result, terms=(left.terms or (left,)) + (right.terms or (right,)))


def checked(value: Value) -> Value:
    return floats.finite(replace(value, terms=()), value.terms) if value.terms else value


def total(argument: Value, sum_: str, one: str) -> Value:
    """A SUM. DuckDB's has 128 bits, where BigQuery's fails past 64. `one` gives a single value."""
    if argument.type == INT64:
        return Value(guarded("CAST(", sum_, f" AS {INT64})"), INT64)
    result = Value(sum_, argument.type)
    if argument.type not in (FLOAT64, NUMERIC):
        result = Value(guarded("cast_to_type(", sum_, f", {one} + CAST(0 AS {INT64}))"), COMPUTED)
    return floats.finite(result, [Value(one)])


def rounded(function: str, number: Value, *digits: Value) -> Value:
    """The result is a FLOAT64, or a NUMERIC with its nine decimals.

    DuckDB's has fewer, and it would round the other values of a CASE or a UNION to those.
    """
    if digits and digits[0].integer != 0:
        sql = floats.to_digits(function, number, *digits)
    else:
        # `ceil` makes a double of an integer.
        sql = guarded("ceil(", f"{function}({number.sql})", ")")
    if number.type == FLOAT64:
        return Value(sql, FLOAT64)
    result = NUMERIC if number.type == NUMERIC else FLOAT64 if number.type == INT64 else COMPUTED
    return Value(guarded("(", sql, f" + CAST(0 AS {NUMERIC}))"), result)


def floating(value: Value) -> Value:
    """An argument of a function that BigQuery computes in NUMERIC, and DuckDB only in doubles."""
    if value.type == NUMERIC:
        raise UntranslatedError("a root, power, logarithm or percentile of a NUMERIC")
    if value.type not in UNKNOWN:
        return value
    return refusing("typeof({0}) ^@ 'DEC'", "cast this NUMERIC argument to FLOAT64", value)


def widened(value: Value) -> Value:
    """DuckDB gives a small literal 32 bits."""
    if value.literal is None or value.type != INT64:
        return value
    return Value(guarded("CAST(", value.sql, " AS BIGINT)"), INT64)


def quotient(left: Value, right: Value, *, by_zero: str = _DIVISION_BY_ZERO) -> Value:
    """`by_zero` is the result where DuckDB would give infinity, as when `right` is 0."""
    operands = unified([left, right])
    result = _result(*operands)
    forms = {COMPUTED: _ANY_QUOTIENT, NUMERIC: _EXACT_QUOTIENT}
    template = _unless_zero(right, forms.get(result, "({0} / {1})"), by_zero)
    value = fill(template, result if result in forms else FLOAT64, *operands)
    if right.type == INT64 or (right.literal and not _is_fraction(right)):
        return value
    return floats.finite(value, [left, right], is_safe=by_zero == "NULL")


def whole_quotient(left: Value, right: Value) -> Value:
    """`//` would keep the fraction of a decimal. `| 0` takes only an integer."""
    return fill(_unless_zero(right, "(«(»{0}« | 0)» // «(»{1}« | 0)»)"), INT64, left, right)


def remainder(*operands: Value) -> Value:
    left, right = unified(operands)
    if right.integer:
        return Value(f"{left.bare_if('*')} % {right.operand}", _result(left, right), "*")
    return fill(_unless_zero(right, "({0} % {1})"), _result(left, right), left, right)


def _unless_zero(divisor: Value, template: str, by_zero: str = _DIVISION_BY_ZERO) -> str:
    if divisor.type in (INT64, FLOAT64) and float(divisor.literal or 0):
        return template
    return f"«CASE WHEN {{1}} = 0 AND {{0}} IS NOT NULL THEN {by_zero} ELSE »{template}« END»"
