"""What the link pass gives: the DAG. It is plain data, so that a record can hold it."""

from typing import NamedTuple

from msgspec import Struct

from etlx_plan.plan import Edge
from etlxc.sql.relations import Relation


class Gate(NamedTuple):
    """A node that does nothing. Many nodes follow it in place of the many that it follows."""

    id: str
    # The position of the last job that it follows.
    after: int
    edges: tuple[Edge, ...]


class Input(Struct, frozen=True, array_like=True):
    """A `Read` without its place."""

    relation: Relation
    spelling: str


class Indirect(NamedTuple):
    """What a job may touch through a view, a macro, a column's default or another name."""

    # The datasets that it writes and also reads in such a way.
    rereads: set[str]
    # The other datasets that its writes may be.
    writes: set[str]
    # The names of the macros, sequences and types that it uses. True if it advances a sequence.
    calls: dict[str, bool]
    # For the id of each schema that it drops whole, the datasets in that schema.
    dropped: dict[str, list[str]]
    # The stores of which a view that it reads may read any table.
    stores: list[str]


class Links(Struct, frozen=True):
    # This, `reads` and `indirect` have an entry for each of the analysis's jobs.
    edges: list[tuple[Edge, ...]]
    gates: list[Gate]
    # With what they read through views, and the written datasets that their reads may be.
    reads: list[dict[str, Input]]
    indirect: list[Indirect]
    # The jobs' positions, in the order of a serial run.
    order: list[int]
    # For a dataset's id, the ids of the other datasets that it may be or overlap.
    aliases: dict[str, tuple[str, ...]]
