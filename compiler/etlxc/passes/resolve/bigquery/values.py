"""Translated expressions, and the templates that combine them."""

from collections.abc import Sequence
from typing import NamedTuple

from etlxc.sql.translation import without_marks

# An argument that is longer than this is evaluated once, so that nesting cannot multiply the text.
_LONGEST_REPEATED = 100

INT64, FLOAT64, NUMERIC = "BIGINT", "DOUBLE", "DECIMAL(38, 9)"
STRING, BYTES, BOOL = "VARCHAR", "BLOB", "BOOLEAN"
DATE, TIME, DATETIME, TIMESTAMP = "DATE", "TIME", "TIMESTAMP", "TIMESTAMPTZ"
# The type of a result of arithmetic on unknown types. It is at least not a string.
COMPUTED = "computed"
UNKNOWN = ("", COMPUTED)


class UntranslatedError(Exception):
    """Its argument names the construct that has no verified translation."""


class Value(NamedTuple):
    sql: str
    # Its DuckDB type, where that is known without the data.
    type: str = ""
    # Its outermost operator, if it has one outside brackets.
    operator: str = ""
    # The text of a string or a number that the author wrote as a literal.
    literal: str | None = None

    @property
    def operand(self) -> str:
        return f"({self.sql})" if self.operator else self.sql

    @property
    def known_type(self) -> str:
        return "" if self.type == COMPUTED else self.type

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


def fill(template: str, result: str, *arguments: Value) -> Value:
    """Put the arguments in `{0}`, `{1}`... The template must need no brackets around it."""
    if not any(_needs_binding(template, *each) for each in enumerate(arguments)):
        return Value(template.format(*[each.operand for each in arguments]), result)
    bound = {n: each for n, each in enumerate(arguments) if each.literal is None}
    names = [f"_v.a{n}" if n in bound else each.operand for n, each in enumerate(arguments)]
    fields = ", ".join([f"'a{n}': {each.sql}" for n, each in bound.items()])
    return Value(f"list_transform([{{{fields}}}], lambda _v: {template.format(*names)})[1]", result)


def _needs_binding(template: str, position: int, value: Value) -> bool:
    if value.literal is not None or template.count(f"{{{position}}}") < 2:
        return False
    return value.is_volatile or len(without_marks(value.sql)) > _LONGEST_REPEATED


def refusing(condition: str, message: str, value: Value) -> Value:
    """The value, or an error at run time where BigQuery has one and DuckDB would go on."""
    template = f"CASE WHEN {condition} THEN error('{message}') ELSE {{0}} END"
    return fill(template, value.type, value)
