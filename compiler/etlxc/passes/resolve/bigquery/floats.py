"""FLOAT64 at its edges: overflow, and the last digit of a rounded value.

BigQuery rounds the exact value of a double. DuckDB first multiplies it by a power of ten, which
makes 267.5 of 2.675, although that double is 2.67499999999999982.
"""

import sys
from collections.abc import Sequence

from etlxc.passes.resolve.bigquery.values import (
    FLOAT64,
    NUMERIC,
    UNKNOWN,
    UntranslatedError,
    Value,
    failing,
    fill,
    unless,
)

_OVERFLOW = "floating point overflow"
# Anything less, added to the greatest double, is rounded away.
_HUGE = 1e290
_IS_FINITE = "isfinite(CAST({%d} AS DOUBLE))"
# A greater power of ten is no exact double.
_MOST_DIGITS = 22


def may_be_float(value: Value) -> bool:
    return value.type in (*UNKNOWN, FLOAT64)


def finite(result: Value, operands: Sequence[Value], *, is_safe: bool = False) -> Value:
    """BigQuery fails where finite operands give no finite result, and DuckDB gives infinity."""
    if not may_be_float(result):
        return result
    unknown = [each for each in operands if each.literal is None and may_be_float(each)]
    tests = [] if result.type == FLOAT64 else ["typeof({0}) = 'DOUBLE'"]
    tests += ["NOT " + _IS_FINITE % 0, *(_IS_FINITE % n for n in range(1, len(unknown) + 1))]
    if is_safe:
        return unless(" AND ".join(tests), "NULL", result, *unknown)
    return failing(" AND ".join(tests), _OVERFLOW, result, *unknown)


def finite_sum(result: Value, left: Value, right: Value) -> Value:
    """It overflows only if both operands are huge, so the guard need only repeat the shorter."""
    if not (may_be_float(left) and may_be_float(right)):
        return result
    shorter = min(left, right, key=lambda each: (each.literal is None, len(each.sql)))
    if shorter.literal and abs(float(shorter.literal)) < _HUGE:
        return result
    if shorter.is_volatile:
        return finite(result, [left, right])
    size = "abs(CAST({1} AS DOUBLE))"
    is_huge = f"typeof({{1}}) = 'DOUBLE' AND {size} BETWEEN {_HUGE} AND {sys.float_info.max}"
    return failing(is_huge, _OVERFLOW, result, shorter)


def _let(name: str, value: str, body: str) -> str:
    return f"list_transform([{value}], lambda {name}: {body})[1]"


def _halves(x: str) -> tuple[str, str]:
    """A double's upper 26 bits and its rest. The product of two such halves is exact."""
    high = f"({x} * 134217729 - ({x} * 134217729 - {x}))"
    return high, f"({x} - {high})"


def _product_error(a: str, b: str) -> str:
    """What the product of two doubles lacks of the exact one, by Dekker's method."""
    (high_a, low_a), (high_b, low_b) = _halves(a), _halves(b)
    products = f"{high_a} * {low_b} + {low_a} * {high_b} + {low_a} * {low_b}"
    return f"{high_a} * {high_b} - {a} * {b} + {products}"


def _whole(function: str, scale: str, error: str = "_e") -> str:
    """`_x` times `scale`, exactly, as a whole number. `error` is that of the product."""
    product = f"_x * {scale}"
    if function == "round":
        return f"(floor({product}) + if({product} % 1 - 0.5 + {error} >= 0, 1, 0))"
    return f"(floor({product}) - if({product} % 1 = 0 AND {error} < 0, 1, 0))"


def _to_decimals(function: str) -> str:
    """Of `_x`, which is not negative, and the scale `_s`. Past 2^53 a product has no fraction."""
    coarse = "_x" if function == "round" else "_x - (_e - floor(_e)) / _s"
    result = f"if(_x * _s < {2**53}, {_whole(function, '_s')} / _s, {coarse})"
    return f"if(_x * _s < 1e30, {_let('_e', _product_error('_x', '_s'), result)}, _x)"


def _to_tens(function: str) -> str:
    """The remainder of two doubles is exact."""
    down = "_x - _x % _s"
    result = f"if(_x % _s * 2 < _s, {down}, _x + (_s - _x % _s))" if function == "round" else down
    return f"if(isfinite(_x), {result}, _x)"


def to_digits(function: str, number: Value, digits: Value) -> str:
    """ROUND or TRUNC."""
    # Of a NUMERIC, DuckDB takes only constant digits. `fill` gives a literal no name.
    constant = Value(digits.sql, digits.type, digits.operator, "")
    if number.type == NUMERIC:
        return f"{function}({number.sql}, {digits.sql})"
    if digits.is_volatile:
        raise UntranslatedError("a random number of digits")
    if digits.integer is None:
        size = f"if({{1}} < 0, {_to_tens(function)}, {_to_decimals(function)})"
    else:
        size = _to_tens(function) if digits.integer < 0 else _to_decimals(function)
    signed = _let(
        "_x", "abs(_d)", _let("_s", "pow(10, abs({1}))", f"if(signbit(_d), -1, 1) * {size}")
    )
    exact = _let("_d", "CAST({0} AS DOUBLE)", signed)
    if digits.integer is None or abs(digits.integer) > _MOST_DIGITS:
        message = f"cannot round a FLOAT64 to more than {_MOST_DIGITS} digits"
        exact = f"if(abs({{1}}) > {_MOST_DIGITS}, '{message}', {exact})"
    # The type of the first branch also makes a double of an integer.
    template = (
        f"«CASE WHEN NOT typeof({{0}}) ^@ 'DEC' AND {{1}} IS NOT NULL"
        f" THEN cast_to_type({exact}, coalesce({{0}} + ceil({{0}}), 0))"
        f" ELSE »{function}({{0}}, {{1}})« END»"
    )
    return fill(template, "", number, constant).sql


def as_numeric(verb: str) -> str:
    """A template that casts a double. Its whole part and its fraction are each exact."""
    high, low = _halves("_x")
    # 1e9 is no longer than a half.
    error = f"({high} * 1e9 - _x * 1e9 + {low} * 1e9)"
    size = _let("_x", "abs(_d % 1)", _whole("round", "1e9", error))
    whole = f"{verb}({verb}(trunc(_d) AS HUGEINT) AS {NUMERIC})"
    billionths = f"{verb}(sign(_d) * {size} AS INTEGER)"
    return _let("_d", "CAST({0} AS DOUBLE)", f"{whole} + {billionths} * 0.000000001")
