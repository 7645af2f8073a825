"""Constants in MySQL's SQL.

Text is written in hexadecimal, since a backslash is an escape in some SQL modes and not in others.
"""

from etlx_stores import casts
from etlx_stores.link import Column


def literal(text: str) -> str:
    return f"_utf8mb4 X'{text.encode().hex()}'"


def literal_of(column: Column) -> str:
    """DuckDB's SQL that spells each value of a column as a constant."""
    value = column.quoted
    if column.type == "BLOB":
        spelt = f"'_binary X''' || hex({value}) || ''''"
    elif column.type in casts.FLOATS:
        # Without an exponent, the server would take it for a decimal.
        spelt = f"format('{{:.17e}}', {value}::DOUBLE)"
    elif casts.is_number(column.type) or column.type == "BOOLEAN":
        spelt = f"{value}::VARCHAR"
    else:
        spelt = f"'_utf8mb4 X''' || hex({value}::VARCHAR) || ''''"
    return f"coalesce({spelt}, 'NULL')"
