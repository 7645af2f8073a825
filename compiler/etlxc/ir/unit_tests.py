"""A unit test: made-up input rows, and the rows that they must give."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from etlxc.diagnostics import Place
from etlxc.ir.jobs import Script
from etlxc.ir.mentions import KeyPlace, Mention
from etlxc.ir.scope import Scope


class Rows(NamedTuple):
    """Rows as typed in metadata. Columns are spelt as in the first row that has them."""

    columns: tuple[Mention, ...]
    # A column that a row leaves out is None.
    values: tuple[tuple[object, ...], ...]
    place: KeyPlace


class Given(NamedTuple):
    # A table's name, with as many of its parts as tell it apart, or a file's path.
    name: Mention
    rows: Rows | Script


class UnitTest(Struct, frozen=True, eq=False, kw_only=True):
    id: str
    place: Place
    # A node's id, an item's heading, a table that one item writes, or a QueryDoc.
    model: Mention
    given: tuple[Given, ...]
    expect: Rows | Script
    # Which of the model's tables or files `expect` describes, if it writes several.
    output: Mention | None = None
    # If `None`, the order of rows is compared only if the query sorts.
    ordered: bool | None = None
    date: datetime | None = None
    environment: Mapping[str, str] = {}
    # Where a QueryDoc that no item uses is looked up.
    scope: Scope | None = None
