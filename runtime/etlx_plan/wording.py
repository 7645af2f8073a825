"""Phrases that the messages of all three programs share."""

import re

_NUMBER = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(.*\)")


def is_number_type(type: str) -> bool:
    """Whether a table aligns the values of this DuckDB type to the right."""
    return bool(_NUMBER.fullmatch(type))


def counted(number: float, noun: str) -> str:
    """`1 row`, or `1,200 rows`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
