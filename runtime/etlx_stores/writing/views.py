"""Check that a view which a store runs itself gives the rows that DuckDB gives for its query."""

from typing import TYPE_CHECKING

from etlx_plan.operations import NEW_ROWS, Write
from etlx_stores.link import Column, Refused, Table, describe
from etlx_stores.writing.build import Build
from etlx_stores.writing.columns import family, is_number

if TYPE_CHECKING:
    from etlx_stores.adapter import Adapter

# Engines add fractions in different orders, and in different precisions.
_TOLERANCE = 1e-9


def verify(store: "Adapter", link: Build, write: Write, view: Table) -> None:
    """`NEW_ROWS` holds the query's result."""
    assert write.view
    expected = describe(link, NEW_ROWS)
    listed = ", ".join(f"{store.quote(c.name)} AS c{n}" for n, c in enumerate(expected))
    limit = " LIMIT 0" if write.view.compare == "nothing" else ""
    actual = store.query(view.database, f"SELECT {listed} FROM {store.native_name(view)}{limit}")
    if write.view.compare == "nothing":
        link.fetch(f"FROM {actual}")
        return
    compared = expected if write.view.compare == "rows" else []
    ours = _numbered(NEW_ROWS, compared, [column.quoted for column in compared])
    # The connector takes MySQL's text for a blob if its collation is binary.
    names = [
        f"decode({given.name})" if (given.type, own.type) == ("BLOB", "VARCHAR") else given.name
        for own, given in zip(compared, describe(link, f"FROM {actual}"), strict=False)
    ]
    theirs = _numbered(actual, compared, names)
    differs = ["ours.place IS DISTINCT FROM theirs.place"]
    differs += [_differs(column, f"ours.v{n}", f"theirs.v{n}") for n, column in enumerate(compared)]
    first = " ".join(f"WHEN {condition} THEN {n}" for n, condition in enumerate(differs))
    [(found,)] = link.fetch(
        f"SELECT min(CASE {first} END)"
        f" FROM ({ours}) AS ours FULL JOIN ({theirs}) AS theirs ON ours.place = theirs.place",
        as_is=False,
    )
    if found is not None:
        what = f"other values of `{compared[found - 1].name}`" if found else "other rows"
        raise Refused(
            f"{store.label} runs a view's query itself, and gives {what} than DuckDB does: "
            "make the model a table, or write SQL that means the same in both"
        )


def _numbered(rows: str, columns: list[Column], names: list[str]) -> str:
    """Sorted by the fractions last, so that a difference in their last digit moves no row."""
    values = [
        f"TRY_CAST({name} AS {'DOUBLE' if is_number(column.type) else column.type}) AS v{n}"
        for n, (column, name) in enumerate(zip(columns, names, strict=True))
    ]
    places = sorted(range(len(columns)), key=lambda n: family(columns[n].type) == "fraction")
    order = ", ".join(f"v{n}" for n in places) or "one"
    selected = ", ".join(["1 AS one", *values])
    place = f"row_number() OVER (ORDER BY {order}) AS place"
    return f"SELECT *, {place} FROM (SELECT {selected} FROM {rows})"


def _differs(column: Column, ours: str, theirs: str) -> str:
    differs = f"{ours} IS DISTINCT FROM {theirs}"
    if family(column.type) != "fraction":
        return differs
    tolerance = 1e-6 if column.type == "FLOAT" else _TOLERANCE
    return f"{differs} AND (abs({ours} - {theirs}) <= {tolerance} * abs({ours})) IS NOT TRUE"
