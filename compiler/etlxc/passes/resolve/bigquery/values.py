"""Translated expressions, and the templates that combine them."""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from msgspec import Struct

from etlxc.sql.translation import GUARD, TABLE, WRAPPER, without_marks

# If an argument's copies would be longer than this, it is evaluated once and given a name.
# Otherwise nesting would multiply the text.
_LONGEST_COPIES = 1200
# A slot that needs no brackets, as a whole argument or a guard's last branch, or else any slot.
_SLOT = re.compile(
    r"(?:(?<=\()|(?<=, )|(?<=\(»)|(?<=, »)|(?<=ELSE »))\{(\d+)\}(?=«?(?:[,)]| AS | END))"
    r"|(?<!\{)\{(\d+)\}"
)

INT64, FLOAT64, NUMERIC = "BIGINT", "DOUBLE", "DECIMAL(38, 9)"
STRING, BYTES, BOOL = "VARCHAR", "BLOB", "BOOLEAN"
DATE, TIME, DATETIME, TIMESTAMP = "DATE", "TIME", "TIMESTAMP", "TIMESTAMPTZ"
# The type of a result of arithmetic on unknown types. It is at least not a string.
COMPUTED = "computed"
# That of `x + 1`, which may also be a date.
SHIFTED = "shifted"
UNKNOWN = ("", COMPUTED, SHIFTED)


class UntranslatedError(Exception):
    """Its argument names the construct that has no verified translation."""


class Value(Struct, frozen=True, gc=False):
    sql: str
    # Its DuckDB type, where that is known without the data.
    type: str = ""
    # Its outermost operator, if it has one outside brackets.
    operator: str = ""
    # The text of a string or a number that the author wrote as a literal.
    literal: str | None = None
    # A shorter expression whose structs have the same fields, if one is known.
    sample: str = ""
    # Of `+`, `-` and `*` that may yet overflow: the values that they start from.
    terms: "tuple[Value, ...]" = ()

    @property
    def operand(self) -> str:
        return f"({self.sql})" if self.operator else self.sql

    def bare_if(self, *operators: str) -> str:
        """As an operand of something that binds less tightly than these, in both dialects."""
        return self.sql if self.operator in operators else self.operand

    @property
    def known_type(self) -> str:
        return "" if self.type in UNKNOWN else self.type

    @property
    def string(self) -> str | None:
        return self.literal if self.type == STRING else None

    @property
    def integer(self) -> int | None:
        return int(self.literal) if self.literal and self.type == INT64 else None

    @property
    def is_volatile(self) -> bool:
        return "random()" in self.sql or "uuid()" in self.sql


def string(text: str) -> Value:
    return Value("'" + text.replace("'", "''") + "'", STRING, literal=text)


def integer(number: int) -> Value:
    return Value(str(number), INT64, "-" if number < 0 else "", str(number))


def listed(values: Sequence[Value]) -> str:
    return ", ".join([value.sql for value in values])


def guard(text: str) -> str:
    """Text that the compiler need not parse. It must name no table."""
    return GUARD + text.replace(GUARD, "") + GUARD


def wrapper(text: str) -> str:
    """A guard that opens or closes a query around the author's."""
    return guard(text.join(WRAPPER))


def guarded(before: str, sql: str, after: str) -> str:
    """`sql` between two guards, unless those name a table, which the compiler must see."""
    if TABLE in before or TABLE in after:
        return before + sql + after
    return guard(before) + sql + guard(after)


class _Template(NamedTuple):
    # For `format`. Each argument has four slots: bare and as an operand, and both in a guard.
    text: str
    # Each argument that it has more than once, and how often.
    repeated: list[tuple[int, int]]


@cache
def _prepared(template: str) -> _Template:
    copies: dict[int, int] = {}

    def slot(found: re.Match[str]) -> str:
        position, before = int(found[1] or found[2]), template[: found.start()]
        copies[position] = copies.get(position, 0) + 1
        is_in_guard = before.count("«") > before.count("»")
        return f"{{{4 * position + 2 * is_in_guard + bool(found[2])}}}"

    text = _SLOT.sub(slot, template).replace("«", GUARD).replace("»", GUARD)
    return _Template(text, [each for each in copies.items() if each[1] > 1])


def fill(template: str, result: str, *arguments: Value) -> Value:
    """Put the arguments in `{0}`, `{1}`... The template must need no brackets around it.

    Its guards stand between `«` and `»`. What is left must be SQL that has each argument.
    """
    text, repeated = _prepared(template)
    for position, count in repeated:
        if _needs_name(arguments[position], count):
            break
    else:
        return Value(_format(text, arguments), result)
    named = {n: each for n, each in enumerate(arguments) if each.literal is None}
    body = _format(
        text, [Value(f"_v['a{n}']") if n in named else a for n, a in enumerate(arguments)]
    )
    fields = ", ".join([f"'a{n}': {each.sql}" for n, each in named.items()])
    return Value(f"list_transform([{{{fields}}}], lambda _v: {body})[1]", result)


def _format(text: str, arguments: Sequence[Value]) -> str:
    slots: list[str] = []
    for each in arguments:
        sql, hidden = each.sql, each.sql.replace(GUARD, "")
        if TABLE in sql:
            # The compiler must see each name of a table, since tests replace them.
            return text.replace(GUARD, "").format(*[a.operand for a in arguments for _ in range(4)])
        slots += (
            (sql, f"({sql})", hidden, f"({hidden})")
            if each.operator
            else (sql, sql, hidden, hidden)
        )
    return text.format(*slots)


def _needs_name(value: Value, copies: int) -> bool:
    if value.literal is not None:
        return False
    room = _LONGEST_COPIES // copies
    return value.is_volatile or (len(value.sql) > room and len(without_marks(value.sql)) > room)


def failing(condition: str, message: str, result: Value, *others: Value) -> Value:
    """A number or a date, or an error if a condition on it (`{0}`) and the others holds.

    The message fails to be cast, since DuckDB 2 takes no `error()` in the ORDER BY of a window.
    """
    return unless(condition, string(message).sql, result, *others)


def unless(condition: str, instead: str, result: Value, *others: Value) -> Value:
    template = f"«CASE WHEN {condition} THEN {instead} ELSE »{{0}}« END»"
    return fill(template, result.type, result, *others)


def refusing(condition: str, message: str, value: Value) -> Value:
    """The value, or an error at run time where DuckDB would not give BigQuery's result."""
    return unless(condition, f"error('{message}')", value)
