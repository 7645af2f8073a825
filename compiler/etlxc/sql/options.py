"""Read the value of an option of COPY, ATTACH or a table function, as DuckDB does."""

from sqlglot import exp

_WORDS = dict.fromkeys(("true", "t", "yes", "y"), True) | (
    dict.fromkeys(("false", "f", "no", "n"), False)
)


def truth_of(text: str) -> bool | None:
    """`None` for anything but a constant that DuckDB casts to a boolean.

    >>> [truth_of(text) for text in ("False", "no", "0", "2", "(true)", "1=2")]
    [False, False, False, True, True, None]
    """
    constant = text.strip("()").lower()
    try:
        return float(constant) != 0
    except ValueError:
        return _WORDS.get(constant)


def flag(value: exp.Expr | None) -> bool | None:
    """Whether an option with this value is on. One that is given with no value is."""
    if value is None:
        return True
    value = value.unnest()
    if isinstance(value, exp.Boolean):
        return bool(value.this)
    is_constant = isinstance(value, exp.Literal | exp.Var | exp.Identifier | exp.Column)
    return truth_of(value.name) if is_constant else None


def is_off(value: exp.Expr | None) -> bool:
    return flag(value) is False
