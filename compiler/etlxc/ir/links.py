"""What the link pass gives: the DAG."""

from dataclasses import dataclass
from typing import NamedTuple

from etlx_plan.plan import Edge
from etlxc.ir.effects import Read


class Gate(NamedTuple):
    """A node that does nothing. Many nodes follow it in place of the many that it follows."""

    id: str
    # The position of the last job that it follows.
    after: int
    edges: tuple[Edge, ...]


@dataclass(frozen=True)
class Links:
    # This, `reads` and `indirect` have an entry for each of the analysis's jobs.
    edges: list[tuple[Edge, ...]]
    gates: list[Gate]
    # With what they read through views, and the written datasets that their reads may be.
    reads: list[dict[str, Read]]
    # Which of the datasets that they write they also read, through a view, a macro or an alias.
    indirect: list[set[str]]
    # The jobs' positions, in the order of a serial run.
    order: list[int]
    # For a dataset's id, the ids of the other datasets that it may be or overlap.
    aliases: dict[str, tuple[str, ...]]
