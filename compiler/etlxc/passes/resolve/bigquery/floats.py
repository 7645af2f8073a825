"""FLOAT64 at its edges: overflow, and the last digit of a rounded value.

BigQuery rounds the exact value of a double. DuckDB first multiplies it by a power of ten, which
makes 267.5 of 2.675, although that double is 2.67499999999999982.
"""

from collections.abc import Sequence

from etlxc.passes.resolve.bigquery.values import (
    COMPUTED,
    FLOAT64,
    UNKNOWN,
    Value,
    failure,
    fill,
)

# With enough digits to settle how any later rounding goes.
EXACT_TEXT = "printf('%.60f', CAST({0} AS DOUBLE))"
_IS_FINITE = "isfinite(CAST({%d} AS DOUBLE))"
# For each function: the fraction at which it steps, and the next digit of a value just below that.
_STEPS = {"round": ("0.5", "4"), "trunc": ("0", "9")}


def finite(result: Value, operands: Sequence[Value], otherwise: str = "") -> Value:
    """BigQuery fails where finite operands give no finite result, and DuckDB gives infinity."""
    if result.type not in (*UNKNOWN, FLOAT64):
        return result
    unknown = [
        each for each in operands if each.literal is None and each.type in (*UNKNOWN, FLOAT64)
    ]
    tests = [] if result.type == FLOAT64 else ["typeof({0}) = 'DOUBLE'"]
    tests += ["NOT " + _IS_FINITE % 0, *(_IS_FINITE % n for n in range(1, len(unknown) + 1))]
    otherwise = otherwise or failure("floating point overflow", result.type)
    template = f"«CASE WHEN {' AND '.join(tests)} THEN {otherwise} ELSE »{{0}}« END»"
    return fill(template, result.type, result, *unknown)


def to_digits(function: str, number: Value, digits: Value) -> Value:
    """ROUND or TRUNC. A double that lies just below a step is moved further down first."""
    if number.type not in (*UNKNOWN, FLOAT64):
        return fill(f"{function}({{0}}, {{1}})", COMPUTED, number, digits)
    fraction, below = _STEPS[function]
    template = (
        f"{function}(«CASE WHEN typeof({{0}}) = 'DOUBLE'"
        f" AND abs({{0}} * pow(10, {{1}})) % 1 = {fraction}"
        f" AND substr(split_part({EXACT_TEXT}, '.', 2), greatest({{1}}, 0) + 1, 1) = '{below}'"
        " THEN cast_to_type(nextafter(CAST({0} AS DOUBLE) * 0.9999999999999998e0, 0), abs({0}))"
        " ELSE »{0}« END», {1})"
    )
    return fill(template, COMPUTED, number, digits)
