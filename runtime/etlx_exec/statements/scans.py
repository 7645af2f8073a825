"""Ask DuckDB's planner which tables a statement scans, and which columns and rows it needs."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from etlx_stores import casts
from etlx_stores.link import Column, Link
from etlx_stores.sources import Filter

# Only plain constants are understood. Any other filter is left to DuckDB.
_CONSTANT = r"(?:-?\d+|'[\w .:+/@-]*')"
_TYPE = re.compile(r"(?<=')::(?:DATE|TIMESTAMP WITH TIME ZONE|TIMESTAMP|UUID)\b")
_TEST = re.compile(rf"(?a)(?:[<>]=?|=){_CONSTANT}| IN \({_CONSTANT}(?:, {_CONSTANT})*\)")
_ORDERED = ("DATE", "TIMESTAMP", casts.TIMESTAMPTZ)


class Scan(NamedTuple):
    # Such as POSTGRES_SCAN.
    operator: str
    # The table's name alone: a plan does not give its schema.
    table: str
    columns: list[str]
    # As the plan prints them, one for each column.
    filters: list[str]


def scans_of(link: Link, sql: str) -> list[Scan]:
    [(_, plan)] = link.fetch(f"EXPLAIN (FORMAT json) {sql}")
    return list(_scans(json.loads(plan)))


def _scans(nodes: list[dict[str, Any]]) -> Iterator[Scan]:
    for node in nodes:
        facts = node.get("extra_info") or {}
        if "Table" in facts:
            columns, filters = (_lines(facts.get(key)) for key in ("Projections", "Filters"))
            yield Scan(node["name"].strip(), facts["Table"], columns, filters)
        yield from _scans(node["children"])


def _lines(value: str | list[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else value or []


def used_by(scans: list[Scan], columns: list[Column]) -> list[Column]:
    """With no scan to go by, every column may be used."""
    listed = "\n".join(f"\n{name}\n" for scan in scans for name in scan.columns)
    filtered = "\n".join(text for scan in scans for text in scan.filters)
    return [c for c in columns if not scans or f"\n{c.name}\n" in listed or c.name in filtered]


def filters_of(scan: Scan, columns: list[Column]) -> list[Filter]:
    """The filters that any store can apply without dropping a row that DuckDB would keep."""
    if any(text.count("'") % 2 for text in scan.filters):  # a string with a line break in it
        return []
    found = (_filters(text, column) for text in scan.filters for column in columns)
    return [each for filters in found for each in filters]


def _filters(text: str, column: Column) -> list[Filter]:
    terms = [term.removeprefix("optional: ") for term in _TYPE.sub("", text).split(" AND ")]
    if not all(term.startswith(column.name) for term in terms):
        return []
    tests = [term.removeprefix(column.name) for term in terms]
    if not all(map(_TEST.fullmatch, tests)):
        return []
    is_integer = casts.is_exact_number(column.type) and not casts.decimal_size(column.type)
    if is_integer or column.type in _ORDERED:
        # A date that DuckDB prints in words, such as infinity, means nothing to MySQL.
        return [Filter(column, test) for test in tests if not re.search("[a-z]", test)]
    # Stores order text differently, but text that is equal to DuckDB is equal to them.
    is_text = column.type in ("VARCHAR", "UUID")
    return [Filter(column, test) for test in tests if is_text and test.startswith(("=", " IN"))]
