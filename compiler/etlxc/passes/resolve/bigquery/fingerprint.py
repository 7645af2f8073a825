"""FARM_FINGERPRINT: FarmHash's Fingerprint64, as one DuckDB expression.

Numbers have 128 bits, so that a product of two 64-bit ones fits. `_cut` keeps the low 64.
"""

import re
from functools import cache

from etlxc.passes.resolve.bigquery.values import INT64, Value, guarded

_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F
_ALL = 2**64 - 1
# Between blocks of 64 bytes, the state has seven numbers and then the last block's factor.
_STATE = [f"_s[{n}]" for n in range(1, 9)]


def fingerprint(value: Value) -> Value:
    return Value(guarded("list_transform([", f"hex({value.sql})", f"], {_function()})[1]"), INT64)


class _Steps:
    """Computes values in turn, each once, by adding them to the list `_s`.

    A lambda for each would be simpler, but the time to bind lambdas doubles with their depth.
    """

    def __init__(self, start: str = "[_all]", size: int = 1) -> None:
        self._start, self._size = start, size
        self._steps: list[str] = []

    def let(self, value: str) -> str:
        self._steps.append(_cut(value))
        return f"_s[{self._size + len(self._steps)}]"

    def giving(self, *results: str) -> str:
        """The result, or a list if there are several."""
        steps = [*self._steps, *results]
        cases = " ".join(f"WHEN {n} THEN {step}" for n, step in enumerate(steps, self._size))
        turns = f"list_resize([{self._start}], {len(steps) + 1})"
        values = f"list_reduce({turns}, lambda _s, _t: list_append(_s, CASE len(_s) {cases} END))"
        return values + (f"[-{len(results)}:-1]" if results[1:] else "[-1]")

    def mixed(self, value: str) -> str:
        name = self.let(value)
        return f"xor({name}, {name} >> 47)"

    def hash_of_two(self, u: str, v: str, factor: str) -> str:
        v = self.let(v)
        a = self.mixed(f"xor({_cut(u)}, {v}) * {factor}")
        b = self.mixed(f"xor({v}, {a}) * {factor}")
        return _cut(f"{b} * {factor}")

    def weak_hash(self, at: str, a: str, b: str) -> tuple[str, str]:
        first, last = self.let(f"{a} + {_word(at)}"), _word(f"{at} + 24")
        total = self.let(f"{first} + {_word(f'{at} + 8')} + {_word(f'{at} + 16')}")
        second = f"{_rotated(f'{b} + {first} + {last}', 21)} + {_rotated(total, 44)} + {first}"
        return _cut(f"{total} + {last}"), _cut(second)


def _number(value: int) -> str:
    return f"CAST('{value & _ALL}' AS UHUGEINT)"


def _cut(value: str) -> str:
    return f"(({value}) & _all)"


def _times(value: str, factor: str) -> str:
    return _cut(f"{_cut(value)} * {factor}")


def _rotated(value: str, bits: int) -> str:
    """To the right. The product is the value twice in a row."""
    return _cut(f"({_cut(value)} * _twice) >> {bits}")


def _word(at: str, size: int = 8) -> str:
    """The little-endian number at an offset. `_r` has the bytes in reverse, in hexadecimal."""
    digits = f"substr(_r, 2 * (_n - ({at}) - {size}) + 1, {2 * size})"
    return f"CAST(CAST('0x' || {digits} AS UBIGINT) AS UHUGEINT)"


def _up_to_3() -> str:
    s = _Steps()
    y = f"{_word('0', 1)} + ({_word('_n // 2', 1)} << 8)"
    z = f"CAST(_n AS UHUGEINT) + ({_word('_n - 1', 1)} << 2)"
    mixed = s.mixed(f"xor({_times(y, _number(_K2))}, {_times(z, _number(_K0))})")
    return s.giving(_times(mixed, _number(_K2)))


def _up_to_7() -> str:
    s = _Steps()
    first = f"CAST(_n AS UHUGEINT) + ({_word('0', 4)} << 3)"
    return s.giving(s.hash_of_two(first, _word("_n - 4", 4), "_m"))


def _up_to_16() -> str:
    s = _Steps()
    a, b = s.let(f"{_word('0')} + {_number(_K2)}"), _word("_n - 8")
    c, d = f"{_times(_rotated(b, 37), '_m')} + {a}", _times(f"{_rotated(a, 25)} + {b}", "_m")
    return s.giving(s.hash_of_two(c, d, "_m"))


def _up_to_64(*, is_long: bool) -> str:
    """The long form is for more than 32 bytes."""
    s = _Steps()
    a, b = s.let(f"{_word('0')} * {_number(_K2 if is_long else _K1)}"), _word("8")
    c, d = s.let(f"{_word('_n - 8')} * _m"), _times(_word("_n - 16"), _number(_K2))
    y = s.let(f"{_rotated(f'{a} + {b}', 43)} + {_rotated(c, 30)} + {d}")
    z = s.hash_of_two(y, f"{a} + {_rotated(f'{b} + {_number(_K2)}', 18)} + {c}", "_m")
    if not is_long:
        return s.giving(z)
    e, f = s.let(f"{_word('16')} * _m"), _word("24")
    g, h = (
        s.let(_times(f"{y} + {_word('_n - 32')}", "_m")),
        _times(f"{z} + {_word('_n - 24')}", "_m"),
    )
    first = f"{_rotated(f'{e} + {f}', 43)} + {_rotated(g, 30)} + {h}"
    return s.giving(s.hash_of_two(first, f"{e} + {_rotated(f'{f} + {a}', 18)} + {g}", "_m"))


def _next_state() -> str:
    """From the state `_p` and the offset in `_b`. The last block ends where the bytes do."""
    s = _Steps("_p", len(_STATE))
    x, y, z, v0, v1, w0, w1, _ = _STATE
    is_last, at = "_b[1] + 64 >= CAST(_n AS UHUGEINT)", "least(CAST(_b[1] AS BIGINT), _n - 64)"
    factor = s.let(f"if({is_last}, {_number(_K1)} + (({z} & 255) << 1), {_number(_K1)})")
    nine = f"CAST(if({is_last}, 9, 1) AS UHUGEINT)"
    w0 = f"({w0} + CAST(if({is_last}, (_n - 1) % 64, 0) AS UHUGEINT))"
    v0 = s.let(f"if({is_last}, {v0} + {w0}, {v0})")
    w0 = s.let(f"if({is_last}, {w0} + {v0}, {w0})")
    x = _times(_rotated(f"{x} + {y} + {v0} + {_word(f'{at} + 8')}", 37), factor)
    x = s.let(f"xor({x}, {_times(w1, nine)})")
    y = _times(_rotated(f"{y} + {v1} + {_word(f'{at} + 48')}", 42), factor)
    y = s.let(f"{y} + {v0} * {nine} + {_word(f'{at} + 40')}")
    z = s.let(f"{_rotated(f'{z} + {w0}', 33)} * {factor}")
    v = s.weak_hash(at, _times(v1, factor), f"{x} + {w0}")
    w = s.weak_hash(f"{at} + 32", f"{z} + {w1}", f"{y} + {_word(f'{at} + 16')}")
    return s.giving(z, y, x, *v, *w, factor)


def _longer() -> str:
    seed = 81
    y = (seed * _K1 + 113) & _ALL
    z = (y * _K2 + 113) & _ALL
    start = [_cut(f"{_number(seed * _K2)} + {_word('0')}"), _number(y)]
    start += _number((z ^ z >> 47) * _K2), *["0"] * 5
    offsets = "list_transform(range(0, _n, 64), lambda _i: [CAST(_i AS UHUGEINT)])"
    blocks = f"list_prepend([{', '.join(start)}], {offsets})"
    s = _Steps(f"list_reduce({blocks}, lambda _p, _b: {_next_state()})", len(_STATE))
    x_, y_, z_, v0, v1, w0, w1, factor = _STATE
    first = f"{s.hash_of_two(v0, w0, factor)} + {_times(s.mixed(y_), _number(_K0))} + {z_}"
    return s.giving(s.hash_of_two(first, f"{s.hash_of_two(v1, w1, factor)} + {x_}", factor))


@cache
def _function() -> str:
    """A lambda from hexadecimal digits to the fingerprint."""
    forms = {0: _number(_K2), 3: _up_to_3(), 7: _up_to_7(), 16: _up_to_16()}
    forms |= {32: _up_to_64(is_long=False), 64: _up_to_64(is_long=True)}
    cases = " ".join(f"WHEN _n <= {most} THEN {form}" for most, form in forms.items())
    unsigned = f"CAST(CASE {cases} WHEN _n > 64 THEN {_longer()} END AS HUGEINT)"
    result = f"CAST(xor({unsigned}, {2**63}) - {2**63} AS BIGINT)"
    names = {
        "r": r"regexp_replace(reverse(_h), '(.)(.)', '\2\1', 'g')",
        "n": "length(_h) // 2",
        "m": f"{_number(_K2)} + CAST(length(_h) AS UHUGEINT)",
        "all": _number(_ALL),
        "twice": f"CAST('{2**64 + 1}' AS UHUGEINT)",
    }
    fields = ", ".join(f"'{name}': {value}" for name, value in names.items())
    result = re.sub(rf"\b_({'|'.join(names)})\b", r"_f['\1']", result)
    return f"lambda _h: list_transform([{{{fields}}}], lambda _f: {result})[1]"
