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
    Value,
    failing,
    fill,
    unless,
)

_OVERFLOW = "floating point overflow"
# Anything less, added to the greatest double, is rounded away.
_HUGE = 1e290
_IS_FINITE = "isfinite(CAST({%d} AS DOUBLE))"
# The fraction at which each function steps to its next result.
_STEPS = {"round": 0.5, "trunc": 0}
# The upper 26 bits of `_x`. Its product with a power of ten up to 10^11 is exact.
_UPPER = "(_x * 134217729 - (_x * 134217729 - _x))"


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


def _is_just_below(step: float, number: str, scale: str) -> str:
    """Whether a double times `scale` lands on a step only by being rounded up.

    The product's error is found by Dekker's method, which is far quicker than printing digits.
    """
    error = f"{_UPPER} * {scale} - _x * {scale} + (_x - {_UPPER}) * {scale}"
    test = f"_x * {scale} % 1 = {step} AND {error} < 0"
    return f"list_transform([abs({number})], lambda _x: {test})[1]"


def to_digits(function: str, number: Value, digits: Value) -> str:
    """ROUND or TRUNC. A double that lies just below a step is moved further down first."""
    is_below = _is_just_below(_STEPS[function], "CAST({0} AS DOUBLE)", "pow(10, {1})")
    # The type of the first branch also makes a double of an integer.
    template = (
        f"«CASE WHEN typeof({{0}}) = 'DOUBLE' AND {{1}} BETWEEN 1 AND 11 AND {is_below}"
        " THEN cast_to_type(nextafter(CAST({0} AS DOUBLE) * 0.9999999999999998e0, 0),"
        " coalesce({0} + ceil({0}), 0)) ELSE »{0}« END»"
    )
    moved = number if number.type == NUMERIC else fill(template, "", number, digits)
    # Of a NUMERIC, DuckDB takes only constant digits, which `fill` might hide behind a name.
    return f"{function}({moved.sql}, {digits.sql})"


def as_numeric(verb: str) -> str:
    """A template that casts a double. Its whole part and its fraction are each exact."""
    is_below = _is_just_below(_STEPS["round"], "_d % 1", "1e9")
    billionths = f"{verb}(round(_d % 1 * 1e9) - if({is_below}, sign(_d), 0) AS INTEGER)"
    whole = f"{verb}({verb}(trunc(_d) AS HUGEINT) AS {NUMERIC})"
    both = f"{whole} + {billionths} * 0.000000001"
    return f"list_transform([CAST({{0}} AS DOUBLE)], lambda _d: {both})[1]"
