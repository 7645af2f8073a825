"""Turn the VALUES list of an INSERT into queries that give the same values.

In an INSERT, DuckDB casts each cell to its column. In a query, it first finds one type for all of a
column's cells, which may drop a time of day or print 1.5 as 1.50.
"""

from collections.abc import Iterator
from itertools import groupby

from etlx_stores import casts
from etlx_stores.link import Column, Link


def is_default(value: str) -> bool:
    return value.strip().upper() == "DEFAULT"


def value_lists(
    link: Link, cells: list[list[str]], columns: list[Column]
) -> Iterator[tuple[str, list[Column]]]:
    """Each query, and the columns that it fills. DEFAULT leaves a column out."""
    for defaults, group in groupby(cells, key=lambda row: [*map(is_default, row)]):
        kept = [index for index, default in enumerate(defaults) if not default]
        rows = [[row[index] for index in kept] for row in group]
        targets = [columns[index] for index in kept]
        forms = ["({})"] * len(kept)
        if kept and len(rows) > 1:
            types = link.fetch(
                f"SELECT DISTINCT * FROM ({_values(rows, ['typeof({})'] * len(kept))})"
            )
            forms = list(map(_form, targets, zip(*types, strict=True)))
        yield _values(rows, forms), targets


def _values(rows: list[list[str]], forms: list[str]) -> str:
    listed = (", ".join(map(str.format, forms, row)) for row in rows)
    return f"VALUES ({'), ('.join(listed)})"


def _form(target: Column, types: tuple[str, ...]) -> str:
    """Cells of several types go as text, unless one number type holds them all."""
    found = set(types) - {'"NULL"'}
    are_numbers = all(casts.is_exact_number(type) or type == "BOOLEAN" for type in found)
    if len(found) <= 1 or (are_numbers and target.type != "VARCHAR"):
        return "({})"
    return "({})::BLOB" if target.type == "BLOB" else "({})::VARCHAR"
