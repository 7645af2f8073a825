"""Phrases that the messages of all three programs share."""


def counted(number: float, noun: str) -> str:
    """`1 row`, or `1,200 rows`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
