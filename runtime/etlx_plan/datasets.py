"""What a plan says about stores, datasets and their columns."""

from typing import Literal

from etlx_plan.record import Record
from etlx_plan.text import Text

StoreKind = Literal["duckdb", "sqlite", "postgres", "mysql", "ducklake", "other"]
InputKind = Literal["identity", "transformation", "aggregation", "conditional", "window"]
InfluenceKind = Literal["join", "filter", "group_by", "sort"]

# The `store` of a dataset that is a file or a URL.
FILE_STORE = "file"


class Store(Record, frozen=True):
    """A database. Its id is its kind and its location, unfilled: `sqlite:database/taxi.db`."""

    id: str
    kind: StoreKind
    location: Text
    # The file on this machine that holds it, or that holds a DuckLake's catalog.
    path: Text | None = None
    # A DuckLake's DATA_PATH, if an ATTACH gives one.
    data_path: Text | None = None
    written: bool = False


class Input(Record, frozen=True):
    dataset: str
    column: str
    kind: InputKind


class Influence(Record, frozen=True):
    dataset: str
    column: str
    kind: InfluenceKind


class Column(Record, frozen=True):
    name: str
    status: Literal["resolved", "unknown", "declared"]
    inputs: tuple[Input, ...]
    reason: str = ""
    description: str = ""
    type: str = ""
    owner: str = ""
    formula: str = ""
    # The author's `derived_from`.
    declared: tuple[str, ...] = ()
    # Which of `description` and `owner` came down from an unchanged input.
    inherited: tuple[str, ...] = ()


class Dataset(Record, frozen=True):
    """A table (`<store id>#<schema>.<name>`, the names in lower case) or a file (`file:<path>`)."""

    id: str
    name: str
    store: str
    kind: Literal["table", "view", "file"]
    columns: tuple[Column, ...]
    influences: tuple[Influence, ...]
    # There may be more columns than those listed.
    open: bool = False
    # Why `influences` may be incomplete.
    influences_unknown: str = ""
    schema: str = ""
    description: str = ""
    owner: str = ""
    # The ids of the other datasets that it may be or overlap, such as a glob's or another path's.
    may_be: tuple[str, ...] = ()
